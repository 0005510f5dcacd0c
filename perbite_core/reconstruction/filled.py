"""Soup, a drink or a packed heap: the vessel filled to its level, and what rises above that."""

import math

from perbite_core.geometry.masks import convex_hull
from perbite_core.reconstruction.solids import solid_of
from perbite_core.records.codec import mask_of
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import CalibratedView
from perbite_core.vessels.fill import Fill, fit_fill, gap_to_wall

_RISE_ERROR = 0.01, 0.32
"""The mean error of a predicted rise: a constant, and a share of the rise."""
_FLAT, _LEVEL = 0.12, 0.015
WIDEST_GAP = 0.12


def fills(view: CalibratedView, has_depth: bool) -> bool:
    """Whether the food may span the vessel from wall to wall. A depth image can check that."""
    detection = view.segmentation.detection
    looks = detection.appearance
    is_hollow = view.vessel.depth_mm > _FLAT * view.vessel.width_mm
    is_likely = looks.fills_probability > 0.5 or (has_depth and is_hollow)
    spans = is_likely and detection.food_share > 0.02
    # On a flat plate, only what is level is held by the wall.
    is_held = is_hollow or looks.rise < _LEVEL
    return spans and is_held and view.vessel.depth_mm > 0 and not detection.edge_on


def fill_solid(view: CalibratedView) -> Reconstruction | None:
    """At the level that the outline shows, with the rise that its look suggests."""
    looks, food = view.segmentation.detection.appearance, mask_of(view.segmentation.food_mask)
    fill = fit_fill(view.camera, view.vessel, food, looks.level)
    width_mm = math.sqrt(fill.area_mm2)
    rise_error_mm = (_RISE_ERROR[0] + _RISE_ERROR[1] * abs(looks.rise)) * width_mm
    return solid_of_fill(view, fill, looks.rise * width_mm, rise_error_mm)


def solid_of_fill(
    view: CalibratedView,
    fill: Fill,
    rise_mm: float,
    rise_error_mm: float,
    widest_gap: float = WIDEST_GAP,
) -> Reconstruction | None:
    """None if the bare dish shows where the level surface would be."""
    food, depth_mm = mask_of(view.segmentation.food_mask), view.vessel.depth_mm
    # What cutlery hides may be food.
    unbroken = food | convex_hull(food) & ~mask_of(view.segmentation.plate_mask)
    if gap_to_wall(view.camera, fill, unbroken) > widest_gap:
        return None
    mesh, volume_ml, _ = solid_of(fill.solid(rise_mm))
    error_ml = math.hypot(0.5 * fill.level_error * depth_mm, rise_error_mm) * fill.area_mm2 / 1000
    # It is given no height, since a level falls as it is eaten and must not be evened out.
    return Reconstruction(
        mesh,
        volume_ml,
        0.0,
        camera=view.camera,
        log_spread=min(error_ml / volume_ml, 0.5),
        evidence={"level_mm": fill.level * depth_mm, "rise_mm": rise_mm},
    )
