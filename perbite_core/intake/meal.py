"""From each dish's states to the whole meal's: totals, and whether two of them can be compared."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from perbite_core.intake import intervals
from perbite_core.intake.comparison import refill_flags, settle
from perbite_core.models.calibration import fitted_calibration
from perbite_core.records.flags import DIFFERENT_MEAL, raised
from perbite_core.records.meal import DishFood, MeasuredState, Reconstruction, StateEstimate

_BETWEEN_DISHES = 0.5
"""The correlation between the errors of two portions' shapes in one photo."""
CRUMBS_ML = 2.0


def compare_meal(
    states: Sequence[MeasuredState], seen_refills: Collection[int] = ()
) -> list[StateEstimate | None]:
    """None stands for a failed state. `seen_refills` are those at which a video saw food added."""
    calibration, refills = fitted_calibration(), set[int]()
    others = {n for n, state in enumerate(states) if DIFFERENT_MEAL in state.flags}
    amounts: list[dict[DishFood, Reconstruction]] = [{} for _ in states]
    portions = [
        {(dish.ware.id, one.food): one.amount for dish in state.dishes for one in dish.portions}
        for state in states
    ]
    for key in dict.fromkeys(key for own in portions for key in own):
        series = (
            own.get(key) or (none_of(dish) if (dish := state.measured.get(key[0])) else None)
            for own, state in zip(portions, states, strict=True)
        )
        final, own = settle(list(series), {*seen_refills, *others}, calibration)
        refills |= own
        for position, food in final.items():
            if any(key in earlier for earlier in portions[: position + 1]):
                amounts[position][key] = replace(food, inedible_ml=0.0)
    finals = [
        {dish: _on_dish(dish, food, own) for dish, food in state.measured.items()}
        for state, own in zip(states, amounts, strict=True)
    ]
    totals = {position: total_of([*own.values()]) for position, own in enumerate(finals) if own}

    def estimate(position: int) -> StateEstimate:
        state, earlier = states[position], max((n for n in totals if n < position), default=None)
        earlier = None if position in others else earlier
        gone = () if earlier is None else lacking(states[earlier], state)
        added = () if earlier is None else lacking(state, states[earlier])
        # Food that was moved from one dish to another is no refill.
        grew = (
            earlier is not None
            and not added
            and (
                position in seen_refills
                or intervals.grew(totals[earlier], totals[position], calibration)
                or (position in refills and len(amounts[position]) == len(finals[position]) == 1)
            )
        )
        flags = refill_flags(len(states), seen_refills) * grew
        flags += raised({"dish_missing": gone, "dish_added": added})
        comparable = {
            n: totals[n]
            for n in (0, position - 1, position)
            if n in totals
            and not are_of_two_meals(states[n : position + 1])
            and not (lacking(states[n], state) or lacking(state, states[n]))
        }
        total = intervals.estimate(comparable, position, flags, calibration)
        unseen = tuple(dish for dish in gone if all(one.ware.id != dish for one in state.dishes))
        bounds = {key: intervals.interval_ml(one) for key, one in amounts[position].items()}
        return StateEstimate(total, finals[position], amounts[position], bounds, unseen)

    return [estimate(position) if position in totals else None for position in range(len(states))]


def are_of_two_meals(states: Sequence[MeasuredState]) -> bool:
    return any(DIFFERENT_MEAL in one.flags for one in states[1:])


def none_of(food: Reconstruction) -> Reconstruction:
    return replace(
        food,
        volume_ml=0.0,
        height_mm=0.0,
        log_spread=0.0,
        embedding=(),
        inedible_ml=0.0,
        untouched=0,
    )


def _on_dish(
    dish: int, raw: Reconstruction, amounts: dict[DishFood, Reconstruction]
) -> Reconstruction:
    own = [one for key, one in amounts.items() if key[0] == dish]
    return replace(total_of(own), inedible_ml=raw.inedible_ml) if own else raw


def lacking(state: MeasuredState, other: MeasuredState) -> tuple[int, ...]:
    """The dishes with food that the other state does not measure.

    Loose food that is not there is known to be gone, since the table under it still is. The
    food of a compartment that was not made out is counted with its neighbours'.
    """
    known = {dish.ware.id: bool(dish.food) for dish in other.dishes}
    trays = {dish.ware.tray for dish in other.dishes} - {None}
    return tuple(
        dish.ware.id
        for dish in state.dishes
        if dish.food
        and dish.food.volume_ml > CRUMBS_ML
        and not known.get(dish.ware.id, dish.ware.kind == "none" or dish.ware.tray in trays)
    )


def total_of(foods: list[Reconstruction]) -> Reconstruction:
    """The largest, with the volume and the errors of them all."""
    largest = max(foods, key=lambda food: food.volume_ml)
    largest = replace(largest, inedible_ml=sum(food.inedible_ml for food in foods))
    if len(foods) == 1 or not largest.volume_ml:
        return largest
    volumes_ml, spreads, shared = np.array(
        [(food.volume_ml, food.log_spread, food.shared_error) for food in foods]
    ).T
    errors = spreads * volumes_ml / volumes_ml.sum()
    variance = _BETWEEN_DISHES * errors.sum() ** 2 + (1 - _BETWEEN_DISHES) * np.sum(errors**2)
    return replace(
        largest,
        volume_ml=float(volumes_ml.sum()),
        log_spread=math.sqrt(variance),
        shared_error=float(np.average(shared, weights=volumes_ml)),
    )
