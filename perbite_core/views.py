"""From the photos of one state to one result."""

from dataclasses import replace

from perbite_core.errors import Unmeasurable
from perbite_core.geometry.relief import GRAZING_DEG
from perbite_core.reconstruction import Method, reconstruct
from perbite_core.results import Shape, StateResult
from perbite_core.runner import Runner, survivors
from perbite_core.sightings import Sighting
from perbite_core.stages import fusion

STRAIGHT_DOWN_DEG = 80
_DEEP_PER_DIAMETER = 0.16


async def measure_views(
    run: Runner, sightings: list[Sighting], method: Method
) -> tuple[Sighting, Shape]:
    """The most telling photo, and the shape that all the photos give together."""
    own_shapes = await survivors(run, (reconstruct(run, seen, method) for seen in sightings))
    usable = [(sightings[position], shape) for position, shape in own_shapes.items()]
    # Food that one photo shows is there, whatever another misses.
    usable = [(seen, shape) for seen, shape in usable if shape.volume_ml] or usable
    if not usable[0][1].volume_ml and any(seen.shows_food() for seen in sightings):
        raise Unmeasurable(
            "One photo shows a bare plate, and another, which cannot be measured, shows food. "
            "Check that both are of this state, or supply a food_mask."
        )
    if len(sightings) == 1:
        return usable[0]
    usable.sort(key=lambda view: (_is_grazing(view[0], method), view[1].log_spread))
    main, shape = usable[0]
    profiles = [s for s in sightings if s.layout and s.layout.edge_on and s.layout.food_share]
    used = len(usable) if shape.volume_ml == 0 else 1
    if len(usable) + len(profiles) > 1 and shape.volume_ml:
        # From a grazing angle the plate says little of distance, so only the outline is used.
        shapes = tuple(one for seen, one in usable if seen is main or not _is_grazing(seen, method))
        scenes = tuple(seen.scene(method.plate) for seen in [*(s for s, _ in usable), *profiles])
        shape = await run(fusion.fuse, shapes, scenes)
        used = int(shape.evidence["views_used"] or 1)
    return main, replace(shape, flags=shape.flags + ("view_left_out",) * (used < len(sightings)))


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


def _is_grazing(seen: Sighting, method: Method) -> bool:
    elevation_deg = _elevation_deg(seen, method)
    return elevation_deg is not None and elevation_deg < GRAZING_DEG
