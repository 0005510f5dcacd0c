"""Whether an item's photos are of one meal, by the look of its food and of its dishes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from perbite_core.arrays import Floats
from perbite_core.reconstruction.dividing import Served, sample_of, served_on
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import mask_of, pixels_of
from perbite_core.records.flags import DIFFERENT_MEAL
from perbite_core.records.meal import MeasuredState
from perbite_core.records.runner import Runner

_LEAST_LIKENESS, _NO_EVIDENCE = 0.53, 0.72
"""Of the likest two regions of food; and what stands for that where too little is left to tell."""
_LEAST_PATCHES = 3
_SAME_SURFACE, _SAME_COLOUR = 0.9, 6
_SURFACE_WEIGHT, _COLOUR_WEIGHT = 0.7, 0.01
_MOST_FROM_DISHES = 0.22
"""What unlike dishes can take off the food's likeness. Leftovers may be put on another plate."""


@dataclass(frozen=True)
class Look:
    """Of one state."""

    food: tuple[Served, ...]
    picture: Blob
    dishes: tuple[tuple[Blob, tuple[float, ...]], ...]
    """The mask of each one's bare surface, and its embedding."""


async def mark_other_meals(run: Runner, states: Sequence[MeasuredState]) -> list[MeasuredState]:
    """Flags each state that seems to be of another meal than the one before it."""
    marked = []
    earlier: Look | None = None
    for position, state in enumerate(states):
        look = _look(position, state)
        likeness = await run(meal_likeness, earlier, look) if earlier and look else 1.0
        is_other = likeness < _LEAST_LIKENESS
        marked.append(replace(state, flags=(*state.flags, DIFFERENT_MEAL)) if is_other else state)
        earlier = look or earlier
    return marked


def meal_likeness(before: Look, after: Look) -> float:
    served, left = map(_signatures, (before, after))
    likeness = float(np.max(np.inner(served, left))) if served and left else _NO_EVIDENCE
    gaps = [
        _SURFACE_WEIGHT * max(_SAME_SURFACE - float(one @ other), 0) * bool(one.size)
        + _COLOUR_WEIGHT * max(float(np.linalg.norm(colour - other_colour)) - _SAME_COLOUR, 0)
        for (one, colour), (other, other_colour) in product(_surfaces(before), _surfaces(after))
    ]
    return likeness - min(min(gaps, default=0), _MOST_FROM_DISHES)


def _look(position: int, state: MeasuredState) -> Look | None:
    """None for a video's frame, which is of its video's meal."""
    seen = state.observation
    if state.error or not (seen and seen.photo) or seen.view.time_s is not None:
        return None
    food = (served_on(position, dish) for dish in state.dishes if dish.portions)
    dishes = ((one.plate_mask, one.detection.appearance.surface_embedding) for one in seen.dishes)
    return Look(tuple(filter(None, food)), seen.photo.picture, tuple(dishes))


def _signatures(look: Look) -> list[Floats]:
    dishes = [sample_of(one)[1].patches for one in look.food]
    large = (dish for dish in dishes if dish.whole.area > _LEAST_PATCHES)
    return [region.signature for dish in large for region in (dish.whole, *dish.clusters)]


def _surfaces(look: Look) -> list[tuple[Floats, Floats]]:
    """Each dish's embedding, and its colour in CIELAB, of which lightness counts less."""
    lab = cv2.cvtColor(np.ascontiguousarray(pixels_of(look.picture)[::4, ::4]), cv2.COLOR_RGB2LAB)
    bare = ((lab[mask_of(mask)[::4, ::4]], embedding) for mask, embedding in look.dishes)
    return [(np.array(one), np.median(own, axis=0) * [0.3, 1, 1]) for own, one in bare if len(own)]
