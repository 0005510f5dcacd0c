"""From proposals to the dishes of the meal: each looked at closely, once, and only the eater's."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from perbite_core.arrays import Mask, Pixels
from perbite_core.geometry.masks import (
    connected_components,
    convex_hull,
    dilated,
    hull_points,
    iou,
    touches_frame,
)
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast.labels import DISH_MARGIN
from perbite_core.models.protocols import Prior
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import features_blob, logits_blob, logits_of
from perbite_core.records.predictions import Appearance, DishMaps

_STRIDE = 4
"""Of the masks by which two dishes are compared."""
_WELL_FRAMED = 0.72
"""The IoU of a crop with the one that its own outline asks for."""
_LEAST_SOLIDITY, _MOST_DOUBT = 0.88, 0.3
_SLIVER_SINE = 0.35
"""Of the elevation. From lower down an opening is a sliver, and all of it is in doubt."""
_MAYBE_LOOSE = 0.5
"""Of the likeliest kind's probability. A false dish would be missing from the other states."""
_LEAST_LOOSE_SHARE = 0.002
"""Of the photo."""


@dataclass(frozen=True)
class Found:
    roi: Roi
    logits: Blob
    appearance: Appearance
    compartments: tuple[Appearance, ...]
    features: Blob

    @cached_property
    def maps(self) -> DishMaps:
        return DishMaps(*logits_of(self.logits))

    @property
    def may_hold_food(self) -> bool:
        return self.appearance.kind not in ("tray", "covered")

    @cached_property
    def is_loose(self) -> bool:
        """Whether there is no dish. A napkin or a shadow may look like one, but has no rim."""
        opening = self.maps.opening > 0
        kinds = self.appearance.kinds
        if kinds.get("loose", 0) > _MAYBE_LOOSE * max(kinds.values()) or not opening.any():
            return True
        if -self.appearance.up[2] < _SLIVER_SINE:
            return False
        solidity = opening.sum() / convex_hull(opening).sum()
        # A true rim is drawn sharply, so that little of the map is in doubt.
        doubt = np.sum(abs(self.maps.opening) < 1) / opening.sum()
        return bool(solidity < _LEAST_SOLIDITY or doubt > _MOST_DOUBT)

    def extent(self, shape: tuple[int, ...]) -> Mask:
        """The dish, with whatever lies within its rim."""
        logits = self.maps.food if self.is_loose else np.maximum(self.maps.own, self.maps.opening)
        return self.roi.paste(logits, shape) > 0


def inspected(model: Prior, pixels: Pixels, roi: Roi) -> Found:
    seen = model.inspect(pixels, roi)
    logits = logits_blob("dish.png", np.array(seen.maps))
    # Patches of the table would only take up room.
    size = seen.features.shape[:2]
    on_dish = cv2.resize(np.maximum(seen.maps.own, seen.maps.opening), size) > -2
    features = seen.features * dilated(on_dish, 3)[..., None]
    return Found(
        roi, logits, seen.appearance, seen.compartments, features_blob("patches.png", features)
    )


def find_dishes(model: Prior, pixels: Pixels, rois: list[Roi], with_trays: bool) -> list[Found]:
    """Largest first."""
    candidates = [one for roi in rois if (one := _reframed(model, pixels, roi))]
    candidates.sort(key=lambda one: (one[0].is_loose, -one[1].sum()))
    kept: list[tuple[Found, Mask]] = []
    for found, extent in candidates:
        kind = found.appearance.kind
        dishes = [one for one in kept if one[0].appearance.kind != "tray"]
        unwanted = (kind == "tray" and not with_trays) or (
            found.is_loose and extent.mean() < _LEAST_LOOSE_SHARE
        )
        repeated = any(_repeats(found, extent, *other, pixels.shape) for other in kept)
        if not (unwanted or repeated or (dishes and _lies_outside(extent, found, dishes[0][1]))):
            kept.append((found, extent))
    return [found for found, _ in kept]


def _reframed(model: Prior, pixels: Pixels, roi: Roi) -> tuple[Found, Mask] | None:
    """Looks again if the first crop fits badly. Gives the dish, and its extent at a stride."""
    for _ in range(2):
        found = inspected(model, pixels, roi)
        parts = connected_components(found.extent(pixels.shape)[::_STRIDE, ::_STRIDE], 1)
        if found.appearance.kind == "nothing" or not parts or parts[0].sum() < 12:
            return None
        small = Roi.around(parts[0], DISH_MARGIN)
        roi = Roi(*(_STRIDE * side for side in (small.left, small.top, small.width, small.height)))
        if roi.iou(found.roi) > _WELL_FRAMED:
            break
    return found, parts[0]


def _repeats(
    found: Found, extent: Mask, other: Found, larger: Mask, shape: tuple[int, ...]
) -> bool:
    """A part of a larger dish, such as its well, is no dish. A pot that stands on it is."""
    if other.appearance.kind == "tray" or not larger[extent].mean() > 0.5:
        return iou(extent, larger) > 0.7
    own = other.roi.paste(other.maps.own, shape)[::_STRIDE, ::_STRIDE] > 0
    is_pot = (
        found.appearance.kind in ("bowl", "cup", "covered") and other.appearance.kind == "plate"
    )
    return bool(iou(extent, larger) > 0.6 or own[extent].mean() > (0.9 if is_pot else 0.4))


def _lies_outside(extent: Mask, found: Found, largest: Mask) -> bool:
    """Whether the frame cuts off most of it, which makes it someone else's.

    A circle is fitted to the rest of its outline, as that would look from above.
    """
    if not touches_frame(extent):
        return False
    # In a corner too little of the outline is left for that.
    if convex_hull(extent)[np.ix_([1, -2], [1, -2])].any() and extent.sum() < largest.sum() / 2:
        return True
    last = np.array(extent.shape[::-1]) - 1
    unsquashed = [1, 1 / max(-found.appearance.up[2], 0.3)]
    outline = hull_points(extent, 64)
    free = outline[((outline > 1.5) & (outline < last - 1.5)).all(axis=1)] * unsquashed
    if len(free) < 8:
        return True
    terms = np.column_stack([2 * free, np.ones(len(free))])
    *centre, constant = np.linalg.lstsq(terms, np.sum(free**2, axis=1))[0]
    disc_area = np.pi * (constant + np.sum(np.square(centre)))
    return bool(convex_hull(extent).sum() * unsquashed[1] < 0.5 * disc_area)
