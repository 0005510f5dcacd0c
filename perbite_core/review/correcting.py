"""A reviewed meal as journal lines, which the relations read in place of the measured ones."""

import math
from dataclasses import replace
from typing import Any

from perbite_core.intake import intervals
from perbite_core.intake.foods import speck_ml
from perbite_core.models.calibration import fitted_calibration
from perbite_core.reconstruction.portions import UNNAMED
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import Reconstruction
from perbite_core.records.results import MOST_INEDIBLE, FoodResult
from perbite_core.reporting.rows import interval_columns
from perbite_core.review.meal import EXCLUDED, Part, ReviewedMeal, Side
from perbite_core.store.eaten import PARTING_FLAGS
from perbite_core.store.reviews import CORRECTED
from perbite_core.store.schema import Line, line_of

_NO_MESH = Blob("", b"")
_NOMINAL_SIZE = 100.0
_SHARED_WEIGHT_ERROR = 0.5
_GREW = ("refill", "maybe_swapped", "food_grew")


def corrected_lines(meal: ReviewedMeal) -> list[Line]:
    """Figures that no decision has touched are kept, intervals and all."""
    measured = ReviewedMeal(meal.lines)
    meal = _with_shares(meal)
    kept = {_sizes(measured, food): food for food in reversed(measured.foods)}
    by_food = [_food_rows(meal, food, measured, kept) for food in meal.foods]
    is_kept = _sizes(meal, None) == _sizes(measured, None) and not meal.shares
    is_kept &= _partings(meal) == _partings(measured)
    lines = []
    for position, (side, own) in enumerate(zip(meal.sides, meal.lines, strict=True)):
        line = {name: (own if is_kept else side.line).get(name) for name in CORRECTED}
        flags = side.flags
        if side.parts is not None:
            line["food_results"] = [rows[position] for rows in by_food] or [line_of(FoodResult())]
            line["dish_results"] = _dish_rows(side, meal)
        if side.parts is not None and not is_kept:
            blanks = dict.fromkeys(name for name in CORRECTED if not name.endswith("_results"))
            figures = _figures(meal, None, position)
            line |= blanks | {name: figures[name] for name in figures if name in blanks}
            flags = [one for one in flags if one not in _GREW] + ["refill"] * figures["grew"]
            line["status"] = "done"
        is_excluded = meal.is_excluded or EXCLUDED in meal.missing.values()
        lines.append(line | {"state": own["state"], "flags": flags + [EXCLUDED] * is_excluded})
    return lines


def _with_shares(meal: ReviewedMeal) -> ReviewedMeal:
    """A copy whose last state holds what the stated shares leave."""
    meal = meal.copy()
    first, last = meal.sides[0], meal.sides[-1]
    if not meal.shares:
        return meal
    if first.parts is None:  # The share is known, and no size.
        meal.foods, meal.has_scale = [meal.one_food or UNNAMED], first is last
        for side in meal.sides:
            side.parts, side.scraps = [Part(1, meal.foods[0], _NOMINAL_SIZE)], {}
    served = first.parts or []
    for food in meal.foods:
        if (share := meal.share_of(food)) is None:
            continue
        size = first.size(food)
        scraps = min(last.scraps.get(food, 0), MOST_INEDIBLE * size) * (share > 0)
        left = (1 - share) * (1 - scraps / (size or 1))
        for side in meal.sides[1:] or meal.sides:
            if side is last or side.parts is None or side.size(food) < left * size or not share:
                others = [one for one in side.parts or () if one.food != food]
                own = [replace(one, size=left * one.size) for one in served if one.food == food]
                side.parts = others + own
                side.scraps |= {food: scraps} if side is not first else {}
    for side in meal.sides if not meal.missing else ():
        side.flags = [one for one in side.flags if one not in PARTING_FLAGS]
    return meal


def _sizes(meal: ReviewedMeal, food: str | None) -> tuple[object, ...]:
    sizes = [(round(one.size(food), 6), round(_scraps(one, food), 6)) for one in meal.sides]
    return *sizes, meal.missing.get(food or ""), meal.is_swapped


def _partings(meal: ReviewedMeal) -> list[bool]:
    return [any(flag in PARTING_FLAGS for flag in side.flags) for side in meal.sides]


def _scraps(side: Side, food: str | None) -> float:
    return side.scraps.get(food, 0) if food else sum(side.scraps.values())


def _food_rows(
    meal: ReviewedMeal, food: str, measured: ReviewedMeal, kept: dict[tuple[object, ...], str]
) -> list[Line]:
    name = {"food": None if food == meal.one_food else food}
    if meal.share_of(food) is None and (twin := kept.get(_sizes(meal, food))):
        own = (
            [row for row in line["food_results"] or () if measured.name_of(row) == twin]
            for line in meal.lines
        )
        return [(found[0] if found else {}) | name for found in own]
    rows = []
    for position, side in enumerate(meal.sides):
        missing = meal.missing.get(food)
        is_new = not meal.sides[0].size(food) and side.size(food) > speck_ml(meal.sides[0].size())
        if len(meal.sides) > 1 and missing != EXCLUDED:
            missing = (missing or ("food_added" if is_new else None)) if position else None
        row = line_of(FoodResult(missing=missing)) | name
        if side.parts is not None and missing != EXCLUDED and (side.size(food) or not missing):
            figures = _figures(meal, food, position)
            row |= {column: figures[column] for column in figures if column in row}
        rows.append(row)
    return rows


def _figures(meal: ReviewedMeal, food: str | None, position: int) -> dict[str, Any]:
    """Of one food or of the whole meal, under the names of a state's and of a food's columns."""
    calibration, side = fitted_calibration(), meal.sides[position]
    is_stated = all(meal.share_of(one) is not None for one in ([food] if food else meal.foods))
    parted = _partings(meal) if not food else [food in meal.missing] * len(meal.sides)
    amounts = {
        n: _amount(one, food, meal.sides[0] if is_stated else one, is_stated)
        for n, one in enumerate(meal.sides[: position + 1])
        if one.parts is not None and not any(parted[n + 1 : position + 1])
    }
    estimate = intervals.estimate(amounts, position, (), calibration)
    earlier, now = amounts.get(position - 1), amounts[position]
    found: dict[str, Any] = interval_columns(estimate, meal.has_scale)
    found["grew"] = bool(earlier and intervals.grew(earlier, now, calibration))
    if not meal.has_scale:
        return found | {"nominal_ml": now.volume_ml, "nominal_inedible_ml": now.inedible_ml}
    found["consumed_low_ml"], found["consumed_high_ml"] = estimate.consumed_ml or (None, None)
    found |= {"volume_ml": now.volume_ml, "inedible_ml": now.inedible_ml}
    return found | _weights(meal, side, food, is_stated)


def _amount(side: Side, food: str | None, erring_as: Side, is_stated: bool) -> Reconstruction:
    """A stated share is taken as exact, so its two states err alike."""
    parts = [one for one in erring_as.parts or () if food in (None, one.food) and one.size]
    error = sum(one.error * one.size for one in parts) / (erring_as.size(food) or 1) or 0.1
    own, shared = (0, error) if is_stated else (error, 0)
    amount = Reconstruction(_NO_MESH, side.size(food), 0, setup_error=own, shared_error=shared)
    return replace(amount, inedible_ml=_scraps(side, food))


def _weights(meal: ReviewedMeal, side: Side, food: str | None, is_stated: bool) -> dict[str, float]:
    def weighed(of: Side) -> tuple[float, float]:
        """Grams, and half their interval."""
        own = [
            (p.size * (p.density or 0), p.weight_error) for p in of.parts or () if p.food == food
        ]
        return sum(g for g, _ in own), sum(g * math.sinh(error) for g, error in own)

    if not any(one.density for own in meal.sides for one in own.parts or ()):
        return {}
    (_, first), (grams, last) = weighed(meal.sides[0]), weighed(side)
    shared = 1 if is_stated else _SHARED_WEIGHT_ERROR
    return {
        "weight_g": grams,
        "weight_low_g": max(grams - last, 0),
        "weight_high_g": grams + last,
        "eaten_error_g": intervals.error_of_difference(first, last, shared),
    }


def _dish_rows(side: Side, meal: ReviewedMeal) -> list[Line]:
    """Without their portions, which are read only as they were measured."""
    rows = {one["dish"]: one for one in side.line["dish_results"] or ()}
    sizes = {dish: 0.0 for dish, row in rows.items() if not row["error"]}
    for part in side.parts or ():
        sizes[part.dish] = sizes.get(part.dish, 0) + part.size
    column = "volume_ml" if meal.has_scale else "nominal_ml"
    for dish, size in sizes.items():
        known = {name: rows.get(dish, {}).get(name) for name in ("kind", "tableware")}
        rows[dish] = known | {"dish": dish, column: size}
    return [one | {"portions": []} for one in rows.values()]
