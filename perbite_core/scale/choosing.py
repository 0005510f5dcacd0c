"""From an item's observations to where each of its cameras and dishes is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.geometry.camera import Intrinsics
from perbite_core.records.blobs import Blob
from perbite_core.records.observation import CalibratedView, Observation
from perbite_core.records.runner import Runner
from perbite_core.records.setup import PhotoSetup, Placement, Ware
from perbite_core.records.study import Sizes
from perbite_core.scale.depth.profiles import fit_profile
from perbite_core.scale.depth.table import find_table
from perbite_core.scale.layout import Detections
from perbite_core.scale.metric_depth import depth_map_of, plate_diameter
from perbite_core.scale.references import set_up
from perbite_core.settings import Settings

ESTIMATED_SCALE_ERROR = 0.5
"""Half a 90% interval in the log of a volume, where a depth model gave the scale."""


@dataclass(frozen=True)
class PlacedView:
    seen: Observation
    setup: PhotoSetup


async def place_views(
    sizes: Sizes, settings: Settings, runners: Sequence[Runner], views: list[list[Observation]]
) -> list[list[PlacedView]]:
    """For each state, its views. One that cannot be placed has its reason as its error."""
    views = await runners[0].together(
        run.together(_with_table(run, seen) for seen in own)
        for run, own in zip(runners, views, strict=True)
    )
    usable = [(run, seen) for run, own in zip(runners, views, strict=True) for seen in own]
    usable = [(run, seen) for run, seen in usable if not seen.error]
    estimates = settings.estimate_diameter and sizes.plate_diameter_mm is None
    setups: Sequence[PhotoSetup] = ()
    fault = None
    try:
        if estimates:
            sizes = replace(sizes, plate_diameter_mm=await _estimated_mm(usable, settings))
        if usable:
            photos = tuple(_detections(seen) for _, seen in usable)
            setups = await usable[0][0](set_up, photos, sizes)
            setups = await _with_profiles(usable[0][0], [seen for _, seen in usable], setups)
    except (Unmeasurable, Fault) as error:
        fault = error
    remaining = iter(map(_as_estimated, setups) if estimates else setups)

    def placed(seen: Observation) -> PlacedView:
        if seen.error or fault:
            return PlacedView(replace(seen, error=seen.error or fault), PhotoSetup())
        return PlacedView(seen, next(remaining))

    return [[placed(seen) for seen in own] for own in views]


async def _with_table(run: Runner, seen: Observation) -> Observation:
    view = seen.view
    if seen.error or not (view.depth_image and seen.photo and seen.contents):
        return seen
    try:
        depth = run.file(view.depth_image), view.depth_unit_mm
        return replace(seen, contents=await run(find_table, seen.photo, seen.contents, *depth))
    except (Unmeasurable, Fault) as error:
        return replace(seen, error=error)


async def _with_profiles(
    run: Runner, photos: list[Observation], setups: Sequence[PhotoSetup]
) -> list[PhotoSetup]:
    """A dish takes its profile from the depth images that show it, unless it has a capacity."""
    shown: dict[Ware, list[tuple[CalibratedView, Blob]]] = {}
    for seen, setup in zip(photos, setups, strict=True):
        for dish, one in zip(seen.dishes, setup.placements, strict=False):
            rises, is_vessel = seen.rises_of(dish), dish.detection.role != "loose"
            if seen.photo and one and rises and is_vessel and one.ware.capacity_error:
                view = CalibratedView(seen.photo, dish, one.camera, one.vessel)
                shown.setdefault(one.ware, []).append((view, rises))
    fitted = await run.together(
        run(fit_profile, tuple(views), ware.depth_source == "given")
        for ware, views in shown.items()
    )
    vessels = dict(zip(shown, fitted, strict=True))

    def refitted(one: Placement | None) -> Placement | None:
        if one is None or not (vessel := vessels.get(one.ware)):
            return one
        floor_mm = np.array([0, 0, one.vessel.depth_mm - vessel.depth_mm])
        vessel = replace(one.vessel, depth_mm=vessel.depth_mm, profile=vessel.profile)
        return Placement(one.ware, vessel, one.camera.in_frame(floor_mm, 0))

    return [replace(one, placements=tuple(map(refitted, one.placements))) for one in setups]


def _detections(seen: Observation) -> Detections:
    assert seen.photo and seen.contents
    intrinsics = Intrinsics.from_35mm(seen.photo.width, seen.photo.height, seen.focal[0])
    dishes = tuple(one.detection for one in seen.dishes)
    return Detections(
        intrinsics, dishes, seen.contents.up, seen.contents.marker, seen.contents.table
    )


async def _estimated_mm(
    usable: list[tuple[Runner, Observation]], settings: Settings
) -> float | None:
    """Of the largest round dish, in the first photo that gives it."""
    for run, seen in usable:
        vessels = (one for one in seen.dishes if one.detection.role == "vessel")
        ranked = sorted(vessels, key=lambda one: one.detection.appearance.outlines["round"] < 0.5)
        if ranked and not ranked[0].detection.edge_on:
            try:
                depth = await depth_map_of(run, seen, settings.depth_model)
                return await run(plate_diameter, ranked[0], depth)
            except Unmeasurable:
                continue
    if usable and settings.scale == "plate":
        raise Unmeasurable("The plate's diameter could not be estimated. Give plate_diameter_mm.")
    return None


def _as_estimated(setup: PhotoSetup) -> PhotoSetup:
    def marked(one: Placement | None) -> Placement | None:
        if one is None or one.ware.scale_source != "plate_rim":
            return one
        flags = (*one.ware.flags, "diameter_estimated")
        return replace(one, ware=replace(one.ware, scale_error=ESTIMATED_SCALE_ERROR, flags=flags))

    return replace(setup, placements=tuple(map(marked, setup.placements)))
