"""From one dish in one view to a closed mesh, by the kind of model in the settings."""

import math
from dataclasses import dataclass, replace

from perbite_core.errors import Unmeasurable
from perbite_core.models.backends import DepthSpec, GeneratorSpec, ThicknessSpec
from perbite_core.reconstruction import surfaces
from perbite_core.reconstruction.depth import stages as depth
from perbite_core.reconstruction.filled import fill_solid, fills
from perbite_core.reconstruction.generated import stages as generated
from perbite_core.reconstruction.prior import stages as prior
from perbite_core.reconstruction.solids import nothing_left
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import CalibratedView, Observation, Segmentation
from perbite_core.records.runner import Runner
from perbite_core.records.setup import Ware
from perbite_core.scale.placing import EDGE_ON
from perbite_core.segmentation.observing import is_bare
from perbite_core.settings import Settings
from perbite_core.vessels.fill import hidden_level

_MOST_ML, _LEAST_ML = 20_000, 5
"""On one dish. The second is for one that is covered in food."""
_LENS_ERROR = 0.3
"""Half a 90% interval in the log of an area, where a distance is known and the lens is not."""
_MOST_HIDDEN = 0.2
"""Of a vessel's depth, if it is to be called bare."""


@dataclass(frozen=True)
class DishView:
    """One dish in one photo."""

    seen: Observation
    segmentation: Segmentation
    ware: Ware
    calibrated: CalibratedView | None
    """None where a depth model is to give the scale."""


@dataclass(frozen=True)
class Method:
    """What is decided once for an item, and holds for all of its states."""

    settings: Settings
    crop_with_plate: bool


async def reconstruct(run: Runner, dish: DishView, method: Method) -> Reconstruction:
    settings, spec, view, ware = method.settings, method.settings.shaper, dish.calibrated, dish.ware
    _refuse_if_unseen(dish)
    if is_bare(dish.seen, dish.segmentation.detection):
        return nothing_left(view.camera if view else None)
    is_lens_assumed = ware.scale_source == "depth_image" and dish.seen.focal[1] == "typical"
    shared_error = math.hypot(ware.scale_error, _LENS_ERROR * is_lens_assumed)
    rises = dish.seen.rises_of(dish.segmentation)
    is_seen = await run(surfaces.is_seen, view, rises) if view and rises else False
    rises = rises if is_seen else None
    if view and fills(view, is_seen) and (filled := await _filled(run, view, rises)):
        made, shared_error = filled, math.hypot(shared_error, ware.capacity_error)
    elif isinstance(spec, GeneratorSpec):
        # Only a round plate can be found again in a generated mesh.
        with_plate = bool(method.crop_with_plate and view and view.vessel.is_round)
        with_plate &= ware.kind in ("plate", "bowl")
        how = with_plate, ware.depth_source != "typical", settings
        made = await generated.reconstruct(run, spec, dish.seen, dish.segmentation, view, *how)
    elif view and rises and isinstance(spec, ThicknessSpec):
        predicted = await run(prior.predict_thickness, spec, view)
        made = await run(surfaces.surface_solid, view, rises, predicted.lengths_mm)
        made = replace(made, patches=predicted.patches)
    elif view and isinstance(spec, ThicknessSpec):
        made = await prior.reconstruct(run, spec, view)
    else:
        assert view and isinstance(spec, DepthSpec)
        made = await depth.reconstruct(run, spec, dish.seen, view)
    if made.volume_ml > _MOST_ML:
        raise Unmeasurable(
            f"It would be {made.volume_ml / 1000:.0f} litres, so a dish or its size is mistaken. "
            "Take the photo from higher up, or supply a plate_mask."
        )
    if made.volume_ml <= _LEAST_ML * dish.segmentation.detection.food_share * (ware.kind != "none"):
        raise Unmeasurable(
            "The photo shows food, but none of it could be given a shape. "
            "Take the photo from closer, or correct the food_mask."
        )
    if rises and isinstance(spec, ThicknessSpec):
        made = replace(made, setup_error=surfaces.SETUP_ERROR)
    return replace(made, shared_error=math.hypot(made.shared_error, shared_error))


async def _filled(run: Runner, view: CalibratedView, rises: Blob | None) -> Reconstruction | None:
    return await (run(surfaces.level_solid, view, rises) if rises else run(fill_solid, view))


def _refuse_if_unseen(dish: DishView) -> None:
    detection, view = dish.segmentation.detection, dish.calibrated
    if detection.edge_on:
        raise Unmeasurable(EDGE_ON)
    if dish.seen.view.food_mask or detection.food_share > 0.01:
        return
    if detection.appearance.kind == "covered":
        raise Unmeasurable("It is sealed or covered, so what it holds cannot be seen.")
    if detection.appearance.clear_probability > 0.5 and dish.ware.kind == "cup":
        raise Unmeasurable("It is a clear cup, in which water cannot be told from nothing.")
    if view and dish.ware.kind != "plate" and hidden_level(view.camera, view.vessel) > _MOST_HIDDEN:
        raise Unmeasurable(
            "Its near wall hides its floor, so it may not be empty. Hold the camera higher."
        )
