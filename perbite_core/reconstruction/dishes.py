"""From the views of one dish in one state to the shape of its food."""

from dataclasses import replace

from perbite_core.errors import Unmeasurable
from perbite_core.reconstruction.backends import DishView, Method, reconstruct
from perbite_core.reconstruction.fusion import fuse
from perbite_core.reconstruction.height_scale import GRAZING_DEG
from perbite_core.reconstruction.prior import stages as prior
from perbite_core.records.blobs import Blob
from perbite_core.records.flags import raised
from perbite_core.records.meal import Dish, Reconstruction
from perbite_core.records.observation import CalibratedView, Segmentation
from perbite_core.records.runner import Runner, survivors
from perbite_core.scale.pose import camera_from_rim
from perbite_core.segmentation.observing import shows_food


async def measure_dish(run: Runner, views: list[DishView], method: Method) -> tuple[Dish, DishView]:
    """The dish, and the view of it that tells most."""
    try:
        main, food = await _fused(run, views, method)
    except Unmeasurable as refusal:
        return replace(_unmeasured(views[0]), error=str(refusal)), views[0]
    view, segmentation = main.calibrated, main.segmentation
    doubts = {
        "grazing_view": _is_grazing(main),
        "view_left_out": food.views_used < len(views),
    }
    flags = dict.fromkeys([*segmentation.flags, *raised(doubts), *main.ware.flags, *food.flags])
    if view and segmentation.inedible_mask:
        scraps = replace(
            view, segmentation=replace(segmentation, food_mask=segmentation.inedible_mask)
        )
        inedible = await prior.reconstruct(run, method.settings.inspector, scraps)
        food = replace(food, inedible_ml=inedible.volume_ml)
    dish = replace(_unmeasured(main), food=food, flags=tuple(flags))
    return replace(dish, food_mask=_masks(segmentation)[0], view=(main.seen, segmentation)), main


def _unmeasured(seen: DishView) -> Dish:
    view = seen.calibrated
    vessel, camera = (view.vessel, view.camera) if view else (None, None)
    return Dish(seen.ware, vessel, camera, mask=_masks(seen.segmentation)[1])


def _masks(dish: Segmentation) -> tuple[Blob, Blob]:
    return dish.as_taken or (dish.food_mask, dish.dish_mask)


async def _fused(
    run: Runner, views: list[DishView], method: Method
) -> tuple[DishView, Reconstruction]:
    async def alone(view: DishView) -> tuple[DishView, Reconstruction]:
        return view, await reconstruct(run, view, method)

    measured = await survivors(run, map(alone, views))
    # Food that one photo shows is there, whatever another misses.
    usable = [one for one in measured if one[1].volume_ml]
    if not usable:
        if any(shows_food(one.seen, one.segmentation.detection) for one in views):
            raise Unmeasurable(
                "One photo shows a bare plate, and another, which cannot be measured, shows food. "
                "Check that both are of this state, or supply a food_mask."
            )
        view, bare = min(measured, key=lambda one: _is_grazing(one[0]))
        return view, replace(bare, views_used=len(measured))
    usable.sort(key=lambda one: (_is_grazing(one[0]), one[1].log_spread))
    main, food = usable[0]
    detections = ((one, one.segmentation.detection) for one in views)
    edge_on = [one for one, detection in detections if detection.edge_on and detection.food_share]
    if len(usable) + len(edge_on) == 1:
        return main, food
    # From a grazing angle the plate says little of distance, so only the silhouette is used.
    shapes = tuple(shape for view, shape in usable if view is main or not _is_grazing(view))
    # Each view keeps the camera that its mesh was built with, whose focal length may be estimated.
    placed = [
        replace(own, camera=shape.camera or own.camera)
        for view, shape in usable
        if (own := view.calibrated)
    ]
    placed += [_through_same_lens(one, own, food) for one in edge_on if (own := one.calibrated)]
    return main, await run(fuse, shapes, tuple(placed))


def _through_same_lens(
    edge_on: DishView, view: CalibratedView, food: Reconstruction
) -> CalibratedView:
    if not (food.camera and food.focal_source and edge_on.seen.focal[1] == "typical"):
        return view
    own = view.camera.intrinsics
    lens = own.from_35mm(own.width, own.height, food.camera.intrinsics.focal_35mm)
    conic = view.segmentation.detection.rim.ellipse.conic
    return replace(view, camera=camera_from_rim(conic, lens, view.vessel))


def _is_grazing(view: DishView) -> bool:
    return view.calibrated is not None and view.calibrated.camera.elevation_deg < GRAZING_DEG
