"""A plate seen so nearly edge-on that its outline is more its wall than its rim.

Such a photo gives no pose and no scale, but it does show the food's proportions.
"""

import cv2
import numpy as np

from perbite_core.arrays import Mask
from perbite_core.geometry.ellipse import Ellipse
from perbite_core.geometry.masks import connected_components, union
from perbite_core.vessels.rim import POINTS, Rim

_FLATTEST = 0.33
"""A plate's height over its width in the photo, as at about 15 degrees above the table."""
_WALL = 0.06
"""What the plate's own wall adds to that."""


def edge_on_rim(plate: Mask, in_frame: bool) -> Rim | None:
    """A rough rim that fills the plate's bounding box. None for a photo from higher up."""
    left, top, width, height = cv2.boundingRect(_without_specks(plate).astype(np.uint8))
    if not 0 < height <= _FLATTEST * width:
        return None
    half_height = max(height - _WALL * width, 0.08 * width) / 2
    rough = Ellipse((left + width / 2, top + half_height), (width / 2, half_height), 0)
    return Rim.of(rough.points_px(POINTS), in_frame, visible_share=0)


def _without_specks(mask: Mask) -> Mask:
    """The opening removes the fringe that is left where the food's outline was taken away."""
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)) > 0
    parts = connected_components(opened, 4)
    return union([one for one in parts if one.sum() > 0.1 * parts[0].sum()], mask.shape)
