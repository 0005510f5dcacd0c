"""The `prior` shape: the food's outline, given a thickness by a learned prior."""

from dataclasses import dataclass

import numpy as np

from perbite_core.blobs import Blob
from perbite_core.geometry.outline import solid_along_rays, trace_outline
from perbite_core.geometry.window import Window
from perbite_core.models import labels
from perbite_core.models.calibration import fitted_calibration
from perbite_core.models.fast_specs import PriorSpec
from perbite_core.models.loaded import loaded
from perbite_core.results import Shape
from perbite_core.stages.segmenting import Scene, mask_of
from perbite_core.stages.solids import array_blob, array_of, shape_of


@dataclass(frozen=True)
class Lengths:
    window: Window
    thickness_and_clearance_mm: Blob
    log_spread: float
    traits: tuple[float, ...]


def judge_thickness(spec: PriorSpec, scene: Scene) -> Lengths:
    food = mask_of(scene.layout.food_mask)
    window = Window.around(food, labels.FOOD_MARGIN)
    outline = trace_outline(scene.camera(), food, window, labels.THICKNESS_GRID)
    judged = loaded(spec).thickness(scene.photo.pixels(), outline)
    grids = np.array([judged.thickness_mm, judged.clearance_mm], np.float32)
    spread = fitted_calibration().spread(judged.log_spread)
    return Lengths(window, array_blob("thickness.npy", grids), spread, judged.traits)


def build_solid(scene: Scene, lengths: Lengths) -> Shape:
    food, grids = mask_of(scene.layout.food_mask), array_of(lengths.thickness_and_clearance_mm)
    mesh = solid_along_rays(scene.camera(), food, lengths.window, grids[0], grids[1])
    return shape_of(mesh, "plate_rim", log_spread=lengths.log_spread, traits=lengths.traits)
