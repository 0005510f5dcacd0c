"""From the views of one state, or its mesh, to its dishes and their portions."""

from dataclasses import replace

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.reconstruction.backends import Method, reconstruct
from perbite_core.reconstruction.fusion import fuse
from perbite_core.reconstruction.height_scale import GRAZING_DEG
from perbite_core.reconstruction.plated_mesh import measure_mesh
from perbite_core.records.meal import Dish, MeasuredState, Portion, Reconstruction
from perbite_core.records.observation import CalibratedView, Observation
from perbite_core.records.runner import Runner, survivors
from perbite_core.records.study import Item
from perbite_core.scale.reference import Setup
from perbite_core.segmentation.observing import shows_food
from perbite_core.settings import Settings
from perbite_core.vessels.plate import Plate

STRAIGHT_DOWN_DEG = 80
_DEEP_PER_DIAMETER = 0.16
_NOTHING_SERVED = (
    "No food was found on the plate before the meal. If there is some, supply a food_mask; "
    "if not, check that before and after have not been swapped."
)

_SingleView = tuple[Observation, CalibratedView | None, Reconstruction]


def choose_method(settings: Settings, setup: Setup, views: list[list[Observation]]) -> Method:
    plated = (seen.segmented()[1] for own in views for seen in own if seen.inspection)
    whole_rims = all(segmentation.rim_in_frame for segmentation in plated)
    with_plate = whole_rims if settings.crop == "auto" else settings.crop == "plate"
    return Method(settings, setup, with_plate)


async def measure_state(
    run: Runner, item: Item, position: int, views: list[Observation], method: Method
) -> MeasuredState:
    state, main, camera = item.states[position], views[0] if views else None, None
    try:
        if state.mesh:
            size_mm = item.plate_diameter_mm, item.plate_depth_mm
            food, plate_size_mm = await run(measure_mesh, run.file(state.mesh), *size_mm)
            dish = Dish(1, Plate(*plate_size_mm), "mesh", (Portion(food),), food.flags)
        else:
            main, view, food = await _fused(run, views, method)
            food = replace(food, scale_estimated=True) if method.setup.is_estimated else food
            camera = food.camera or (view.camera if view else None)
            dish = _dish(main, view, food, len(views), method.setup)
        if food.volume_ml == 0 and position == 0 and state.name != "after":
            raise Unmeasurable(_NOTHING_SERVED)
    except (Unmeasurable, Fault) as error:
        return MeasuredState(state.name, observation=main, error=error)
    return MeasuredState(state.name, (dish,), main, camera)


async def _fused(run: Runner, views: list[Observation], method: Method) -> _SingleView:
    """The view that tells most, with the shape that all the views give together."""

    async def alone(seen: Observation) -> _SingleView:
        view = method.setup.calibrate(seen)
        return seen, view, await reconstruct(run, seen, view, method)

    measured = await survivors(run, map(alone, views))
    # Food that one photo shows is there, whatever another misses.
    usable = [one for one in measured if one[2].volume_ml]
    if not usable:
        if any(map(shows_food, views)):
            raise Unmeasurable(
                "One photo shows a bare plate, and another, which cannot be measured, shows food. "
                "Check that both are of this state, or supply a food_mask."
            )
        seen, view, bare = min(measured, key=lambda one: _is_grazing(one[1]))
        return seen, view, replace(bare, views_used=len(measured))
    usable.sort(key=lambda one: (_is_grazing(one[1]), one[2].log_spread))
    seen, view, food = usable[0]
    edge_on = [
        s for s in views if s.segmentation and s.segmentation.edge_on and s.segmentation.food_share
    ]
    if len(usable) + len(edge_on) == 1:
        return usable[0]

    # From a grazing angle the plate says little of distance, so only the silhouette is used.
    shapes = tuple(one for other, own, one in usable if other is seen or not _is_grazing(own))
    # Each view keeps the camera that its mesh was built with, whose focal length may be estimated.
    placed = [
        replace(own, camera=one.camera) if own and one.camera else own for _, own, one in usable
    ]
    estimated = food.camera.intrinsics.focal_35mm if food.camera and food.focal_source else None
    placed += [
        method.setup.calibrate(other, estimated if other.focal[1] == "typical" else None)
        for other in edge_on
    ]
    return seen, view, await run(fuse, shapes, tuple(filter(None, placed)))


def _dish(
    seen: Observation, view: CalibratedView | None, food: Reconstruction, views: int, setup: Setup
) -> Dish:
    _, segmentation = seen.segmented()
    doubts = {
        "grazing_view": _is_grazing(view),
        "straight_down_view": view and view.camera.elevation_deg > STRAIGHT_DOWN_DEG,
        "deep_dish": setup.predicted_depth_per_diameter > _DEEP_PER_DIAMETER,
        "diameter_estimated": setup.is_estimated,
        "view_left_out": food.views_used < views,
    }
    raised = (flag for flag, is_raised in doubts.items() if is_raised)
    return Dish(
        1,
        view.plate if view else None,
        ("given" if setup.depth_given else "typical") if view else None,
        (Portion(food, segmentation.food_mask),),
        tuple(dict.fromkeys([*segmentation.flags, *raised, *food.flags])),
        segmentation.dish_mask,
    )


def _is_grazing(view: CalibratedView | None) -> bool:
    return view is not None and view.camera.elevation_deg < GRAZING_DEG
