"""A measured state as the rows that users see."""

from dataclasses import dataclass, field, replace
from typing import Any

from perbite_core.errors import Fault
from perbite_core.reconstruction.cameras import cameras_of
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import (
    Dish,
    DishFood,
    Estimate,
    FoodEstimate,
    MeasuredState,
    MeshScore,
    StateEstimate,
)
from perbite_core.records.observation import Observation
from perbite_core.records.results import (
    DishResult,
    Evidence,
    FoodResult,
    PortionResult,
    StateResult,
)
from perbite_core.records.setup import NO_SCALE

_UNKNOWN = None, None
_GONE = "It is not in this state's photos, so what is left of its food is unknown."


@dataclass(frozen=True)
class Artefacts:
    """What is made from a measurement, and changes none of its volumes."""

    overlay: Blob | None = None
    mesh: Blob | None = None
    """Of all the portions, at their final volumes."""
    portions: dict[DishFood, Blob] = field(default_factory=dict)
    score: MeshScore | None = None
    features: Blob | None = None
    incomplete: bool = False
    """Whether a fault kept one of them from being made."""


def state_row(state: MeasuredState, estimate: StateEstimate | None, made: Artefacts) -> StateResult:
    """`estimate` is None if the state failed, or has not yet been compared with the others."""
    score = made.score or MeshScore()
    columns = _of_view(state.observation)
    columns |= {
        "retryable": made.incomplete or isinstance(state.error, Fault),
        "overlay": made.overlay,
        "features": made.features,
        "cameras": cameras_of(state) if estimate else None,
        "fitted_on": state.fitted_on,
        "reference_mesh": score.reference,
        "chamfer_mm": score.chamfer_mm,
        "chamfer_to_reference_mm": score.to_reference_mm,
        "chamfer_from_reference_mm": score.from_reference_mm,
        "flags": score.flags,
        "evidence": score.evidence,
    }
    if state.error:
        error = str(state.error)
        found = (
            DishResult(one.ware.id, one.ware.kind, error=one.error or error, mask=one.mask)
            for one in state.dishes
        )
        dishes = tuple(found) or (DishResult(error=error),)
        return StateResult(state.name, error, dish_results=dishes, **columns)

    rows = [_dish_row(one, estimate, made) for one in state.dishes]
    rows += [DishResult(dish, error=_GONE) for dish in (estimate.gone if estimate else ())]
    foods, total = state.measured.values(), estimate and estimate.total
    raw_ml = sum(food.volume_ml for food in foods)
    of_dishes = (flag for one in state.dishes for flag in one.flags)
    flags = (*of_dishes, *state.flags, *(total.flags if total else ()), *score.flags)
    if estimate:
        by_food = tuple(_food_row(one, state.has_scale) for one in estimate.foods)
        flags += tuple(flag for one in by_food for flag in one.flags)
        inedible_ml = sum(food.inedible_ml for food in foods)
        columns["inedible_ml" if state.has_scale else "nominal_inedible_ml"] = inedible_ml
        columns["food_results"] = by_food or (FoodResult(),)
    columns |= _of_main_dish(state, rows[state.dishes.index(state.main)])
    columns |= {
        "volume_ml" if state.has_scale else "nominal_ml": total.volume_ml if total else raw_ml,
        "raw_volume_ml" if state.has_scale else "raw_nominal_ml": raw_ml,
        "flags": tuple(dict.fromkeys(flags)),
        "evidence": columns["evidence"] | score.evidence,
        "cleanup": tuple(step for food in foods for step in food.cleanup),
    }
    if state.has_scale and (made.mesh or len(foods) == 1 or not raw_ml):
        columns["mesh"] = made.mesh or next(iter(foods)).mesh
    if total:
        columns |= interval_columns(total, state.has_scale)
    if total and total.consumed_ml and state.has_scale:
        columns["consumed_low_ml"], columns["consumed_high_ml"] = total.consumed_ml
    return StateResult(
        state.name, dish_results=tuple(sorted(rows, key=lambda r: r.dish)), **columns
    )


def interval_columns(estimate: Estimate, has_scale: bool) -> dict[str, Any]:
    intervals = {"eaten_share_{}": estimate.eaten_share}
    if has_scale:
        intervals |= {"volume_{}_ml": estimate.interval_ml, "eaten_{}_ml": estimate.eaten_ml}
    return {
        name.format(end): bound
        for name, interval in intervals.items()
        for end, bound in zip(("low", "high"), interval or _UNKNOWN, strict=True)
    }


def _food_row(food: FoodEstimate, has_scale: bool) -> FoodResult:
    row = FoodResult(food.food, missing=food.missing, flags=food.flags)
    if not food.amount:
        return row
    names = ("volume_ml", "inedible_ml") if has_scale else ("nominal_ml", "nominal_inedible_ml")
    amounts: dict[str, Any] = {names[0]: food.amount.volume_ml, names[1]: food.inedible_ml}
    if weight := food.weight:
        amounts |= {"weight_g": weight.grams, "eaten_error_g": weight.eaten_error_g}
        amounts["weight_low_g"], amounts["weight_high_g"] = weight.interval_g
    return replace(row, **amounts, **interval_columns(food.amount, has_scale))


def _portion_rows(dish: Dish, estimate: StateEstimate, made: Artefacts) -> list[PortionResult]:
    masks, rows = {one.food: one.mask for one in dish.portions}, []
    for key, amount in estimate.amounts.items():
        if key[0] == dish.ware.id:
            food, mask = key[1], masks.get(key[1], None if masks else dish.food_mask)
            sized = amount.volume_ml, *estimate.intervals_ml[key], mask, made.portions.get(key)
            unsized = PortionResult(food, mask=mask, nominal_ml=amount.volume_ml)
            rows.append(
                unsized if dish.ware.scale_source == NO_SCALE else PortionResult(food, *sized)
            )
    return rows


def _dish_row(dish: Dish, estimate: StateEstimate | None, made: Artefacts) -> DishResult:
    ware, has_scale = dish.ware, dish.ware.scale_source != NO_SCALE
    food = estimate.dishes.get(ware.id) if estimate else dish.food
    amount_ml = food.volume_ml if food else None
    volume_ml = amount_ml if has_scale else None
    portions = _portion_rows(dish, estimate, made) if estimate else []
    own_source = dish.food.scale_source if dish.food and ware.scale_source == "plate_rim" else None
    row = DishResult(
        *(ware.id, ware.kind, volume_ml, dish.flags, dish.error, dish.mask),
        portions=tuple(portions or [PortionResult(volume_ml=volume_ml, mask=dish.food_mask)]),
        tableware=ware.tableware,
        scale_source=own_source or ware.scale_source,
        nominal_ml=None if has_scale else amount_ml,
    )
    if not (dish.vessel and has_scale) or ware.kind == "none":
        return row
    sizes = {name: getattr(dish.vessel, name) for name in ("length_mm", "width_mm", "depth_mm")}
    return replace(row, **sizes, depth_source=ware.depth_source)


def _of_main_dish(state: MeasuredState, row: DishResult) -> dict[str, Any]:
    dish, raw = state.main, state.main.food
    assert raw
    camera = raw.camera or dish.camera
    measures = ({"height_mm": raw.height_mm} if raw.height_mm else {}) | raw.evidence
    columns: dict[str, Any] = {
        "scale_source": row.scale_source,
        "plate_depth_source": row.depth_source,
        "plate_diameter_mm": row.length_mm,
        "plate_depth_mm": row.depth_mm,
        "elevation_deg": camera and camera.elevation_deg,
        "evidence": _evidence(state) | (measures if state.has_scale else {}),
        "scale_picture": raw.scale_picture,
    }
    if raw.camera and raw.focal_source:
        columns |= {
            "focal_35mm": raw.camera.intrinsics.focal_35mm,
            "focal_source": raw.focal_source,
        }
    return columns


def _of_view(seen: Observation | None) -> dict[str, Any]:
    if not (seen and seen.photo):
        return {}
    found = seen.contents
    food, plate = (found.as_taken or (found.food_mask, found.plate_mask)) if found else _UNKNOWN
    return {
        "photo": seen.photo.as_taken or seen.photo.picture,
        "frame_time_s": seen.view.time_s,
        "focal_35mm": seen.focal[0],
        "focal_source": seen.focal[1],
        "food_mask": food,
        "plate_mask": plate,
    }


def _evidence(state: MeasuredState) -> Evidence:
    seen = state.observation
    if not (seen and seen.photo):
        return {}
    evidence: Evidence = {"photo_width_px": seen.photo.width, "photo_height_px": seen.photo.height}
    if seen.photo.turns:
        evidence["turned_deg"] = 90 * seen.photo.turns
    if seen.view.food_mask or seen.view.plate_mask:
        evidence["users_mask"] = True
    if state.main.ware.id in state.ids and state.main.ware.kind != "none":
        rim = seen.dishes[state.ids.index(state.main.ware.id)].detection.rim
        evidence["rim_visible_share"] = rim.visible_share
    return evidence
