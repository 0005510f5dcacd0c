"""Telling apart the foods in each dish's solid, and cutting it between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from perbite_core.arrays import Floats, Indices, Mask
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.mesh.cutting import cut_along_rays
from perbite_core.geometry.roi import Roi
from perbite_core.inputs.meshes import ply_bytes
from perbite_core.reconstruction.solids import mesh_of
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import features_of, mask_blob, mask_of, pixels_of
from perbite_core.records.meal import Dish
from perbite_core.records.observation import Patches, Photo
from perbite_core.segmentation.foods.following import Sample, follow
from perbite_core.segmentation.foods.naming import Namer, Signatures
from perbite_core.segmentation.foods.regions import FoodPatches

_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Served:
    """A dish's food in one state, and the photo that it was shaped from."""

    state: int
    dish: int
    mesh: Blob
    camera: Camera
    photo: Photo
    food_mask: Blob
    patches: tuple[Patches, ...]
    named: tuple[tuple[str, Blob], ...]


@dataclass(frozen=True)
class Part:
    """One food of a dish. The only one has no mesh and no masks but the dish's."""

    food: str
    is_mixture: bool
    share: float = 1.0
    mesh: Blob | None = None
    mask: Blob | None = None
    as_taken: Blob | None = None


def served_on(position: int, dish: Dish) -> Served | None:
    """None if its solid is not seen from a known camera."""
    if not (dish.view and dish.food and dish.food.camera):
        return None
    seen, segmentation = dish.view
    if not (seen.photo and seen.contents and seen.contents.patches):
        return None
    pictured = seen.photo, segmentation.food_mask, seen.contents.patches, seen.contents.named
    return Served(position, dish.ware.id, dish.food.mesh, dish.food.camera, *pictured)


def separate_foods(
    served: tuple[Served, ...], signatures: tuple[Signatures, ...], are_listed: bool
) -> tuple[tuple[Part, ...], ...]:
    rois, samples = zip(*map(sample_of, served), strict=True)
    labelled, mixtures = follow(samples, Namer(signatures, are_listed))
    return tuple(
        _divided(one, roi, sample.patches.food, *own, mixtures)
        for one, roi, sample, own in zip(served, rois, samples, labelled, strict=True)
    )


def closest_patches(candidates: Sequence[Patches], food: Floats) -> Patches:
    around = Roi.around(food > 0, 0)

    def fit(one: Patches) -> tuple[float, float]:
        """The share of the food that it takes in, and then how closely."""
        taken_px = float(one.roi.crop(food, 32).mean()) * one.roi.width**2
        return round(taken_px / float(food.sum()), 1), one.roi.iou(around)

    return candidates[0] if len(candidates) == 1 else max(candidates, key=fit)


@lru_cache(maxsize=16)
def sample_of(served: Served) -> tuple[Roi, Sample]:
    """Kept, since its clusters serve both to separate the foods and to compare the meals."""
    food = mask_of(served.food_mask).astype(np.float32)
    patches = closest_patches(served.patches, food)
    roi, features = patches.roi, features_of(patches.features)
    cover = roi.crop(food, len(features)) + 1e-6
    prompted = [
        (name, roi.crop(mask_of(mask) * food, len(features)) / cover) for name, mask in served.named
    ]
    own = FoodPatches.of(features, roi, pixels_of(served.photo.picture), food > 0)
    return roi, Sample(served.state, served.dish, own, prompted)


def _divided(
    served: Served, roi: Roi, cells: Mask, labels: Indices, names: list[str], mixtures: set[str]
) -> tuple[Part, ...]:
    """The parts add up to the whole, as every ray belongs to the food that is nearest to it."""
    areas = np.bincount(labels[cells], minlength=len(names))
    *smaller, largest = numbers = [int(n) for n in np.argsort(areas) if areas[n]]
    if not smaller:
        return (Part(names[largest], names[largest] in mixtures),)
    labels = labels[tuple(distance_transform_edt(~cells, return_indices=True)[1])]
    outlines = [_loops(labels == number, roi) for number in smaller]
    solids = cut_along_rays(mesh_of(served.mesh), served.camera, outlines)
    volumes = np.array([abs(one.volume) if len(one.faces) else 0 for one in solids])
    volumes *= volumes > _LEAST_SHARE * volumes.sum()
    rest, parts = mask_of(served.food_mask), []
    for number, solid, share in zip(numbers, solids, volumes / volumes.sum(), strict=True):
        mask = rest if number == largest else rest & (roi.paste(labels == number, rest.shape) > 0.5)
        if share and mask.any():
            rest, name = rest & ~mask, names[number]
            masks = (
                mask_blob("portion_mask.png", np.rot90(mask, n)) for n in (0, -served.photo.turns)
            )
            mesh = Blob("portion.ply", ply_bytes(solid))
            parts.append(Part(name, name in mixtures, float(share), mesh, *masks))
    return tuple(reversed(parts))


def _loops(region: Mask, roi: Roi) -> list[Floats]:
    # Traced on a finer grid, since a contour runs through the middles of the outermost cells.
    fine = np.kron(region.astype(np.uint8), np.ones((4, 4), np.uint8))
    contours, _ = cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    loops = (cv2.approxPolyDP(one, 3, True)[:, 0].astype(float) for one in contours)
    return [roi.to_photo(one, len(fine)) for one in loops if len(one) > 2]
