"""From each state's portions to what was eaten of each food."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from perbite_core.intake import intervals
from perbite_core.intake.meal import CRUMBS_ML, are_of_two_meals, lacking, none_of, total_of
from perbite_core.models.calibration import fitted_calibration
from perbite_core.records.flags import DIFFERENT_MEAL, raised
from perbite_core.records.meal import FoodEstimate, MeasuredState, Reconstruction, StateEstimate

_SPECK_SHARE = 0.03
"""Of the meal. Less of something new is as likely a stain, and must not make the meal unknown."""
_Totals = Mapping[str | None, Reconstruction]


def compare_foods(
    states: Sequence[MeasuredState],
    estimates: Sequence[StateEstimate | None],
    expected: Collection[str | None],
) -> list[StateEstimate | None]:
    """The estimates, each with all of the item's foods in one order.

    `expected` are the foods that are known to have been served, and that would be recognised.
    """
    portions = [one for state in states for dish in state.dishes for one in dish.portions]
    flags = {one.food: one.flags for one in portions}
    is_audit = len(states) == 1 and states[0].name == "after"
    names = [*flags, *(n for n in expected if n not in flags and (is_audit or n is None))]
    first, calibration = estimates[0], fitted_calibration()
    served = _totals(first, names) if first else {}
    least_ml = speck_ml(sum(one.volume_ml for one in served.values()))

    def with_foods(position: int, estimate: StateEstimate) -> StateEstimate:
        state, left = states[position], _totals(estimate, names)
        inedible_ml = _scraps(first or estimate, estimate, served or left, left)
        gone, added = lacking(states[0], state), lacking(state, states[0])
        # Of a returned tray, a food that is not found may be one that is not recognised.
        is_unclear = any(dish.error for dish in state.dishes) or any(
            name not in expected and left[name].volume_ml > CRUMBS_ML for name in names
        )

        def of_food(name: str | None) -> FoodEstimate:
            now = replace(left[name], inedible_ml=inedible_ml.get(name, 0))
            reasons = {
                DIFFERENT_MEAL: are_of_two_meals(states[: position + 1]),
                "dish_missing": first and any(_holds(first, dish, name) for dish in gone),
                "dish_added": first and any(_holds(estimate, dish, name) for dish in added),
                "food_added": first and not served[name].volume_ml and now.volume_ml > least_ml,
                "not_recognised": is_audit and is_unclear and not now.volume_ml,
            }
            missing = next(iter(raised(reasons)), None)
            compared = {0: served[name]} if first and not missing else {}
            amount = intervals.estimate(compared | {position: now}, position, (), calibration)
            is_one_of_several = compared and len(names) > 1 and served[name].volume_ml
            grew = is_one_of_several and intervals.grew(served[name], now, calibration)
            own = (*flags.get(name, ()), *raised({"food_grew": grew}))
            is_unseen = missing and not now.volume_ml
            return FoodEstimate(name, None if is_unseen else amount, now.inedible_ml, missing, own)

        return replace(estimate, foods=tuple(map(of_food, names)))

    return [one and with_foods(position, one) for position, one in enumerate(estimates)]


def speck_ml(served_ml: float) -> float:
    return max(CRUMBS_ML, _SPECK_SHARE * served_ml)


def _holds(estimate: StateEstimate, dish: int, food: str | None) -> bool:
    return (dish, food) in estimate.amounts and estimate.amounts[dish, food].volume_ml > 0


def _totals(estimate: StateEstimate, names: Sequence[str | None]) -> _Totals:
    nothing, amounts = none_of(next(iter(estimate.dishes.values()))), estimate.amounts.items()
    return {
        name: total_of([one for (_, food), one in amounts if food == name] or [nothing])
        for name in names
    }


def _scraps(
    first: StateEstimate, estimate: StateEstimate, served: _Totals, left: _Totals
) -> dict[str | None, float]:
    """A dish's inedible leftovers are of that food of the dish of which most is gone."""
    found: dict[str | None, float] = {}
    gone_ml = {name: served[name].volume_ml - left[name].volume_ml for name in served}
    for dish, food in estimate.dishes.items():
        if food.inedible_ml and served:
            ranks = {n: (_holds(first, dish, n), gone_ml[n], served[n].volume_ml) for n in served}
            owner = max(ranks, key=ranks.__getitem__)
            found[owner] = found.get(owner, 0) + food.inedible_ml
    return found
