"""Which way up a photo is, where its orientation tag is missing or wrong."""

import math

import numpy as np

from perbite_core.arrays import Pixels
from perbite_core.geometry.camera import Vector
from perbite_core.models.protocols import Prior

_LEAST_LEAN = 0.26
"""Of the table's normal in the photo: the cosine of 75 degrees."""
_MAYBE_INVERTED, _MAYBE_SIDEWAYS = 0.1, 0.3
"""One look is biased towards upright, so that far less lean the other way is worth three more."""
_SLANTED = 0.4


def turns_needed(model: Prior, pixels: Pixels, up: Vector) -> int:
    """Anticlockwise quarter turns, given the table's normal at a first look.

    From straight above any way is up, and the photo stays as it is.
    """
    x, y, z = up
    slant = math.sqrt(1 - z * z)
    is_undecided = slant > _SLANTED and -y < _SLANTED * slant
    if not (y > _MAYBE_INVERTED or abs(x) > max(-y, _MAYBE_SIDEWAYS) or is_undecided):
        return 0
    ups = [up, *(model.survey(np.ascontiguousarray(np.rot90(pixels, n))).up for n in (1, 2, 3))]
    # Each turn's answer, brought back to the photo as it lies. Their mean has no favourite.
    lean = np.mean([complex(*one[:2]) * 1j**n for n, one in enumerate(ups)])
    upwards = [-(lean / 1j**n).imag for n in range(4)]
    return int(np.argmax(upwards)) if max(upwards) > _LEAST_LEAN else 0
