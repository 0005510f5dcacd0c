"""From the shape of all the food on each dish to a portion for each food."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from perbite_core.models.protocols import Loads, Prior
from perbite_core.reconstruction.dividing import Part, separate_foods, served_on
from perbite_core.reconstruction.prior import stages as prior
from perbite_core.records.flags import raised
from perbite_core.records.meal import Dish, MeasuredState, Portion, Reconstruction
from perbite_core.records.observation import CalibratedView
from perbite_core.records.runner import Runner
from perbite_core.records.study import Menu
from perbite_core.segmentation.foods.naming import signatures_for

UNNAMED = "food 1"
_DIVIDING_ERROR = 0.12
"""The mean error in the log of a small share of a dish, beyond that of the whole dish."""
_LEAST_ALONE = 0.02
"""Of a dish's food, for a portion to be looked at alone."""


async def portion_out(
    runners: Sequence[Runner], spec: Loads[Prior], menu: Menu, states: Sequence[MeasuredState]
) -> list[MeasuredState]:
    """The states, with the portions of each dish that holds food."""
    dishes = {
        (position, dish.ware.id): dish
        for position, state in enumerate(states)
        for dish in state.dishes
        if dish.food and dish.food.volume_ml and not state.error
    }
    served = [served_on(position, dish) for (position, _), dish in dishes.items()]
    if served and all(served) and not menu.is_one_food:
        signatures = await signatures_for(runners[0], spec, menu)
        usable = tuple(one for one in served if one)
        parts = await runners[0](separate_foods, usable, signatures, bool(menu.names))
        found = await runners[0].together(
            _portions(runners[position], spec, dish, own)
            for ((position, _), dish), own in zip(dishes.items(), parts, strict=True)
        )
    else:
        name = None if menu.is_one_food else UNNAMED
        found = [[_whole(dish, name)] for dish in dishes.values()]
    portions = _levelled(dict(zip(dishes, found, strict=True)))
    return [
        replace(
            state,
            dishes=tuple(
                replace(dish, portions=portions.get((position, dish.ware.id), ()))
                for dish in state.dishes
            ),
        )
        for position, state in enumerate(states)
    ]


def _whole(dish: Dish, name: str | None) -> Portion:
    assert dish.food
    return Portion(name, dish.food, dish.food.mesh, dish.food.volume_ml, dish.food_mask)


async def _portions(
    run: Runner, spec: Loads[Prior], dish: Dish, parts: Sequence[Part]
) -> list[Portion]:
    async def of_part(part: Part) -> Portion:
        portion = replace(_whole(dish, part.food), flags=raised({"foods_mixed": part.is_mixture}))
        if not part.mesh:
            return portion
        cut_ml = portion.mesh_ml * part.share
        amount = await _amount(run, spec, dish, portion.amount, part)
        return replace(portion, amount=amount, mesh=part.mesh, mesh_ml=cut_ml, mask=part.as_taken)

    return await run.together(map(of_part, parts))


async def _amount(
    run: Runner, spec: Loads[Prior], dish: Dish, whole: Reconstruction, part: Part
) -> Reconstruction:
    """The prior looks at the food alone too, so that its states can be compared as a dish's are."""
    if whole.embedding and part.share > _LEAST_ALONE:
        assert dish.view and dish.view[0].photo and dish.vessel and whole.camera and part.mask
        segmentation = replace(dish.view[1], food_mask=part.mask)
        view = CalibratedView(dish.view[0].photo, segmentation, whole.camera, dish.vessel)
        if (alone := await prior.reconstruct(run, spec, view)).volume_ml:
            return replace(alone, shared_error=whole.shared_error)
    spread = math.hypot(whole.log_spread, _DIVIDING_ERROR * math.sqrt(1 - part.share))
    cut_ml = whole.volume_ml * part.share
    return replace(whole, volume_ml=cut_ml, log_spread=spread, height_mm=0.0, embedding=())


def _levelled(
    dishes: dict[tuple[int, int], list[Portion]],
) -> dict[tuple[int, int], tuple[Portion, ...]]:
    """A food alone and the same cut from its dish err apart, so their geometric mean is taken.

    One factor serves for all its states, which leaves their ratios as they were.
    """
    series: dict[tuple[int, str | None], list[Portion]] = defaultdict(list)
    for (_, dish), own in dishes.items():
        for one in own:
            series[dish, one.food].append(one)

    def levelled(dish: int, portion: Portion) -> Portion:
        own = series[dish, portion.food]
        ratio = sum(one.mesh_ml for one in own) / sum(one.amount.volume_ml for one in own)
        volume_ml = portion.amount.volume_ml * math.sqrt(ratio)
        return replace(portion, amount=replace(portion.amount, volume_ml=volume_ml))

    return {key: tuple(levelled(key[1], one) for one in own) for key, own in dishes.items()}
