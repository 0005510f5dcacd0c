"""Estimating depth, and closing the food's visible surface against the plate."""

from dataclasses import replace

from perbite_core.models.protocols import DepthEstimator, Loads
from perbite_core.reconstruction.depth.completion import food_from_points
from perbite_core.reconstruction.solids import solid_of
from perbite_core.records.codec import mask_of
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import CalibratedView, DepthMap, Observation
from perbite_core.records.runner import Runner
from perbite_core.scale.metric_depth import depth_map_of
from perbite_core.scale.reference import Setup

LOG_SPREAD = 0.2
"""Assumed: the hidden side alone, with exact depth, costs about 0.13."""


async def reconstruct(
    run: Runner, spec: Loads[DepthEstimator], seen: Observation, setup: Setup
) -> Reconstruction:
    depth = await depth_map_of(run, seen, spec)
    view = setup.calibrate(seen, depth.intrinsics.focal_35mm)
    assert view is not None
    food = await run(surface_solid, view, depth)
    return replace(food, focal_source="moge") if seen.focal[1] == "typical" else food


def surface_solid(view: CalibratedView, depth: DepthMap) -> Reconstruction:
    food, plate = mask_of(view.segmentation.food_mask), mask_of(view.segmentation.plate_mask)
    found = food_from_points(depth.points_mm(), food, plate, view.camera, view.plate)
    return Reconstruction(
        *solid_of(found.mesh),
        "plate_rim",
        view.camera,
        LOG_SPREAD,
        flags=found.flags,
        evidence={
            "depth_scale": found.scale_mm_per_unit,
            "measured_plate_depth_mm": found.plate_depth_mm,
            "plate_error_mm": found.plate_error_mm,
            "moge_focal_35mm": depth.intrinsics.focal_35mm,
        },
    )
