"""From weighed plates to a fit, and to how well it does on plates that it has not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats, Indices, Mask
from perbite_core.intake.calibration.design import Meal, Portions, directions
from perbite_core.intake.calibration.file import Fit, Fold
from perbite_core.intake.calibration.predicting import PHOTO_DIGITS, are_familiar
from perbite_core.intake.calibration.regression import coefficients, log_errors

_FOLDS, _MANY_PLATES = 10, 400
"""With so many plates, half as many folds tell the same."""
_CURVE_PLATES = 10, 30, 100, 300
_LOOKS_IN_A_FOLD, _MOST_NAMES = 60, 200
_SHARED_ERROR, _PRIOR_PAIRS = 0.5, 5
"""What is assumed of the correlation within a meal, and how many pairs that counts for."""


@dataclass(frozen=True)
class Weighed:
    """Each array has an entry for each plate of the meals, in order."""

    meals: Sequence[Meal]
    truths: Floats
    """NaN for a plate that was not weighed."""
    groups: Indices
    """Plates of one group are left out together."""
    photos: Sequence[str]

    def ends(self) -> tuple[Indices, Indices]:
        """The first plate and the last of each meal that has several."""
        counts = np.array([len(one.plates) for one in self.meals])
        lasts = np.cumsum(counts) - 1
        return (lasts - counts + 1)[counts > 1], lasts[counts > 1]


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    uncalibrated: Floats
    held_out: Floats
    """Each plate's estimate from the fit that left it out."""
    curve: dict[int, Floats]
    """The same, from fits to only so many plates."""


def fit_plates(weighed: Weighed, in_grams: bool) -> Fitted:
    portions, truths = Portions.of(weighed.meals, in_grams), weighed.truths
    is_weighed, fold_of = np.isfinite(truths), _folds(weighed.groups)
    seen, fold_of_row = is_weighed[portions.plate], fold_of[portions.plate]
    names = _commonest([name for name, known in zip(portions.names, seen, strict=True) if known])
    measures = np.ma.masked_invalid(portions.measures[seen])
    centre = np.ma.filled(measures.mean(axis=0), 0).round(5)
    numbers = range(fold_of.max() + 1)
    looks = [_spread_of(portions.looks[seen & (fold_of_row == n)]) for n in numbers]
    whole = portions.design(centre, names, np.ones(len(seen), bool))

    def fitted_on(plates: Mask) -> Floats:
        rows = (plates & is_weighed)[portions.plate]
        found = coefficients(whole[rows], portions.uncalibrated[rows], portions.plate[rows], truths)
        return found.round(5)

    def estimates(by_fold: Sequence[Floats], known: Sequence[Floats]) -> Floats:
        is_familiar = np.empty(len(seen), bool)
        for n in numbers:
            is_familiar[fold_of_row == n] = are_familiar(portions.looks[fold_of_row == n], known[n])
        design = portions.design(centre, names, is_familiar)
        logs = np.sum(design * np.array(by_fold)[fold_of_row], axis=1)
        return totals(portions.uncalibrated * np.exp(logs))

    def totals(amounts: Floats) -> Floats:
        return np.asarray(np.bincount(portions.plate, amounts, len(truths)), float)

    def from_only(count: int) -> Floats:
        rng = np.random.default_rng(count)
        chosen = [_some(rng, weighed.groups, is_weighed & (fold_of != n), count) for n in numbers]
        known = [portions.looks[one[portions.plate]] for one in chosen]
        return estimates([fitted_on(one) for one in chosen], known)

    by_fold = [fitted_on(fold_of != n) for n in numbers]
    held_out = estimates(
        by_fold, [directions(b"".join(looks[:n] + looks[n + 1 :])) for n in numbers]
    )
    photos = np.array([one[:PHOTO_DIGITS] for one in weighed.photos])
    errors = log_errors(held_out, truths)
    fit = Fit(
        plates=int(is_weighed.sum()),
        error=_half_interval(errors[is_weighed & (held_out > 0)]),
        shared_error=_shared_error(*(errors[end] for end in weighed.ends())),
        names=names,
        centre=centre.tolist(),
        coefficients=fitted_on(is_weighed).tolist(),
        folds=[
            Fold(
                photos=frozenset(photos[is_weighed & (fold_of == n)].tolist()),
                looks=looks[n],
                coefficients=by_fold[n].tolist(),
            )
            for n in numbers
        ],
    )
    curve = {count: from_only(count) for count in _CURVE_PLATES if count < 0.7 * fit.plates}
    return Fitted(fit, totals(portions.uncalibrated), held_out, curve)


def _folds(groups: Indices) -> Indices:
    """Each group goes to the emptiest fold, the largest first."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    count = min(_FOLDS // (1 + (len(groups) > _MANY_PLATES)), len(sizes))
    filled, fold_of = np.zeros(count), np.zeros(len(sizes), int)
    for group in np.argsort(-sizes, kind="stable"):
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[groups]


def _some(rng: np.random.Generator, groups: Indices, allowed: Mask, count: int) -> Mask:
    """Group after group, as a study would weigh them."""
    order = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
    return np.isin(np.arange(len(groups)), order[allowed[order]][:count])


def _commonest(names: list[str | None]) -> list[str]:
    named, counts = np.unique([one for one in names if one], return_counts=True)
    return sorted(named[np.argsort(-counts, kind="stable")[:_MOST_NAMES]].tolist())


def _spread_of(looks: Floats) -> bytes:
    """By farthest-point sampling."""
    looks, chosen = looks[looks.any(axis=1)], []
    nearest = np.full(len(looks), -1.0)
    for _ in range(min(_LOOKS_IN_A_FOLD, len(looks))):
        chosen.append(look := looks[nearest.argmin()])
        nearest = np.maximum(nearest, looks @ look)
    return b"".join(np.rint(127 * one / abs(one).max()).astype(np.int8) for one in chosen)


def _half_interval(errors: Floats) -> float:
    """The conformal 90% quantile. Too few plates have none, so their worst is raised."""
    ordered, rank = np.sort(abs(errors)), math.ceil(0.9 * (len(errors) + 1))
    return round(float(ordered[min(rank, len(ordered)) - 1] * max(9 / len(errors), 1)), 4)


def _shared_error(first: Floats, last: Floats) -> float:
    """From median sizes of sums and differences, which a mistyped weight does not move."""
    is_pair = np.isfinite(first + last)
    if not (count := int(is_pair.sum())):
        return _SHARED_ERROR
    alike, unlike = (float(np.median(one[is_pair] ** 2)) for one in (first + last, first - last))
    found = (alike - unlike) / (alike + unlike + 1e-12)
    return round((count * found + _PRIOR_PAIRS * _SHARED_ERROR) / (count + _PRIOR_PAIRS), 3)
