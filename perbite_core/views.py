"""From the photos of one state to one result."""

import math
from dataclasses import replace

from perbite_core.errors import Unmeasurable
from perbite_core.reconstruction import Method, reconstruct
from perbite_core.results import Shape, StateResult
from perbite_core.runner import Runner
from perbite_core.sightings import Sighting
from perbite_core.stages import solids

GRAZING_DEG = 20
STRAIGHT_DOWN_DEG = 80
_DEEP_PER_DIAMETER = 0.16


async def measure_views(
    run: Runner, sightings: list[Sighting], method: Method
) -> tuple[Sighting, Shape]:
    """The most telling photo, and its shape at the volume that all the photos suggest."""

    async def attempt(seen: Sighting) -> Shape | Unmeasurable:
        try:
            return await reconstruct(run, seen, method)
        except Unmeasurable as refusal:
            return refusal

    outcomes = await run.together(attempt(seen) for seen in sightings)
    usable = [(s, o) for s, o in zip(sightings, outcomes, strict=True) if isinstance(o, Shape)]
    if not usable:
        raise next(refusal for refusal in outcomes if isinstance(refusal, Unmeasurable))
    # Food that one photo shows is there, whatever another misses.
    usable = [(seen, shape) for seen, shape in usable if shape.volume_ml] or usable
    steep = [(s, shape) for s, shape in usable if (_elevation_deg(s, method) or 90) >= GRAZING_DEG]
    usable = steep or usable
    main, shape = min(usable, key=lambda view: view[1].log_spread)
    if len(usable) < len(sightings):
        shape = replace(shape, flags=(*shape.flags, "view_left_out"))
    if len(usable) == 1 or shape.volume_ml == 0:
        return main, shape

    weights = [max(other.log_spread, 0.01) ** -2 for _, other in usable]
    logs = [math.log(other.volume_ml) for _, other in usable]
    volume_ml = math.exp(sum(w * log for w, log in zip(weights, logs, strict=True)) / sum(weights))
    mesh = await run(solids.rescale, shape.mesh, volume_ml / shape.volume_ml)
    evidence = shape.evidence | {"views_used": len(usable)}
    return main, replace(shape, mesh=mesh, volume_ml=volume_ml, evidence=evidence)


def described(result: StateResult, seen: Sighting, method: Method) -> StateResult:
    """With how the photo was taken, and what of that a person should look at."""
    scene, elevation_deg = seen.scene(method.plate), _elevation_deg(seen, method)
    flags = {
        "grazing_view": elevation_deg is not None and elevation_deg < GRAZING_DEG,
        "straight_down_view": elevation_deg is not None and elevation_deg > STRAIGHT_DOWN_DEG,
        "deep_dish": method.seeming_depth_per_diameter > _DEEP_PER_DIAMETER,
        "diameter_estimated": method.diameter_estimated,
    }
    result = replace(
        seen.pictured(result),
        focal_35mm=seen.focal[0],
        focal_source=seen.focal[1],
        elevation_deg=elevation_deg,
        flags=scene.layout.flags + tuple(flag for flag, raised in flags.items() if raised),
        evidence={"photo_width_px": scene.photo.width, "photo_height_px": scene.photo.height},
    )
    if not (scene.plate and scene.layout.rim):
        return result
    return replace(
        result,
        plate_diameter_mm=scene.plate.diameter_mm,
        plate_depth_mm=scene.plate.depth_mm,
        plate_depth_source="given" if method.depth_given else "typical",
        evidence=result.evidence | {"rim_visible_share": scene.layout.rim.visible_share},
    )


def _elevation_deg(seen: Sighting, method: Method) -> float | None:
    scene = seen.scene(method.plate)
    return scene.camera().elevation_deg if scene.plate else None
