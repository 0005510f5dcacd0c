"""The `moge` shape and cues: what MoGe-2 sees, and what is measured from it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.blobs import Blob
from perbite_core.errors import Unmeasurable
from perbite_core.geometry import depth_surface
from perbite_core.geometry.camera import Lens
from perbite_core.inputs.quantities import PLATE_DIAMETER_MM
from perbite_core.models.large_specs import MogeSpec
from perbite_core.models.loaded import loaded
from perbite_core.results import Shape
from perbite_core.stages.segmenting import Photo, Scene, mask_of
from perbite_core.stages.solids import array_blob, array_of, shape_of

LOG_SPREAD = 0.2
"""Assumed: the hidden side alone, with exact depth, costs about 0.13."""


@dataclass(frozen=True)
class Depths:
    """A metric point map, kept as the depths and the lens that it follows from."""

    depth_mm: Blob
    lens: Lens

    def points_mm(self) -> Floats:
        pixels = np.indices((self.lens.height, self.lens.width))[::-1].transpose(1, 2, 0)
        slopes = (pixels - self.lens.matrix[:2, 2]) / self.lens.focal_px
        depth_mm = array_of(self.depth_mm)[..., None]
        return np.concatenate([slopes * depth_mm, depth_mm], axis=2)


def estimate_depth(spec: MogeSpec, photo: Photo, focal_35mm: float | None) -> Depths:
    """Without a focal length, MoGe-2 estimates one."""
    fov_x_deg = None
    if focal_35mm:
        focal_px = Lens.from_35mm(photo.width, photo.height, focal_35mm).focal_px
        fov_x_deg = math.degrees(2 * math.atan(photo.width / 2 / focal_px))
    seen = loaded(spec).points(photo.pixels(), fov_x_deg)
    # Half precision keeps a quarter of a millimetre at arm's length.
    depth_mm = np.minimum(seen.points_mm[..., 2], 60_000).astype(np.float16)
    return Depths(array_blob("depth.npy", depth_mm), Lens(photo.width, photo.height, seen.focal_px))


def plate_diameter(scene: Scene, depths: Depths) -> float:
    food, plate = mask_of(scene.layout.food_mask), mask_of(scene.layout.plate_mask)
    diameter_mm = depth_surface.plate_diameter_mm(depths.points_mm() / 1000, food, plate)
    if not PLATE_DIAMETER_MM.admits(diameter_mm):
        raise Unmeasurable(f"MoGe-2 puts the plate at {diameter_mm:.0f} mm. Give its diameter.")
    return diameter_mm


def surface_solid(scene: Scene, depths: Depths) -> Shape:
    camera = replace(scene, focal_35mm=depths.lens.focal_35mm).camera()
    food, plate = mask_of(scene.layout.food_mask), mask_of(scene.layout.plate_mask)
    found = depth_surface.food_from_points(depths.points_mm(), food, plate, camera)
    evidence = {
        "depth_scale": found.scale_mm_per_unit,
        "measured_plate_depth_mm": found.plate_depth_mm,
        "plate_error_mm": found.plate_error_mm,
        "moge_focal_35mm": depths.lens.focal_35mm,
    }
    return shape_of(
        found.mesh, "plate_rim", log_spread=LOG_SPREAD, flags=found.flags, evidence=evidence
    )
