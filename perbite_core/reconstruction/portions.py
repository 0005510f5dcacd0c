"""From the shape of the food on each dish to a portion for each food."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from perbite_core.arrays import Floats, Indices, Mask
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.mesh.cutting import cut_along_rays
from perbite_core.geometry.roi import Roi
from perbite_core.inputs.meshes import ply_bytes
from perbite_core.models.protocols import Loads, Prior
from perbite_core.reconstruction.solids import base_mm, gathered, mesh_of, reframed
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import features_of, mask_blob, mask_of, pixels_of
from perbite_core.records.flags import raised
from perbite_core.records.meal import Dish, MeasuredState, Portion, StateEstimate
from perbite_core.records.observation import Patches, Photo
from perbite_core.records.runner import Runner
from perbite_core.records.study import Menu
from perbite_core.segmentation.foods.following import Sample, follow
from perbite_core.segmentation.foods.naming import Namer, Signatures, signatures_for
from perbite_core.segmentation.foods.regions import FoodPatches

UNNAMED = "food 1"
_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Pictured:
    """A dish's food in the photo that it was shaped from."""

    photo: Photo
    food_mask: Blob
    camera: Camera
    patches: tuple[Patches, ...]
    named: tuple[tuple[str, Blob], ...]


@dataclass(frozen=True)
class Served:
    """A dish's food in one state."""

    state: int
    dish: int
    mesh: Blob
    volume_ratio: float
    """Of its final volume to its mesh's."""
    cameras: tuple[Camera | None, Camera | None]
    """One camera, in the mesh's frame and in the state's."""
    mask: Blob | None
    pictured: Pictured | None


async def portion_out(
    run: Runner,
    spec: Loads[Prior],
    menu: Menu,
    states: Sequence[tuple[MeasuredState, StateEstimate | None]],
) -> list[dict[int, tuple[Portion, ...]]]:
    """For each state, the portions on each dish that holds food."""
    served = [
        _served(position, state, dish, estimate)
        for position, (state, estimate) in enumerate(states)
        for dish in state.dishes
        if estimate and dish.food and dish.food.volume_ml
    ]
    found: Sequence[tuple[Portion, ...]]
    if served and not menu.is_one_food and all(one.pictured for one in served):
        signatures = await signatures_for(run, spec, menu)
        found = await run(separate_foods, tuple(served), signatures, menu.names)
    else:
        name = None if menu.is_one_food else UNNAMED
        whole = tuple(replace(one, pictured=None) for one in served)
        is_placed = all(map(_is_placed, whole))
        found = keep_whole(whole, name) if is_placed else await run(keep_whole, whole, name)
    portions: list[dict[int, tuple[Portion, ...]]] = [{} for _ in states]
    for one, own in zip(served, found, strict=True):
        portions[one.state][one.dish] = own
    return portions


def keep_whole(served: tuple[Served, ...], name: str | None) -> tuple[tuple[Portion, ...], ...]:
    return tuple((Portion(name, 1.0, one.mask, _placed(one)),) for one in served)


def separate_foods(
    served: tuple[Served, ...], signatures: tuple[Signatures, ...], listed: tuple[str, ...]
) -> tuple[tuple[Portion, ...], ...]:
    rois, samples = zip(*map(_sample, served), strict=True)
    labelled, mixtures = follow(samples, Namer(signatures, listed))
    return tuple(
        tuple(
            replace(portion, flags=raised({"foods_mixed": portion.food in mixtures}))
            for portion in _divided(one, roi, sample.patches.food, *own)
        )
        for one, roi, sample, own in zip(served, rois, samples, labelled, strict=True)
    )


def _served(position: int, state: MeasuredState, dish: Dish, estimate: StateEstimate) -> Served:
    food, pictured = dish.food, None
    assert food
    if dish.view and food.camera:
        seen, segmentation = dish.view
        assert seen.photo and seen.contents
        features = seen.contents.patches, seen.contents.named
        pictured = Pictured(seen.photo, segmentation.food_mask, food.camera, *features)
    ratio = estimate.dishes[dish.ware.id].volume_ml / food.volume_ml
    cameras = dish.camera, state.main.camera
    usable = pictured if pictured and pictured.patches else None
    return Served(position, dish.ware.id, food.mesh, ratio, cameras, dish.food_mask, usable)


def _sample(served: Served) -> tuple[Roi, Sample]:
    seen = served.pictured
    assert seen
    food = mask_of(seen.food_mask)
    around = Roi.around(food, 0)

    def fit(one: Patches) -> tuple[float, float]:
        """The share of the food that it takes in, and then how closely."""
        taken_px = float(one.roi.crop(food.astype(np.float32), 32).mean()) * one.roi.width**2
        return round(taken_px / int(food.sum()), 1), one.roi.iou(around)

    patches = max(seen.patches, key=fit) if len(seen.patches) > 1 else seen.patches[0]
    roi, features = patches.roi, features_of(patches.features)
    masks = ((name, mask_of(mask).astype(np.float32)) for name, mask in seen.named)
    on_food = roi.crop(food.astype(np.float32), len(features)) + 1e-6
    prompted = [(name, roi.crop(mask * food, len(features)) / on_food) for name, mask in masks]
    own = FoodPatches.of(features, roi, pixels_of(seen.photo.picture), food)
    return roi, Sample(served.state, served.dish, own, prompted)


def _divided(
    served: Served, roi: Roi, cells: Mask, labels: Indices, names: list[str]
) -> list[Portion]:
    """The parts add up to the whole, as every ray belongs to the food that is nearest to it."""
    seen = served.pictured
    assert seen
    areas = np.bincount(labels[cells], minlength=len(names))
    *smaller, largest = (int(n) for n in np.argsort(areas) if areas[n])
    if not smaller:
        return [Portion(names[largest], 1.0, served.mask, _placed(served))]
    labels = labels[tuple(distance_transform_edt(~cells, return_indices=True)[1])]
    solid, food = mesh_of(served.mesh), mask_of(seen.food_mask)
    parts = cut_along_rays(solid, seen.camera, [_loops(labels == n, roi) for n in smaller])
    volumes = np.array([abs(one.volume) if len(one.faces) else 0 for one in parts])
    volumes *= volumes > _LEAST_SHARE * volumes.sum()
    masks = []
    for number in smaller:
        masks.append(food & (roi.paste(labels == number, food.shape) > 0.5))
        food = food & ~masks[-1]
    base, portions = base_mm(solid), []
    numbers, shares = (*smaller, largest), (volumes / volumes.sum()).tolist()
    for number, part, share, mask in zip(numbers, parts, shares, (*masks, food), strict=True):
        if share:
            points_mm = base + (part.vertices - base) * np.cbrt(served.volume_ratio)
            part.vertices = reframed(points_mm, *served.cameras)
            as_taken = mask_blob("portion_mask.png", np.rot90(mask, -seen.photo.turns))
            portions.append(
                Portion(names[number], share, as_taken, Blob("portion.ply", ply_bytes(part)))
            )
    return portions[::-1]


def _loops(region: Mask, roi: Roi) -> list[Floats]:
    # Traced on a finer grid, since a contour runs through the middles of the outermost cells.
    fine = np.kron(region.astype(np.uint8), np.ones((4, 4), np.uint8))
    contours, _ = cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    loops = (cv2.approxPolyDP(one, 3, True)[:, 0].astype(float) for one in contours)
    return [roi.to_photo(one, len(fine)) for one in loops if len(one) > 2]


def _is_placed(served: Served) -> bool:
    return served.volume_ratio == 1 and served.cameras[0] == served.cameras[1]


def _placed(served: Served) -> Blob:
    if _is_placed(served):
        return served.mesh
    return gathered(((served.mesh, served.volume_ratio, served.cameras[0]),), served.cameras[1])
