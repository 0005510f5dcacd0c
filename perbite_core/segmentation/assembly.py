"""Giving each dish its rim, and its part of the photo's food."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from perbite_core.arrays import Mask
from perbite_core.geometry.masks import (
    convex_hull,
    hull_points,
    iou,
    is_occluded,
    touches_frame,
    union,
)
from perbite_core.records.codec import mask_blob
from perbite_core.records.flags import raised
from perbite_core.records.observation import Detection, Segmentation
from perbite_core.records.predictions import Appearance
from perbite_core.segmentation.finding import Found
from perbite_core.vessels.edge_on import edge_on_rim
from perbite_core.vessels.rim import POINTS, WELL_SCALE, Rim, rim_of_mask, traced_rim, wells

_LITTLE_RIM = 0.5
_LEAST_STRAY_SHARE = 0.002
"""Of the photo, for food on no dish that was found."""
_LOOSE = Appearance({"loose": 1.0}, {}, 0, 0, 1, 1, (0, 0, 0))

_Part = tuple[Segmentation, Mask, Mask]
"""With its food's mask and its own."""


def assemble(
    dishes: Sequence[Found],
    food: Mask,
    plates: Sequence[Mask],
    picked: Mask | None,
    keeps_all_food: bool,
) -> tuple[list[Segmentation], Mask, Mask]:
    """The dishes, and the masks of all their food and of all their bare surfaces.

    `plates` are a segmenter's outlines. `picked` is the user's, of the only dish.
    """
    extents = (
        [one.extent(food.shape) for one in dishes] if picked is None else [convex_hull(picked)]
    )
    owners = _owners(food, [e & d.may_hold_food for e, d in zip(extents, dishes, strict=True)])
    stray = food & (owners == 0) & (keeps_all_food or picked is None)
    if picked is not None:
        owners[stray], stray = 1, np.zeros_like(stray)
    parts: list[_Part] = []
    hollows: list[_Part] = []
    for number, (found, extent) in enumerate(zip(dishes, extents, strict=True), 1):
        drawn = next((one for one in plates if iou(convex_hull(one), extent) > 0.85), picked)
        if part := _dish(found, owners == number, drawn, picked is not None):
            own = _compartments(found, part, len(parts))
            parts.append((_as_tray(part[0]), np.zeros_like(food), part[2]) if own else part)
            hollows += own
    if stray.any() and (keeps_all_food or not parts or _is_within_view(stray)):
        parts.append(_loose(stray, _LOOSE))
    parts += hollows
    found_food, bare = ([part[1] for part in parts], [part[2] for part in parts])
    return [part[0] for part in parts], union(found_food, food.shape), union(bare, food.shape)


def _owners(food: Mask, extents: list[Mask]) -> NDArray[np.uint8]:
    """Each food pixel's dish, from 1. A piece brings along whatever of it overhangs its dish."""
    owners = np.zeros(food.shape, np.uint8)
    for number, extent in sorted(enumerate(extents, 1), key=lambda one: -np.count_nonzero(one[1])):
        owners[extent & food] = number
    if (overhanging := food & (owners == 0)).any():
        count, pieces = cv2.connectedComponents(food.astype(np.uint8))
        votes = np.zeros((count, len(extents) + 1))
        np.add.at(votes, (pieces[food].astype(int), owners[food]), 1)
        votes[:, 0] /= 3
        owners[overhanging] = votes.argmax(1)[pieces[overhanging].astype(int)]
    return owners


def _dish(found: Found, food: Mask, drawn: Mask | None, vouched: bool) -> _Part | None:
    maps, roi, looks, shape = found.maps, found.roi, found.appearance, food.shape
    if found.is_loose and not vouched:
        return _loose(food, looks) if food.any() else None
    plate = (roi.paste(maps.own, shape) > 0 if drawn is None else drawn) & ~food
    hidden = np.maximum(maps.food, maps.foreign) > 0
    # A deep vessel's outline takes in its outer wall, so it is not the rim.
    is_flat = drawn is not None and (looks.kind not in ("bowl", "cup", "compartments"))
    rim = rim_of_mask(plate, food) if is_flat else None
    rim = rim or traced_rim(maps.opening, hidden, roi, shape)
    may_be_edge_on = looks.kind == "plate" and (rim is None or rim.ellipse.aspect < 0.45)
    rough = edge_on_rim(plate, not touches_frame(plate)) if may_be_edge_on else None
    if not (rim := rough or rim):
        return _loose(food, looks) if food.any() else None
    role = "tray" if looks.kind == "tray" and not vouched else "vessel"
    detection = Detection(role, rim, looks, float(food.sum() / rim.area_px), bool(rough))
    covered = is_occluded(roi.crop(food.astype(np.float32), len(hidden)) > 0.5, maps.foreign > 0.4)
    return _part(detection, food, plate, covered)


def _compartments(found: Found, tray: _Part, place: int) -> list[_Part]:
    (_, food, plate), roi = tray, found.roi
    if found.appearance.kind != "compartments" or tray[0].detection.role != "vessel":
        return []
    hollows = wells(found.maps.wells)
    if len(hollows) < 2 or len(hollows) != len(found.compartments):
        whole = replace(tray[0].detection, role="compartment", tray=place)
        return [(replace(tray[0], detection=whole), food, plate)]
    numbers = np.max([one * n for n, one in enumerate(hollows, 1)], axis=0)
    nearest = numbers[tuple(ndimage.distance_transform_edt(numbers == 0, return_indices=True)[1])]
    parts = []
    for number, (hollow, looks) in enumerate(zip(hollows, found.compartments, strict=True), 1):
        cells = hull_points(hollow, POINTS // 2)
        cells = cells.mean(axis=0) + (cells - cells.mean(axis=0)) / WELL_SCALE
        rim, share = (
            Rim.of(roi.to_photo(cells, len(hollow))),
            roi.paste(nearest == number, food.shape),
        )
        own = food & (share > 0.5)
        food_share = float(own.sum() / rim.area_px)
        # The tray's own answer on being bare is not this compartment's.
        looks = replace(looks, food_probability=0.0)
        detection = Detection("compartment", rim, looks, food_share, tray=place)
        parts.append(_part(detection, own, plate & (share > 0.5)))
    return parts


def _as_tray(box: Segmentation) -> Segmentation:
    return replace(box, detection=replace(box.detection, role="tray", food_share=0.0))


def _loose(food: Mask, looks: Appearance) -> _Part:
    rim = Rim.of(hull_points(food, POINTS // 4), not touches_frame(food))
    return _part(Detection("loose", rim, looks, 1.0), food, np.zeros_like(food))


def _is_within_view(stray: Mask) -> bool:
    """Food that the frame cuts off, and that is on none of the eater's dishes, is a neighbour's."""
    return bool(stray.mean() > _LEAST_STRAY_SHARE) and not touches_frame(stray)


def _part(detection: Detection, food: Mask, plate: Mask, covered: bool = False) -> _Part:
    flags = {
        "food_covered": covered,
        "little_rim": detection.rim.visible_share < _LITTLE_RIM,
        "food_cut_off": touches_frame(food),
    }
    masks = {"food": food, "plate": plate, "dish": food | plate}
    food_mask, plate_mask, dish_mask = (mask_blob(f"{n}_mask.png", m) for n, m in masks.items())
    return Segmentation(detection, food_mask, plate_mask, dish_mask, raised(flags)), food, plate
