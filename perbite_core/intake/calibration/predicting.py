"""What a fit says of one meal."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats, Mask
from perbite_core.intake.calibration.design import Meal, Portions, directions
from perbite_core.intake.calibration.file import Fit
from perbite_core.intake.calibration.regression import FLOOR

PHOTO_DIGITS = 16
_LEAST_LIKENESS = 0.55
"""To the nearest weighed portion. Another day's plate from one kitchen is seldom less alike."""
_UNFAMILIAR_ERROR = 0.6
"""Half a 90% interval in the log, for a food that gets no correction."""


@dataclass(frozen=True)
class Prediction:
    """For one plate. The lists follow its portions."""

    amounts: list[float]
    is_familiar: list[bool]
    low: float
    high: float
    is_fitted_on: bool


def are_familiar(looks: Floats, known: Floats) -> Mask:
    """A mesh has no look to go by."""
    if not known.any():
        return np.ones(len(looks), bool)
    nearest = np.max(looks @ known.T, axis=1)
    return np.asarray((nearest > _LEAST_LIKENESS) | ~looks.any(axis=1))


class Predictor:
    def __init__(self, fit: Fit, in_grams: bool) -> None:
        self.fit, self._in_grams = fit, in_grams
        self._fold_of = {photo: n for n, one in enumerate(fit.folds) for photo in one.photos}
        looks = [directions(one.looks) for one in fit.folds]
        self._looks = np.vstack(looks)
        self._fold_of_look = np.repeat(range(len(looks)), list(map(len, looks)))

    def predict(self, meal: Meal, files: Sequence[Collection[str]]) -> list[Prediction]:
        """`files` are the hashes of each plate's. One that was weighed gets the fit without it."""
        portions = Portions.of([meal], self._in_grams)
        own = [self._fold(one) for one in files]
        of_meal = next((fold for fold in own if fold is not None), None)
        folds = [of_meal if fold is None else fold for fold in own]
        by_fold = {fold: self._amounts(portions, fold) for fold in set(folds)}
        found = []
        for position, fold in enumerate(folds):
            amounts, is_familiar = (one[portions.plate == position] for one in by_fold[fold])
            total = float(amounts.sum())
            unfamiliar = float(amounts @ (1 - is_familiar)) / (total or 1)
            factor = math.exp(math.hypot(self.fit.error, _UNFAMILIAR_ERROR * unfamiliar))
            low, high = ((total + FLOOR) * one - FLOOR for one in (1 / factor, factor))
            listed = amounts.tolist(), (is_familiar > 0).tolist()
            found.append(Prediction(*listed, max(low, 0), high, own[position] is not None))
        return found

    def _fold(self, files: Collection[str]) -> int | None:
        folds = (self._fold_of.get(one[:PHOTO_DIGITS]) for one in files)
        return next((one for one in folds if one is not None), None)

    def _amounts(self, portions: Portions, fold: int | None) -> tuple[Floats, Floats]:
        fit = self.fit
        is_familiar = are_familiar(portions.looks, self._looks[self._fold_of_look != fold])
        found = np.array((fit if fold is None else fit.folds[fold]).coefficients)
        logs = portions.design(np.array(fit.centre), fit.names, is_familiar) @ found
        return portions.uncalibrated * np.exp(logs.clip(-5, 5)), is_familiar.astype(float)
