"""Which of the things in a photo are the plate, and the food on it."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from perbite_core.arrays import Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.rim import NO_PLATE, Rim

_RIVAL_PROMINENCE = 0.55
_LEAST_PHOTO_SHARE = 0.015


def pieces(mask: Mask, most: int | None = None) -> list[Mask]:
    """Connected parts, largest first."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    order = sorted(range(1, count), key=lambda label: -stats[label, cv2.CC_STAT_AREA])
    return [labels == label for label in order[:most]]


def hull(mask: Mask) -> Mask:
    canvas = np.zeros(mask.shape, np.uint8)
    if mask.any():
        cv2.fillConvexPoly(canvas, cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))), 1)
    return canvas > 0


def overlap(first: Mask, second: Mask) -> float:
    """Intersection over union; 1 for two empty masks."""
    union = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / union if union else 1.0


def main_plate(plates: Sequence[Mask]) -> Mask:
    """The one plate that the photo is of: the largest, with an advantage to the most central."""
    discs = [hull(plate) for plate in plates]
    ranked = sorted(range(len(plates)), key=lambda index: -_prominence(discs[index]))
    if not ranked or discs[ranked[0]].mean() < _LEAST_PHOTO_SHARE:
        raise Unmeasurable(NO_PLATE)
    best = discs[ranked[0]]
    for other in (discs[index] for index in ranked[1:]):
        same_plate = (other & best).sum() > 0.7 * other.sum()
        if not same_plate and _prominence(other) > _RIVAL_PROMINENCE * _prominence(best):
            raise Unmeasurable(
                "Several plates are equally prominent, so it is unclear which one to measure. "
                "Photograph one plate at a time, or supply a plate_mask for the one you mean."
            )
    return plates[ranked[0]]


def food_on(rim: Rim, food: Mask) -> Mask:
    """The pieces that rest on this plate, with whatever of them overhangs it."""
    disc = rim.disc(food.shape)
    count, labels = cv2.connectedComponents(food.astype(np.uint8))
    within = np.bincount(labels[disc], minlength=count)
    kept = within > 0.25 * np.bincount(labels[food], minlength=count)
    kept[0] = False
    return np.asarray(kept[labels])


def _prominence(disc: Mask) -> float:
    if not disc.any():
        return 0.0
    off_centre = np.linalg.norm(np.array(ndimage.center_of_mass(disc)) / disc.shape - 0.5)
    return float(disc.mean() * (1 - off_centre))


def touches_frame(mask: Mask) -> bool:
    return bool(mask[[0, -1]].any() or mask[:, [0, -1]].any())
