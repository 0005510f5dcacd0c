"""Each portion's size and look, which a study's calibration is fitted to."""

from dataclasses import dataclass

import numpy as np

from perbite_core.reconstruction.dividing import closest_patches
from perbite_core.reconstruction.solids import mesh_of
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import features_of, mask_of
from perbite_core.records.features import FEATURES, PortionFeatures
from perbite_core.records.meal import Dish, MeasuredState, Portion, StateEstimate
from perbite_core.records.observation import Patches
from perbite_core.records.runner import Runner
from perbite_core.segmentation.foods.regions import unit

_NAME = "features.json"


@dataclass(frozen=True)
class Pictured:
    dish: int
    food: str | None
    volume_ml: float
    mesh: Blob
    mask: Blob | None
    turns: int
    """That set the mask upright."""
    patches: tuple[Patches, ...]


async def describe(
    run: Runner, state: MeasuredState, estimate: StateEstimate | None
) -> Blob | None:
    if not (estimate and state.has_scale):
        return None

    def pictured(dish: Dish, portion: Portion) -> Pictured:
        seen, key = dish.view and dish.view[0], (dish.ware.id, portion.food)
        closer = dish.food.patches if dish.food else ()
        patches = closer or (seen.contents.patches if seen and seen.contents else ())
        turns = seen.photo.turns if seen and seen.photo else 0
        volume_ml = estimate.amounts[key].volume_ml
        return Pictured(*key, volume_ml, portion.mesh, portion.mask, turns, patches)

    portions = tuple(pictured(dish, one) for dish in state.dishes for one in dish.portions)
    return await run.on_demand(_NAME, describe_portions, portions)


def describe_portions(portions: tuple[Pictured, ...]) -> Blob:
    found = (
        PortionFeatures(one.dish, one.food, one.volume_ml, _area_cm2(one.mesh), _look(one))
        for one in portions
    )
    return Blob(_NAME, FEATURES.dump_json(tuple(found)))


def _area_cm2(mesh: Blob) -> float:
    """Of a closed surface, half of what its faces cover from above."""
    upwards = mesh_of(mesh).triangles_cross[:, 2]
    return float(np.abs(upwards).sum()) / 400


def _look(portion: Pictured) -> bytes:
    if not (portion.mask and portion.patches):
        return b""
    food = np.rot90(mask_of(portion.mask), portion.turns).astype(np.float32)
    patches = closest_patches(portion.patches, food)
    features = unit(features_of(patches.features))
    mean = np.tensordot(patches.roi.crop(food, len(features)), features, 2)
    steps = np.rint(127 * mean / (abs(mean).max() + 1e-9))
    return bytes(steps.astype(np.int8))
