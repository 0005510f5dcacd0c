"""Fitting a calibration to a run, and the account of how well it does."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.errors import InputRefused
from perbite_core.evaluation.weighed_plates import WeighedPlates, read_plates
from perbite_core.inputs.tables import listed
from perbite_core.intake.calibration.file import Fit, StudyCalibration
from perbite_core.intake.calibration.fitting import Fitted, fit_plates
from perbite_core.intake.calibration.regression import log_errors
from perbite_core.store.folder import RunFolder
from perbite_core.store.queries import Table
from perbite_core.store.totals import grouping

LEAST_GROUPS, MOST_PLATES = 5, 50_000
_TRUTHS = {"g": "true_weight_g", "ml": "true_volume_ml"}
_ODD_FACTOR, _ODD_ERRORS = 2.2, 2.5
"""A truth looks mistyped if it is off by more than both: a factor, and so many half intervals."""


@dataclass(frozen=True)
class Account:
    """Of one fit. Every estimate in it is from a fit that left its plate out."""

    unit: str
    errors: Table
    curve: Table
    odd: Table
    interval_percent: float


@dataclass(frozen=True)
class Calibrated:
    calibration: StudyCalibration
    accounts: list[Account]
    notes: list[str]


def calibrate(run: str | PathLike[str], group: str | None = None) -> Calibrated:
    """Plates with one value of the label `group` are left out together."""
    folder = RunFolder(Path(run))
    record = folder.record()
    if "networks" not in record:
        raise InputRefused(
            f"{run} was measured by an earlier PerBite. Repeat its `perbite run` command first."
        )
    if group:
        group, *others = grouping(group, {name: name for name in record["label_names"]})
        if others:
            raise InputRefused("Give one label to group by.")
    fits: dict[str, Fit] = {}
    accounts, notes = [], []
    for unit, truth in _TRUTHS.items():
        plates = read_plates(folder, truth, group)
        for reason, items in plates.left_out.items():
            notes += listed(f"A {truth} is not used, as {reason}", items)
        if refusal := _refusal(plates, truth, group):
            notes += [refusal] * bool(plates.states)
            continue
        fitted = fit_plates(plates.weighed, in_grams=unit == "g")
        fits[unit] = fitted.fit
        accounts.append(_account(unit, plates, fitted))
    if not fits:
        lacking = (
            f"{run} has no measured state with a true_weight_g or a true_volume_ml. Add that "
            "column to the manifest, and run the same command again."
        )
        raise InputRefused("\n".join(notes) or lacking)
    calibration = StudyCalibration(
        networks=record["networks"], group=group, grams=fits.get("g"), volumes=fits.get("ml")
    )
    return Calibrated(calibration, accounts, notes)


def _refusal(plates: WeighedPlates, truth: str, group: str | None) -> str | None:
    weighed = plates.weighed
    held = [bool(plate.portions) for meal in weighed.meals for plate in meal.plates]
    count = len(set(weighed.groups[np.isfinite(weighed.truths) & np.array(held, bool)]))
    if len(weighed.truths) > MOST_PLATES:
        return f"Over {MOST_PLATES:,} states have a {truth}. Calibrate on a run with fewer."
    if count < LEAST_GROUPS:
        what = f"values of {group}" if group else "items"
        return f"Only {count} {what} have food and a {truth}. A fit needs {LEAST_GROUPS}."
    return None


def _account(unit: str, plates: WeighedPlates, fitted: Fitted) -> Account:
    truths, meals = plates.weighed.truths, plates.weighed.meals
    is_left = np.array([plate.is_leftover for meal in meals for plate in meal.plates])
    firsts, lasts = plates.weighed.ends()
    compared = np.array([truths, fitted.uncalibrated, fitted.held_out])
    eaten = compared[:, firsts] - compared[:, lasts]
    eaten[1:] = eaten[1:].clip(min=0)
    scopes = {"served": compared[:, ~is_left], "left": compared[:, is_left], "eaten": eaten}
    rows = [
        (scope, int(np.isfinite(own[0]).sum()), *_errors(own[1], own[0]), *_errors(own[2], own[0]))
        for scope, own in scopes.items()
        if np.isfinite(own[0]).any()
    ]
    columns = [f"{name}_{when}" for when in ("before", "after") for name in ("mae", "percent")]
    by_count = {0: fitted.uncalibrated} | fitted.curve | {fitted.fit.plates: fitted.held_out}
    curve = [(count, *_errors(found, truths)) for count, found in by_count.items()]
    return Account(
        unit,
        Table(["scope", "n", *columns], rows),
        Table(["plates", "mae", "percent"], curve),
        _odd(plates, fitted),
        100 * float(np.expm1(fitted.fit.error)),
    )


def _errors(estimates: Floats, truths: Floats) -> tuple[float, float | None]:
    """The mean absolute error, and that in percent of the mean truth."""
    error, mean = float(np.nanmean(abs(estimates - truths))), float(np.nanmean(truths))
    return error, 100 * error / mean if mean > 0 else None


def _odd(plates: WeighedPlates, fitted: Fitted) -> Table:
    truths = plates.weighed.truths
    errors = abs(log_errors(fitted.held_out, truths))
    # From the median, since the mistyped ones may be over a tenth of few plates.
    least = max(np.log(_ODD_FACTOR), _ODD_ERRORS * 2.5 * float(np.nanmedian(errors)))
    rows = [
        (state["item"], state["state"], state["truth"], found, _likely_cause(state["truth"], found))
        for state, found, error in zip(plates.states, fitted.held_out.tolist(), errors, strict=True)
        if error > least
    ]
    return Table(["item", "state", "given", "estimated", "perhaps"], rows)


def _likely_cause(truth: float, estimate: float) -> str:
    ratio = truth / max(estimate, 1e-6)
    causes = {
        "in thousands": 0 < ratio < 0.003,
        "a digit too few": 0.06 < ratio < 0.16,
        "a digit too many": 6 < ratio < 16,
        "with its dish": ratio > 1 and 150 < truth - estimate < 1200,
    }
    return next((cause for cause, fits in causes.items() if fits), "of another plate")
