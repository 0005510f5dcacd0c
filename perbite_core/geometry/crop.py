"""A square cut-out of a photo, as image-to-3D models take it."""

import math

import cv2
import numpy as np
from skimage.morphology import remove_small_objects

from perbite_core.arrays import Mask, Pixels
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.roi import Roi

SPECK_PIXELS = 16
SPECK_SHARE = 0.001
"""Of the whole mask's area. A pea beside a steak is about five times this."""


def square_around(mask: Mask, margin: float) -> tuple[Mask, Roi]:
    """The mask less its specks, which would widen the box, and the square centred on it.

    `margin` is added on each side, as a share of the mask's longer side.
    """
    speck = math.ceil(max(SPECK_PIXELS, SPECK_SHARE * mask.sum())) - 1
    mask = remove_small_objects(mask, max_size=speck, connectivity=2)
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if width == 0:
        raise Unmeasurable("The mask is empty or only specks. Check the photo, or supply a mask.")
    side = max(width, height) + 2 * math.ceil(margin * max(width, height))
    return mask, Roi(left - (side - width) // 2, top - (side - height) // 2, side, side)


def square_crop(pixels: Pixels, mask: Mask, margin: float = 0.1) -> Pixels:
    """RGBA at the photo's scale, opaque only inside the mask."""
    if mask.shape != pixels.shape[:2] or margin < 0:
        raise ValueError(f"Cannot crop {pixels.shape} by a {mask.shape} mask, margin {margin}")
    mask, square = square_around(mask, margin)
    return square.crop(np.dstack([pixels[..., :3], mask.astype(np.uint8) * 255]), square.width)
