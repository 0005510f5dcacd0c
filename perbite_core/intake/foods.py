"""From each state's portions to what was eaten of each food."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from perbite_core.intake import intervals
from perbite_core.intake.meal import CRUMBS_ML, lacking, total_of
from perbite_core.models.calibration import fitted_calibration
from perbite_core.records.flags import raised
from perbite_core.records.meal import (
    FoodEstimate,
    FoodsEstimate,
    MeasuredState,
    Portion,
    Reconstruction,
    StateEstimate,
)

_DIVIDING_ERROR = 0.12
"""The mean error in the log of a small share of a dish, beyond that of the whole dish."""

Portions = Mapping[int, Sequence[Portion]]
_Amounts = dict[str | None, dict[int, Reconstruction]]
"""By food, and then by dish."""


def compare_foods(
    states: Sequence[tuple[MeasuredState, StateEstimate | None]],
    portions: Sequence[Portions],
    expected: Collection[str | None],
) -> list[FoodsEstimate | None]:
    """`expected` are the foods that are known to have been served, and that would be recognised."""
    amounts = [
        _amounts(estimate, own) if estimate else {}
        for (_, estimate), own in zip(states, portions, strict=True)
    ]
    names = list(dict.fromkeys(name for own in amounts for name in own))
    first, is_first_measured = states[0][0], states[0][1] is not None
    is_audit = len(states) == 1 and first.name == "after"
    names += [name for name in expected if name not in names and (is_audit or name is None)]
    flags = {p.food: p.flags for own in portions for dish in own.values() for p in dish}
    calibration = fitted_calibration()

    def of_state(position: int, state: MeasuredState, estimate: StateEstimate) -> FoodsEstimate:
        nothing = replace(next(iter(estimate.dishes.values())), volume_ml=0.0, inedible_ml=0.0)
        nothing = replace(nothing, log_spread=0.0, embedding=())
        served, left = (
            {name: total_of([*own.get(name, {}).values()] or [nothing]) for name in names}
            for own in (amounts[0], amounts[position])
        )
        inedible_ml = _scraps(estimate, amounts[0], served, left)
        gone, added = lacking(first, state), lacking(state, first)
        # Of a returned tray, a food that is not found may be one that is not recognised.
        is_unclear = any(dish.error for dish in state.dishes) or any(
            name not in expected and left[name].volume_ml > CRUMBS_ML for name in names
        )

        def of_food(name: str | None) -> FoodEstimate:
            before, now = served[name], replace(left[name], inedible_ml=inedible_ml.get(name, 0))
            reasons = {
                "dish_missing": set(gone) & set(amounts[0].get(name, ())),
                "dish_added": set(added) & set(amounts[position].get(name, ())),
                "food_added": position and not before.volume_ml and now.volume_ml,
                "not_recognised": is_audit and is_unclear and not now.volume_ml,
            }
            missing = next(iter(raised(reasons)), None) if is_first_measured else None
            compared = {0: before} if is_first_measured and not missing else {}
            amount = intervals.estimate(compared | {position: now}, position, (), calibration)
            grew = position and compared and intervals.grew(before, now, calibration)
            own = (*flags.get(name, ()), *raised({"food_grew": grew and len(names) > 1}))
            is_unseen = missing in ("dish_missing", "not_recognised") and not now.volume_ml
            return FoodEstimate(name, None if is_unseen else amount, now.inedible_ml, missing, own)

        def on_dish(dish: int) -> list[tuple[Portion, Reconstruction]]:
            there = [
                (one, amounts[position][one.food][dish]) for one in portions[position].get(dish, ())
            ]
            eaten = (
                n
                for n in names
                if dish in amounts[0].get(n, ()) and dish not in amounts[position].get(n, ())
            )
            bare = there + [(Portion(name, 0.0), nothing) for name in eaten]
            return bare or [(Portion(None, 0.0), nothing)]

        by_dish = {
            dish: [
                (one, intervals.estimate({0: food}, 0, (), calibration))
                for one, food in on_dish(dish)
            ]
            for dish in estimate.dishes
        }
        return FoodsEstimate(by_dish, list(map(of_food, names)))

    return [
        of_state(position, state, estimate) if estimate else None
        for position, (state, estimate) in enumerate(states)
    ]


def _amounts(estimate: StateEstimate, portions: Portions) -> _Amounts:
    amounts: _Amounts = {}
    for dish, own in portions.items():
        whole = estimate.dishes[dish]
        for one in own:
            amounts.setdefault(one.food, {})[dish] = replace(
                whole,
                volume_ml=whole.volume_ml * one.share,
                log_spread=math.hypot(whole.log_spread, _DIVIDING_ERROR * math.sqrt(1 - one.share)),
                inedible_ml=0.0,
            )
    return amounts


def _scraps(
    estimate: StateEstimate,
    first: _Amounts,
    served: Mapping[str | None, Reconstruction],
    left: Mapping[str | None, Reconstruction],
) -> dict[str | None, float]:
    """A dish's inedible leftovers are of that food of the dish of which most is gone."""
    gone_ml = {name: served[name].volume_ml - left[name].volume_ml for name in served}
    found: dict[str | None, float] = {}
    for dish, food in estimate.dishes.items():
        if food.inedible_ml and gone_ml:
            owner = max(
                gone_ml,
                key=lambda name: (
                    dish in first.get(name, ()),
                    abs(gone_ml[name]) or served[name].volume_ml,
                ),
            )
            found[owner] = found.get(owner, 0) + food.inedible_ml
    return found
