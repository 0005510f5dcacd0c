"""From a photo whose plate and food are known to a closed, metric mesh, by any back end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from perbite_core.blobs import Blob
from perbite_core.errors import Fault, Unmeasurable
from perbite_core.geometry.plate import Plate
from perbite_core.inputs.records import Item
from perbite_core.models.fast_specs import PriorSpec
from perbite_core.models.specs import MogeSpec
from perbite_core.results import Shape
from perbite_core.runner import Runner
from perbite_core.settings import GeneratorSpec, Settings
from perbite_core.sightings import Sighting
from perbite_core.stages import depth, generated, outline, solids
from perbite_core.stages.segmenting import Scene


@dataclass(frozen=True)
class Method:
    """What is decided once for an item, and holds for all of its states."""

    settings: Settings
    plate: Plate | None
    depth_given: bool
    crop_with_plate: bool
    diameter_estimated: bool = False
    fault: Fault | None = None
    """What kept the diameter from being estimated."""


async def choose_method(
    item: Item, settings: Settings, runners: Sequence[Runner], sightings: list[list[Sighting]]
) -> Method:
    plated = [
        (run, seen)
        for run, of_state in zip(runners, sightings, strict=True)
        for seen in of_state
        if seen.layout and seen.layout.rim and not seen.error
    ]
    whole_rims = all(seen.layout and seen.layout.rim_in_frame for _, seen in plated)
    with_plate = whole_rims if settings.crop == "auto" else settings.crop == "plate"
    method = Method(settings, None, item.plate_depth_mm is not None, with_plate)

    diameter_mm = item.plate_diameter_mm
    for run, seen in plated if diameter_mm is None and settings.estimate_diameter else []:
        try:
            scene = seen.scene(None)
            diameter_mm = await run(depth.plate_diameter, scene, await _depth(run, scene, settings))
        except Unmeasurable:
            continue
        except Fault as fault:
            return replace(method, fault=fault)
        method = replace(method, diameter_estimated=True)
        break
    if diameter_mm is None:
        return method
    if item.plate_depth_mm is None:
        return replace(method, plate=Plate.typical(diameter_mm))
    return replace(method, plate=Plate(diameter_mm, item.plate_depth_mm))


async def reconstruct(run: Runner, seen: Sighting, method: Method) -> Shape:
    scene, settings = seen.scene(method.plate), method.settings
    if method.fault:
        raise method.fault
    if scene.plate is None and settings.scale == "plate":
        raise Unmeasurable("The plate's diameter could not be estimated. Give plate_diameter_mm.")
    if not method.depth_given:
        seen.refuse_bowl()

    if seen.is_bare():
        return solids.nothing_left("plate_rim")
    if isinstance(settings.shape, PriorSpec):
        lengths = await run(outline.judge_thickness, settings.shape, scene)
        shape = await run(outline.build_solid, scene, lengths)
    elif isinstance(settings.shape, MogeSpec):
        shape = await run(depth.build_solid, scene, await _depth(run, scene, settings))
    else:
        shape = await _generate(run, scene, settings.shape, method)
    if shape.volume_ml <= 0:
        raise Unmeasurable(
            "The photo shows food, but none of it could be given a shape. "
            "Take the photo from closer, or correct the food_mask."
        )
    return shape


async def _depth(run: Runner, scene: Scene, settings: Settings) -> depth.Depths:
    return await run(depth.estimate_depth, settings.depth_model, scene.photo, scene.focal_35mm)


async def _generate(run: Runner, scene: Scene, spec: GeneratorSpec, method: Method) -> Shape:
    settings = method.settings
    with_plate = method.crop_with_plate and scene.plate is not None
    crop = await run(generated.cut_out, scene.photo, scene.layout, with_plate, settings.crop_margin)
    depths = await _depth(run, scene, settings) if settings.check_scale or not scene.plate else None

    async def once(seed: int) -> Shape | Unmeasurable:
        try:
            mesh: Blob = await run(generated.generate, spec, crop, seed)
            return await run(
                generated.scale_and_clean, mesh, scene, with_plate, method.depth_given, depths
            )
        except Unmeasurable as refusal:
            return refusal

    repeats = await run.together(once(settings.seed + n) for n in range(settings.repeats))
    shapes = [shape for shape in repeats if isinstance(shape, Shape)]
    if not shapes:
        raise next(refusal for refusal in repeats if isinstance(refusal, Unmeasurable))
    shape = await run(generated.average, tuple(shapes), settings.repeats)
    how = {"crop": "plate" if with_plate else "food", "crop_px": crop.side_px}
    return replace(shape, evidence=shape.evidence | how)
