"""From one calibrated view to a closed, metric mesh, by the kind of model in the settings."""

from dataclasses import dataclass

from perbite_core.errors import Unmeasurable
from perbite_core.models.backends import DepthSpec, GeneratorSpec, ThicknessSpec
from perbite_core.reconstruction.depth import stages as depth
from perbite_core.reconstruction.generated import stages as generated
from perbite_core.reconstruction.prior import stages as prior
from perbite_core.reconstruction.solids import nothing_left
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import CalibratedView, Observation
from perbite_core.records.runner import Runner
from perbite_core.scale.reference import Setup
from perbite_core.segmentation.observing import is_bare
from perbite_core.settings import Settings
from perbite_core.vessels import checks


@dataclass(frozen=True)
class Method:
    """What is decided once for an item, and holds for all of its states."""

    settings: Settings
    setup: Setup
    crop_with_plate: bool


async def reconstruct(
    run: Runner, seen: Observation, view: CalibratedView | None, method: Method
) -> Reconstruction:
    """`view` is None where no scale reference places the camera."""
    settings, setup, spec = method.settings, method.setup, method.settings.shape
    _refuse_if_misleading(seen, view, method)
    if is_bare(seen):
        return nothing_left(view.camera if view else None)
    if isinstance(spec, GeneratorSpec):
        with_plate = method.crop_with_plate and view is not None
        made = await generated.reconstruct(run, spec, seen, view, with_plate, setup, settings)
    elif view and isinstance(spec, ThicknessSpec):
        made = await prior.reconstruct(run, spec, view)
    else:
        assert isinstance(spec, DepthSpec)
        made = await depth.reconstruct(run, spec, seen, setup)
    if made.volume_ml <= 0:
        raise Unmeasurable(
            "The photo shows food, but none of it could be given a shape. "
            "Take the photo from closer, or correct the food_mask."
        )
    return made


def _refuse_if_misleading(seen: Observation, view: CalibratedView | None, method: Method) -> None:
    setup, (_, segmentation) = method.setup, seen.segmented()
    if setup.fault:
        raise setup.fault
    if view is None and method.settings.scale == "plate":
        raise Unmeasurable("The plate's diameter could not be estimated. Give plate_diameter_mm.")
    if segmentation.edge_on:
        raise Unmeasurable(
            "The plate is seen nearly edge-on, or only a strip of it is in view, so its rim gives "
            "no scale. Hold the camera about 45 degrees above the table, facing the plate."
        )
    # Whoever marks the plate vouches that it is round.
    rim, inspection = segmentation.rim, None if seen.view.plate_mask else seen.inspection
    if view and rim and inspection and checks.is_oval(rim, view.camera, inspection.round_aspect):
        raise Unmeasurable(checks.OVAL)
    if view and checks.is_bowl(setup.predicted_depth_per_diameter, view.plate.diameter_mm):
        raise Unmeasurable(checks.BOWL)
