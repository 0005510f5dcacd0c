"""A depth model's metric depth, and the plate's diameter according to it."""

import math

import numpy as np

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.camera import Intrinsics
from perbite_core.geometry.ellipse import Ellipse
from perbite_core.geometry.robust import robust_fit
from perbite_core.inputs.quantities import PLATE_DIAMETER_MM
from perbite_core.models.loaded import loaded
from perbite_core.models.protocols import DepthEstimator, Loads
from perbite_core.records.codec import array_blob, mask_of, pixels_of
from perbite_core.records.observation import DepthMap, Observation, Photo, Segmentation
from perbite_core.records.runner import Runner
from perbite_core.vessels.in_point_map import MIN_POINTS, NO_RIM_DEPTH, has_depth


async def depth_map_of(run: Runner, seen: Observation, spec: Loads[DepthEstimator]) -> DepthMap:
    focal_35mm, source = seen.focal
    known = None if source == "typical" else focal_35mm
    assert seen.photo
    return await run(estimate_depth, spec, seen.photo, known)


def estimate_depth(spec: Loads[DepthEstimator], photo: Photo, focal_35mm: float | None) -> DepthMap:
    """Without a focal length, the model estimates one."""
    known = Intrinsics.from_35mm(photo.width, photo.height, focal_35mm) if focal_35mm else None
    fov_x_deg = math.degrees(2 * math.atan(photo.width / 2 / known.focal_px)) if known else None
    seen = loaded(spec).points(pixels_of(photo.picture), fov_x_deg)
    # Half precision keeps a quarter of a millimetre at arm's length.
    depth_mm = np.minimum(seen.points_mm[..., 2], 60_000).astype(np.float16)
    intrinsics = known or Intrinsics(photo.width, photo.height, seen.focal_px)
    return DepthMap(array_blob("depth.npy", depth_mm), intrinsics)


def plate_diameter(segmentation: Segmentation, depth: DepthMap) -> float:
    plate, rim = mask_of(segmentation.plate_mask), segmentation.detection.rim.ellipse
    diameter_mm = plate_diameter_mm(depth.points_mm() / 1000, plate, rim)
    if not PLATE_DIAMETER_MM.admits(diameter_mm):
        raise Unmeasurable(f"MoGe-2 puts the plate at {diameter_mm:.0f} mm. Give its diameter.")
    return diameter_mm


def plate_diameter_mm(points_m: Floats, plate_mask: Mask, rim: Ellipse) -> float:
    """Of the rim, back-projected onto a plane fitted in an (H, W, 3) point map in metres."""
    rows, columns = np.nonzero(plate_mask & has_depth(points_m))
    pixels = np.column_stack([columns, rows, np.ones(len(rows))])
    radii = np.linalg.norm(pixels @ rim.to_circle[:2].T, axis=1)
    near_rim = (radii > 0.94) & (radii < 0.985)
    if near_rim.sum() < MIN_POINTS:
        raise Unmeasurable(NO_RIM_DEPTH)
    pixels, seen_m = pixels[near_rim], points_m[rows[near_rim], columns[near_rim]].astype(float)

    # Depth on the outline itself is a blend of plate and table, so the plane is fitted just
    # inside it. On a plane, inverse depth is linear in the pixel.
    to_ray, inverse = np.linalg.lstsq(pixels, seen_m / seen_m[:, 2:])[0], 1 / seen_m[:, 2]
    plane = robust_fit(lambda tried: pixels @ tried - inverse, np.linalg.lstsq(pixels, inverse)[0])
    outline = np.insert(rim.points_px(), 2, 1, axis=1)
    if np.any(outline @ plane <= 0):
        raise Unmeasurable(NO_RIM_DEPTH)
    rim_m = outline @ to_ray / (outline @ plane)[:, None]
    area_m2 = np.linalg.norm(np.cross(rim_m, np.roll(rim_m, 1, axis=0)).sum(axis=0)) / 2
    return float(2000 * np.sqrt(area_m2 / np.pi))
