"""Estimating depth, and closing the food's visible surface against the plate."""

from dataclasses import replace

from perbite_core.errors import Unmeasurable
from perbite_core.models.protocols import DepthEstimator, Loads
from perbite_core.reconstruction.depth.completion import food_from_points
from perbite_core.reconstruction.solids import solid_of
from perbite_core.records.codec import mask_of
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import CalibratedView, DepthMap, Observation
from perbite_core.records.runner import Runner
from perbite_core.scale.metric_depth import depth_map_of
from perbite_core.scale.pose import refocused

LOG_SPREAD = 0.2
"""Assumed: the hidden side alone, with exact depth, costs about 0.13."""


async def reconstruct(
    run: Runner, spec: Loads[DepthEstimator], seen: Observation, view: CalibratedView
) -> Reconstruction:
    if view.segmentation.detection.role == "loose":
        raise Unmeasurable("The depth profile needs a dish under the food, to align its depth by.")
    depth = await depth_map_of(run, seen, spec)
    rim_px = view.segmentation.detection.rim.points_px
    camera = refocused(view.camera, rim_px, view.vessel, depth.intrinsics)
    food = await run(surface_solid, replace(view, camera=camera), depth)
    return replace(food, focal_source="moge") if seen.focal[1] == "typical" else food


def surface_solid(view: CalibratedView, depth: DepthMap) -> Reconstruction:
    food, plate = mask_of(view.segmentation.food_mask), mask_of(view.segmentation.plate_mask)
    found = food_from_points(depth.points_mm(), food, plate, view.camera, view.vessel)
    return Reconstruction(
        *solid_of(found.mesh),
        camera=view.camera,
        log_spread=LOG_SPREAD,
        along_rays=True,
        flags=found.flags,
        evidence={
            "depth_scale": found.scale_mm_per_unit,
            "measured_plate_depth_mm": found.plate_depth_mm,
            "plate_error_mm": found.plate_error_mm,
            "moge_focal_35mm": depth.intrinsics.focal_35mm,
        },
    )
