"""Which of the things in a photo are the plate, and the food on it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from perbite_core.arrays import Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.rim import NO_PLATE, NoRim, Rim, fit_rim

_RIVAL_PROMINENCE = 0.55
_LEAST_PHOTO_SHARE = 0.015


def pieces(mask: Mask, most: int | None = None) -> list[Mask]:
    """Connected parts, largest first."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    order = sorted(range(1, count), key=lambda label: -stats[label, cv2.CC_STAT_AREA])
    return [labels == label for label in order[:most]]


def union(masks: Sequence[Mask], shape: tuple[int, ...]) -> Mask:
    return np.asarray(np.any([np.zeros(shape[:2], bool), *masks], axis=0))


def hull(mask: Mask) -> Mask:
    canvas = np.zeros(mask.shape, np.uint8)
    if mask.any():
        cv2.fillConvexPoly(canvas, cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))), 1)
    return canvas > 0


def overlap(first: Mask, second: Mask) -> float:
    """Intersection over union; 1 for two empty masks."""
    union = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / union if union else 1.0


def main_plate(plates: Sequence[Mask]) -> list[Mask]:
    """Every outline of the plate that the photo is of: the largest and most central one."""
    stride = max(1, len(plates[0]) // 200) if plates else 1
    discs = [hull(plate[::stride, ::stride]) for plate in plates]
    ranked = sorted(range(len(plates)), key=lambda index: -_prominence(discs[index]))
    if not ranked or discs[ranked[0]].mean() < _LEAST_PHOTO_SHARE:
        raise NoRim(NO_PLATE)
    best = discs[ranked[0]]
    for other in (discs[index] for index in ranked[1:]):
        elsewhere = (other & best).sum() < 0.7 * other.sum()
        if elsewhere and _prominence(other) > _RIVAL_PROMINENCE * _prominence(best):
            raise Unmeasurable(
                "Several plates are equally prominent, so it is unclear which one to measure. "
                "Photograph one plate at a time, or supply a plate_mask for the one you mean."
            )
    return [plates[index] for index in ranked if overlap(discs[index], best) > 0.6]


def clearest_rim(outlines: Sequence[Mask], food: Mask) -> tuple[Mask, Rim]:
    """Of several outlines of one plate, the one that shows the most of an ellipse."""
    fitted, refusals = [], []
    for plate in outlines:
        try:
            fitted.append((plate & ~food, fit_rim(plate & ~food, food)))
        except Unmeasurable as refusal:
            refusals.append(refusal)
    if not fitted:
        raise refusals[0]
    # A plate's well is an ellipse too, but a smaller one.
    return max(
        fitted, key=lambda one: one[1].visible_share ** 0.5 * math.prod(one[1].radii_px) ** 0.5
    )


def food_on(rim: Rim, food: Mask) -> Mask:
    """The pieces that rest on this plate, with whatever of them overhangs it."""
    disc = rim.disc(food.shape)
    labels, count = ndimage.label(food, np.ones((3, 3)))
    within = np.bincount(labels[disc], minlength=count + 1)
    kept = within > 0.25 * np.bincount(labels[food], minlength=count + 1)
    kept[0] = False
    return np.asarray(kept[labels])


def _prominence(disc: Mask) -> float:
    if not disc.any():
        return 0.0
    off_centre = np.linalg.norm(np.array(ndimage.center_of_mass(disc)) / disc.shape - 0.5)
    return float(disc.mean() * (1 - off_centre))


def is_covered(food: Mask, foreign: Mask) -> bool:
    """Whether something foreign borders enough of the food to be lying over it."""
    if not (food.any() and foreign.any()):
        return False
    reach = 1 + 2 * round(0.008 * max(food.shape))
    border = (cv2.dilate(food.astype(np.uint8), np.ones((reach, reach), np.uint8)) > 0) & ~food
    return bool(foreign[border].mean() > 0.04) if border.any() else False
