"""Which of a photo's candidate masks is the plate to measure, and which food is on it."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from perbite_core.arrays import Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.masks import convex_hull, iou
from perbite_core.vessels.rim import NO_PLATE, NoRim, Rim, fit_rim

_RIVAL_PROMINENCE = 0.55
_LEAST_PHOTO_SHARE = 0.015


def main_plate(plates: Sequence[Mask]) -> list[Mask]:
    """Every candidate mask of the plate that the photo is of: the largest and most central one."""
    stride = max(1, len(plates[0]) // 200) if plates else 1
    discs = [convex_hull(plate[::stride, ::stride]) for plate in plates]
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
    return [plates[index] for index in ranked if iou(discs[index], best) > 0.6]


def clearest_rim(candidates: Sequence[Mask], food: Mask) -> tuple[Mask, Rim]:
    """Of several candidates of one plate, the one that shows the most of an ellipse."""
    fitted, refusals = [], []
    for plate in candidates:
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
    """The connected components that rest on this plate, with whatever of them overhangs it."""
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
