"""The table in a depth image, and how far everything stands above it."""

from dataclasses import replace

import cv2
import numpy as np

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.masks import dilated
from perbite_core.inputs.depth_images import read_depth
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import mask_of, rises_blob
from perbite_core.records.observation import Contents, Detection, Photo, Segmentation, TableDepth
from perbite_core.vessels.rim import Rim

_STRIDE, _TRIALS, _MOST_POINTS, _LEAST_POINTS = 4, 300, 3000, 100
_NEARBY = 0.3
"""Of the root of the dishes' area: how far around them the table is looked for."""
_MOST_UNEVEN = 0.015
"""Of the table's distance."""
_INWARDS, _NEAR_RIM = np.linspace(1, 0.7, 31), 7
"""Shares of the way from a dish's middle to its outline, and how many of them count as its rim."""
_LEAST_HOLLOW = 0.08
"""Roughly, a bowl's or a cup's height over its width."""


def find_table(photo: Photo, contents: Contents, file: Blob, unit_mm: float) -> Contents:
    """The contents, with the table and the height of each rim."""
    shape = (photo.height, photo.width)[:: (-1) ** photo.turns]
    depth_mm = np.rot90(read_depth(file.read(), file.name, unit_mm, shape), photo.turns)
    food = mask_of(contents.food_mask)
    # A tray's floor is the table for the dishes on it.
    served = (one.dish_mask for one in contents.dishes if one.detection.appearance.kind != "tray")
    plane = fit_plane(depth_mm, np.any([food, *map(mask_of, served)], axis=0))
    if plane is None:
        raise Unmeasurable(
            f"The depth image {file.name} shows no flat table around the dishes. Check that it "
            "is this photo's, or leave it out and give a dish's size."
        )
    rows, columns = np.ogrid[: photo.height, : photo.width]
    rises = 1 - depth_mm * (plane[0] * columns + plane[1] * rows + plane[2])
    largest = rises[mask_of(contents.dishes[0].dish_mask)]
    if np.mean(largest < -_MOST_UNEVEN) > 0.5:
        raise Unmeasurable(
            f"In the depth image {file.name} the dish lies below the table. It must hold "
            "distances that grow away from the camera, not disparities."
        )
    a, b, c = plane.tolist()
    dishes: list[Segmentation] = []
    for dish in contents.dishes:
        own = dish.detection
        if own.tray is None:
            own = _on_rim(own, rises, food)
        else:
            own = replace(own, rim_rise=dishes[own.tray].detection.rim_rise)
        dishes.append(replace(dish, detection=own))
    table = TableDepth((a, b, c), rises_blob("rises.png", rises))
    return replace(contents, dishes=tuple(dishes), table=table)


def fit_plane(depth_mm: Floats, dishes: Mask) -> Floats | None:
    """(a, b, c) with 1 / depth = a x + b y + c, by least median of squares and then inliers."""
    depth_mm, dishes = depth_mm[::_STRIDE, ::_STRIDE], dishes[::_STRIDE, ::_STRIDE]
    away = cv2.distanceTransform((~dishes).astype(np.uint8), cv2.DIST_L2, 3)
    nearby = ~dilated(dishes, 5) & (away < 5 + _NEARBY * np.sqrt(dishes.sum()))
    rows, columns = np.nonzero(nearby & np.isfinite(depth_mm))
    if len(rows) < _LEAST_POINTS:
        return None
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(rows))[:_MOST_POINTS]
    rows, columns = rows[chosen], columns[chosen]
    # Each row times the plane is 1 on the table.
    pixels = np.column_stack([_STRIDE * columns, _STRIDE * rows, np.ones(len(rows))])
    terms = pixels * depth_mm[rows, columns, None]
    planes = np.linalg.pinv(terms[rng.integers(len(terms), size=(_TRIALS, 3))]).sum(axis=2)
    errors = abs(planes @ terms.T - 1)
    errors = errors[np.median(errors, axis=1).argmin()]
    for _ in range(3):
        inliers = terms[errors <= 3.5 * np.median(errors) + 1e-4]
        plane = np.linalg.lstsq(inliers, np.ones(len(inliers)))[0]
        errors = abs(terms @ plane - 1)
    return np.asarray(plane) if np.median(errors) < _MOST_UNEVEN else None


def _on_rim(dish: Detection, rises: Floats, food: Mask) -> Detection:
    """With its rim's rise. Where its outline strays onto the table, it is drawn back to the rim."""
    if dish.role == "loose":
        return replace(dish, rim_rise=0.0)
    points_px = dish.rim.points_px
    middle = points_px.mean(axis=0)
    spokes_px = middle + _INWARDS[:, None] * (points_px - middle)[:, None]
    columns, rows = (
        np.rint(spokes_px).astype(int).clip(0, np.array(food.shape[::-1]) - 1).transpose(2, 0, 1)
    )
    along = rises[rows, columns]
    bare = np.where(food[rows, columns], np.nan, along)
    highest = np.fmax.reduce(bare, axis=1)
    if dish.edge_on or np.isfinite(highest).mean() < 1 / 8:
        return dish
    top = np.nanmedian(highest)
    is_up = along > min(top / 2, top - _MOST_UNEVEN)
    edges = is_up.argmax(axis=1)
    steps = np.arange(len(_INWARDS)) - edges[:, None]
    of_rim = np.where(is_up & (steps >= 0) & (steps < _NEAR_RIM), bare, np.nan)
    known = np.fmax.reduce(of_rim, axis=1)
    if np.isfinite(known).mean() < 1 / 8:
        return dish
    rise = max(float(np.nanmedian(known)), 0)
    is_hollow = dish.appearance.kind in ("bowl", "cup")
    if is_hollow and rise * max(food.shape) < _LEAST_HOLLOW * np.ptp(points_px, axis=0).max():
        return dish
    # A hole in the depth, as sensors leave along an edge, is no table.
    strays = (along[:, :_NEAR_RIM] < top).any(axis=1) & (edges >= _NEAR_RIM)
    moved_px = spokes_px[np.arange(len(edges)), edges * strays][is_up.any(axis=1)]
    rim = Rim.of(moved_px, dish.rim.in_frame, dish.rim.visible_share)
    return replace(dish, rim=rim, rim_rise=rise)
