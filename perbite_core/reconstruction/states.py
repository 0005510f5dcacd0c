"""From the views of one state, or its mesh, to its dishes."""

from collections import Counter
from dataclasses import replace

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.reconstruction.backends import DishView, Method
from perbite_core.reconstruction.dishes import measure_dish
from perbite_core.reconstruction.plated_mesh import measure_mesh
from perbite_core.records.blobs import Blob
from perbite_core.records.flags import raised
from perbite_core.records.meal import Dish, MeasuredState
from perbite_core.records.observation import CalibratedView
from perbite_core.records.results import NOTHING_SERVED
from perbite_core.records.runner import Runner
from perbite_core.records.setup import NO_SCALE, Ware
from perbite_core.records.study import Item, Sizes
from perbite_core.scale.choosing import PlacedView
from perbite_core.segmentation.observing import shows_food
from perbite_core.settings import Settings
from perbite_core.vessels.vessel import Vessel, kind_by_depth

_LOWER = 0.25
"""In the sine of the elevation that a photo seems to have."""


def choose_method(settings: Settings, views: list[list[PlacedView]]) -> Method:
    dishes = (one.detection for own in views for view in own for one in view.seen.dishes)
    whole_rims = all(one.rim.in_frame for one in dishes if one.role == "vessel" and not one.edge_on)
    return Method(settings, whole_rims if settings.crop == "auto" else settings.crop == "plate")


async def measure_state(
    run: Runner, item: Item, position: int, views: list[PlacedView], method: Method
) -> MeasuredState:
    state = item.states[position]
    measured = MeasuredState(state.name, observation=views[0].seen if views else None)
    try:
        if state.mesh:
            measured = replace(
                measured, dishes=(await _of_mesh(run, run.file(state.mesh), item.sizes),)
            )
        else:
            measured = await _of_photos(run, state.name, views, method)
    except (Unmeasurable, Fault) as error:
        return replace(measured, error=error)
    has_food = any(food.volume_ml for food in measured.measured.values())
    if not (has_food or measured.error) and position == 0 and state.name != "after":
        return replace(measured, error=Unmeasurable(NOTHING_SERVED))
    return measured


async def _of_mesh(run: Runner, mesh: Blob, sizes: Sizes) -> Dish:
    round_ones = [piece for piece in sizes.tableware if piece.outline == "round"]
    diameter_mm, depth_mm = sizes.plate_diameter_mm, sizes.plate_depth_mm
    if diameter_mm is None and len(round_ones) == 1:
        diameter_mm, depth_mm = round_ones[0].length_mm, depth_mm or round_ones[0].depth_mm
    food, (diameter_mm, depth_mm) = await run(measure_mesh, mesh, diameter_mm, depth_mm)
    ware = Ware(1, kind_by_depth(depth_mm / diameter_mm), "plate_rim", "mesh")
    return Dish(ware, Vessel.round(diameter_mm, depth_mm), None, food, food.flags)


async def _of_photos(
    run: Runner, name: str, views: list[PlacedView], method: Method
) -> MeasuredState:
    of_views = _confirmed(views, [_dish_views(view, method.settings) for view in views])
    by_id: dict[int, list[DishView]] = {}
    for one in (one for own in of_views for one in own if one):
        by_id.setdefault(one.ware.id, []).append(one)
    if fault := next((v.seen.error for v in views if isinstance(v.seen.error, Fault)), None):
        raise fault
    if not by_id:
        raise views[0].seen.error or Unmeasurable(str(views[0].setup.error))
    results = await run.together(measure_dish(run, by_id[key], method) for key in sorted(by_id))

    # The view that tells most is the one from which the most food was measured.
    told: Counter[int] = Counter()
    for dish, view in results:
        told[id(view.seen)] += round(1 + 1000 * dish.food.volume_ml) if dish.food else 0
    main = max(range(len(views)), key=lambda n: (told[id(views[n].seen)], any(of_views[n])))
    cameras = {v.ware.id: v.calibrated.camera for v in of_views[main] if v and v.calibrated}
    dishes = tuple(replace(dish, camera=cameras.get(dish.ware.id)) for dish, _ in results)
    unmeasured = [(dish, view) for dish, view in results if dish.error]
    doubts = {
        "dish_not_measured": unmeasured,
        "view_left_out": not all(map(any, of_views)),
    }
    flags = (*raised(doubts), *dict.fromkeys(flag for view in views for flag in view.setup.flags))
    ids = tuple(one.ware.id if one else None for one in of_views[main])
    state = MeasuredState(name, dishes, views[main].seen, flags, ids=ids)
    # Bare dishes must not read as an empty meal, beside one whose food could not be measured.
    served = [
        dish for dish, view in unmeasured if shows_food(view.seen, view.segmentation.detection)
    ]
    if not state.measured or (served and not any(f.volume_ml for f in state.measured.values())):
        return replace(state, error=Unmeasurable(str((served or list(dishes))[0].error)))
    return state


def _confirmed(
    views: list[PlacedView], of_views: list[list[DishView | None]]
) -> list[list[DishView | None]]:
    """From the side, a coin passes for a plate and food for loose. A higher photo has the say."""
    sines = [-view.seen.contents.up[2] if view.seen.contents else 0 for view in views]
    highest = max((sine for sine, own in zip(sines, of_views, strict=True) if any(own)), default=0)
    higher = (own for sine, own in zip(sines, of_views, strict=True) if sine > highest - _LOWER)
    known = {one.ware.id for own in higher for one in own if one}
    return [[one if one and one.ware.id in known else None for one in own] for own in of_views]


def _dish_views(view: PlacedView, settings: Settings) -> list[DishView | None]:
    """For each of the photo's dishes; None for one that is not measured from it."""
    seen, placements = view.seen, view.setup.placements
    if seen.error or not seen.photo:
        return []
    scaled = any(one and one.ware.scale_source != NO_SCALE for one in placements)
    if settings.scale == "moge" and not scaled:
        wares = [replace(one.ware, scale_source="moge") if one else None for one in placements]
        wares = wares or [Ware(n + 1, "none", "moge") for n in range(len(seen.dishes))]
        pairs = zip(seen.dishes, wares, strict=True)
        return [DishView(seen, dish, ware, None) if ware else None for dish, ware in pairs]
    return [
        DishView(seen, dish, one.ware, CalibratedView(seen.photo, dish, one.camera, one.vessel))
        if one
        else None
        for dish, one in zip(seen.dishes, placements, strict=False)
    ]
