"""Names for the kinds of array that cross module boundaries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
"""(height, width)."""
Pixels = NDArray[np.uint8]
"""(height, width, channels), RGB or RGBA."""
