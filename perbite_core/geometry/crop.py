"""The cut-out of a photo that a shape generator is shown."""

import math

import cv2
import numpy as np

from perbite_core.arrays import Mask, Pixels
from perbite_core.errors import Unmeasurable

SPECK_PIXELS = 16
SPECK_SHARE = 0.001
"""Of the whole mask's area. A pea beside a steak is about five times this."""


def without_specks(mask: Mask) -> Mask:
    """The mask less its stray pixels, one of which would widen the box that a generator frames."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    kept = np.append(False, areas >= max(SPECK_PIXELS, SPECK_SHARE * areas.sum()))
    return kept[np.asarray(labels, np.int32)]


def square_crop(pixels: Pixels, mask: Mask, margin: float = 0.1) -> Pixels:
    """A square RGBA crop centred on the mask and opaque only inside it, at the photo's scale.

    `margin` is added on each side, as a share of the mask's longer side. Where the square
    reaches beyond the photo it is transparent.
    """
    if mask.shape != pixels.shape[:2] or margin < 0:
        raise ValueError(f"Cannot crop {pixels.shape} by a {mask.shape} mask, margin {margin}")
    alpha = without_specks(mask).astype(np.uint8) * 255
    left, top, width, height = cv2.boundingRect(alpha)
    if width == 0:
        raise Unmeasurable("The mask is empty or only specks. Check the photo, or supply a mask.")
    side = max(width, height) + 2 * math.ceil(margin * max(width, height))
    left, top = left - (side - width) // 2, top - (side - height) // 2
    window = np.s_[max(top, 0) : top + side, max(left, 0) : left + side]
    seen = np.dstack([pixels[window][..., :3], alpha[window]])
    crop = np.zeros((side, side, 4), np.uint8)
    row, column = max(-top, 0), max(-left, 0)
    crop[row : row + seen.shape[0], column : column + seen.shape[1]] = seen
    return crop
