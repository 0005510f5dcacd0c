"""From a photo whose plate and food are known to a closed, metric mesh, by any back end."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from perbite_core import dishes
from perbite_core.errors import Fault, Unmeasurable
from perbite_core.geometry.plate import Plate
from perbite_core.inputs.records import Item
from perbite_core.models.fast_specs import PriorSpec
from perbite_core.models.large_specs import MogeSpec
from perbite_core.results import Shape
from perbite_core.runner import Runner, survivors
from perbite_core.settings import GeneratorSpec, Settings
from perbite_core.sightings import Sighting
from perbite_core.stages import depth, generated, outline, solids


@dataclass(frozen=True)
class Method:
    """What is decided once for an item, and holds for all of its states."""

    settings: Settings
    plate: Plate | None
    depth_given: bool
    crop_with_plate: bool
    diameter_estimated: bool = False
    seeming_depth_per_diameter: float = 0.0
    fault: Fault | None = None
    """What kept the diameter from being estimated."""

    @property
    def is_bowl(self) -> bool:
        if self.depth_given or self.plate is None:
            return False
        return dishes.is_bowl(self.seeming_depth_per_diameter, self.plate.diameter_mm)


async def choose_method(
    item: Item, settings: Settings, runners: Sequence[Runner], sightings: list[list[Sighting]]
) -> Method:
    plated = [
        (run, seen)
        for run, of_state in zip(runners, sightings, strict=True)
        for seen in of_state
        if seen.layout and seen.inspection
    ]
    whole_rims = all(seen.layout and seen.layout.rim_in_frame for _, seen in plated)
    with_plate = whole_rims if settings.crop == "auto" else settings.crop == "plate"
    method = Method(settings, None, item.plate_depth_mm is not None, with_plate)

    diameter_mm = item.plate_diameter_mm
    for run, seen in plated if diameter_mm is None and settings.estimate_diameter else []:
        try:
            depths = await _depths(run, seen, settings)
            diameter_mm = await run(depth.plate_diameter, seen.scene(None), depths)
        except Unmeasurable:
            continue
        except Fault as fault:
            return replace(method, fault=fault)
        method = replace(method, diameter_estimated=True)
        break
    if diameter_mm is None:
        return method
    if item.plate_depth_mm is None:
        looks = [seen.inspection.depth_per_diameter for _, seen in plated if seen.inspection]
        seeming = statistics.geometric_mean(looks) if looks else 0.0
        return replace(method, plate=Plate.typical(diameter_mm), seeming_depth_per_diameter=seeming)
    return replace(method, plate=Plate(diameter_mm, item.plate_depth_mm))


async def reconstruct(run: Runner, seen: Sighting, method: Method) -> Shape:
    scene, settings = seen.scene(method.plate), method.settings
    if method.fault:
        raise method.fault
    if scene.plate is None and settings.scale == "plate":
        raise Unmeasurable("The plate's diameter could not be estimated. Give plate_diameter_mm.")
    if scene.layout.edge_on:
        raise Unmeasurable(
            "The plate is seen nearly edge-on, or only a strip of it is in view, so its rim gives "
            "no scale. Hold the camera about 45 degrees above the table, facing the plate."
        )
    if seen.shows_an_oval(scene.plate):
        raise Unmeasurable(dishes.OVAL)
    if method.is_bowl:
        raise Unmeasurable(dishes.BOWL)

    if seen.is_bare():
        return solids.nothing_left("plate_rim")
    if isinstance(settings.shape, PriorSpec):
        lengths = await run(outline.judge_thickness, settings.shape, scene)
        shape = await run(outline.build_solid, scene, lengths)
    elif isinstance(settings.shape, MogeSpec):
        shape = await run(depth.surface_solid, scene, await _depths(run, seen, settings))
    else:
        shape = await _generate(run, seen, settings.shape, method)
    if shape.volume_ml <= 0:
        raise Unmeasurable(
            "The photo shows food, but none of it could be given a shape. "
            "Take the photo from closer, or correct the food_mask."
        )
    return shape


async def _depths(run: Runner, seen: Sighting, settings: Settings) -> depth.Depths:
    focal_35mm, source = seen.focal
    known = None if source == "typical" else focal_35mm
    return await run(depth.estimate_depth, settings.depth_model, seen.scene(None).photo, known)


async def _generate(run: Runner, seen: Sighting, spec: GeneratorSpec, method: Method) -> Shape:
    scene, settings = seen.scene(method.plate), method.settings
    with_plate = method.crop_with_plate and scene.plate is not None
    crop = await run(generated.cut_out, scene.photo, scene.layout, with_plate, settings.crop_margin)
    needs_cue = settings.check_scale or scene.plate is None
    depths = await _depths(run, seen, settings) if needs_cue else None

    async def once(seed: int) -> Shape:
        mesh = await run(generated.generate, spec, crop, seed)
        return await run(
            generated.scale_and_clean, mesh, scene, with_plate, method.depth_given, depths
        )

    shapes = await survivors(run, (once(settings.seed + n) for n in range(settings.repeats)))
    shape = await run(generated.average, tuple(shapes.values()), settings.repeats)
    how = {"crop": "plate" if with_plate else "food", "crop_px": crop.side_px}
    return replace(shape, evidence=shape.evidence | how)
