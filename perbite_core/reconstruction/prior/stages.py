"""Predicting each ray's thickness, and meshing the result."""

from dataclasses import dataclass, replace

import numpy as np

from perbite_core.models.calibration import fitted_calibration
from perbite_core.models.fast import labels
from perbite_core.models.loaded import loaded
from perbite_core.models.protocols import Loads, Prior
from perbite_core.reconstruction.prior.rays import cast_rays, solid_along_rays
from perbite_core.reconstruction.solids import solid_of
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import array_blob, array_of, features_blob, mask_of, pixels_of
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import CalibratedView, Patches
from perbite_core.records.runner import Runner


@dataclass(frozen=True)
class RayLengths:
    lengths_mm: Blob
    """(2, grid, grid): thickness and clearance."""
    log_spread: float
    embedding: tuple[float, ...]
    patches: tuple[Patches, ...]


async def reconstruct(run: Runner, spec: Loads[Prior], view: CalibratedView) -> Reconstruction:
    raw = await run(predict_thickness, spec, view)
    food = await run(build_solid, view, raw.lengths_mm)
    # Outside the stages, so that a new calibration leaves them in the cache.
    spread = fitted_calibration().spread(raw.log_spread)
    return replace(food, log_spread=spread, embedding=raw.embedding, patches=raw.patches)


def predict_thickness(spec: Loads[Prior], view: CalibratedView) -> RayLengths:
    food = mask_of(view.segmentation.food_mask)
    rays = cast_rays(view.camera, view.vessel, food)
    crop = rays.roi.crop(pixels_of(view.photo.picture), labels.FOOD_PX)
    predicted = loaded(spec).thickness(crop, rays.input_channels)
    lengths_mm = array_blob("thickness.npy", rays.in_mm(predicted.lengths).astype(np.float32))
    patches = []
    if (features := predicted.features) is not None:
        on_food = rays.roi.crop(food.astype(np.float32), len(features))[..., None] > 0
        patches.append(Patches(rays.roi, features_blob("patches.png", features * on_food)))
    return RayLengths(lengths_mm, predicted.log_spread, predicted.embedding, tuple(patches))


def build_solid(view: CalibratedView, lengths_mm: Blob) -> Reconstruction:
    food = mask_of(view.segmentation.food_mask)
    mesh = solid_along_rays(view.camera, view.vessel, food, array_of(lengths_mm))
    return Reconstruction(*solid_of(mesh), camera=view.camera, along_rays=True)
