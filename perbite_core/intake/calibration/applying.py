"""A calibration's corrections, put into a measured meal."""

import math
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from perbite_core.errors import InputRefused
from perbite_core.intake import intervals
from perbite_core.intake.calibration.design import Meal, Plate
from perbite_core.intake.calibration.file import StudyCalibration, read_calibration
from perbite_core.intake.calibration.predicting import Prediction, Predictor
from perbite_core.records.blobs import Blob
from perbite_core.records.features import FEATURES
from perbite_core.records.flags import raised
from perbite_core.records.meal import (
    FoodEstimate,
    Interval,
    MeasuredState,
    Portion,
    StateEstimate,
    Weight,
)
from perbite_core.records.study import Food, Item, Study, holds_leftovers

Estimates = Sequence[StateEstimate | None]


class Calibrator:
    """For one study."""

    def __init__(self, calibration: StudyCalibration, file: Blob, foods: Sequence[Food]) -> None:
        self.grams, self.volumes = (
            Predictor(fit, in_grams) if fit else None
            for fit, in_grams in ((calibration.grams, True), (calibration.volumes, False))
        )
        self.record: dict[str, Any] = {
            "file": file.name,
            "sha256": file.sha256,
            "group": calibration.group,
            "weighed_plates": calibration.grams and calibration.grams.plates,
            "plates_of_known_volume": calibration.volumes and calibration.volumes.plates,
        }
        self._densities: dict[str | None, float] = {
            one.food: fact.value
            for one in foods
            for fact in one.facts
            if fact.name == "density_g_per_ml"
        }

    def reads(self, item: Item) -> object:
        """All that its corrections depend on, beside the measurement."""
        names = item.menu.names or [name for name, _ in item.menu.photos]
        densities = [self._densities.get(name) for name in names]
        return self.record["sha256"], item.menu.names, item.serving.density_g_per_ml, densities

    def meal(self, item: Item, features: Sequence[Blob | None]) -> Meal:
        plates = [
            Plate(FEATURES.validate_json(one.read()) if one else (), holds_leftovers(n, state.name))
            for n, (state, one) in enumerate(zip(item.states, features, strict=True))
        ]
        one_food = item.menu.names[0] if item.menu.is_one_food else None
        return Meal(plates, one_food, self._densities, item.serving.density_g_per_ml)


def calibrator_for(path: Path, study: Study, networks: str) -> Calibrator:
    calibration = read_calibration(path)
    if calibration.networks != networks:
        group = f" --group {shlex.quote(calibration.group)}" if calibration.group else ""
        raise InputRefused(
            f"{path} was fitted to what other networks measured: another profile or version. "
            "Run the weighed plates again without --calibration, and then refit it:\n"
            f"  perbite calibrate RUN --to {shlex.quote(str(path))}{group}"
        )
    return Calibrator(calibration, Blob.of_file(path), study.foods)


def with_volumes(
    predictor: Predictor,
    meal: Meal,
    files: Sequence[Collection[str]],
    states: Sequence[MeasuredState],
    estimates: Estimates,
) -> list[MeasuredState]:
    """The portions are rescaled, so the states must then be compared again."""

    def corrected(
        state: MeasuredState, estimate: StateEstimate | None, plate: Plate, found: Prediction
    ) -> MeasuredState:
        if not (estimate and plate.portions):
            return _marked(state, found)
        ratios = {
            (one.dish, one.food): ml / one.volume_ml
            for one, ml in zip(plate.portions, found.amounts, strict=True)
        }
        wanted = math.log(found.high / sum(found.amounts))
        widening = wanted / math.log(estimate.total.interval_ml.high / estimate.total.volume_ml)

        def rescaled(dish: int, one: Portion) -> Portion:
            amount = intervals.widened(one.amount, widening)
            volume_ml = amount.volume_ml * ratios[dish, one.food]
            return replace(one, amount=replace(amount, volume_ml=volume_ml))

        dishes = tuple(
            replace(dish, portions=tuple(rescaled(dish.ware.id, one) for one in dish.portions))
            for dish in state.dishes
        )
        return _marked(replace(state, dishes=dishes), found)

    predictions = predictor.predict(meal, files)
    return list(map(corrected, states, estimates, meal.plates, predictions, strict=True))


def with_weights(
    predictor: Predictor,
    meal: Meal,
    files: Sequence[Collection[str]],
    states: Sequence[MeasuredState],
    estimates: Estimates,
) -> tuple[list[MeasuredState], list[StateEstimate | None]]:
    """Only whole plates were weighed, so each food gets its share of the plate's interval."""
    predictions, shared = predictor.predict(meal, files), predictor.fit.shared_error
    served_error = (predictions[0].high - predictions[0].low) / 2

    def share(position: int, food: str | None) -> float:
        portions, amounts = meal.plates[position].portions, predictions[position].amounts
        own = (g for one, g in zip(portions, amounts, strict=True) if one.food == food)
        return sum(own) / (sum(amounts) or 1)

    def weighed(position: int, food: FoodEstimate) -> FoodEstimate:
        found, part = predictions[position], share(position, food.food)
        first, last = served_error * share(0, food.food), (found.high - found.low) / 2 * part
        eaten_error_g = intervals.error_of_difference(first, last, shared)
        bounds = Interval(found.low * part, found.high * part)
        weight = Weight(sum(found.amounts) * part, bounds, eaten_error_g)
        return replace(food, weight=weight) if food.amount else food

    final = [
        replace(estimate, foods=tuple(weighed(position, one) for one in estimate.foods))
        if estimate and states[position].has_scale
        else estimate
        for position, estimate in enumerate(estimates)
    ]
    return list(map(_marked, states, predictions, strict=True)), final


def _marked(state: MeasuredState, found: Prediction) -> MeasuredState:
    flags = *state.flags, *raised({"unfamiliar_food": not all(found.is_familiar)})
    return replace(state, flags=flags, fitted_on=state.fitted_on or found.is_fitted_on)
