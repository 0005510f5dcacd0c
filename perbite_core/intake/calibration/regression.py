"""Bayesian regression of each portion's log correction, from whole plates' totals alone.

Gauss-Newton steps, with Student's t for the residuals so that a mistyped weight has little say,
and MacKay's updates for the noise and for how much a food's look matters.
"""

from typing import SupportsFloat

import numpy as np

from perbite_core.arrays import Floats, Indices
from perbite_core.intake.calibration.design import LOOK

FLOOR = 10.0
"""In g or ml. It is added to both sides of a ratio, so that crumbs do not rule the fit."""
_SPREADS = 0.15, 0.5, 0.1, 0.5, 0.05
"""The prior's standard deviation for the columns before LOOK, whose mean is no correction."""
_LOOK_SPREAD, _NAME_SPREAD, _NOISE = 0.7, 0.2, 0.17
_PRIOR_PLATES = 4
"""How many plates those guesses of the look's spread and of the noise count for."""
_DEGREES_OF_FREEDOM, _STEPS = 4, 6


def log_errors(estimates: Floats, truths: Floats) -> Floats:
    return np.asarray(np.log((truths + FLOOR) / (estimates + FLOOR)))


def coefficients(design: Floats, uncalibrated: Floats, plate: Indices, truths: Floats) -> Floats:
    """`plate` is each row's place in `truths`, in rising order."""
    used, starts, plate = np.unique(plate, return_index=True, return_inverse=True)
    truths, spreads = truths[used], np.full(design.shape[1], _NAME_SPREAD)
    spreads[: LOOK.start], spreads[LOOK] = _SPREADS, _LOOK_SPREAD
    found, noise = np.zeros(design.shape[1]), _NOISE
    for step in range(_STEPS):
        amounts = uncalibrated * np.exp(design @ found)
        totals = np.bincount(plate, amounts)
        errors = log_errors(totals, truths)
        slopes = np.add.reduceat(design * (amounts / (totals + FLOOR)[plate])[:, None], starts)
        # At first all plates may be off together, which makes none of them an outlier.
        odd = (errors if step else (errors - np.median(errors)) / 2) / noise
        trust = (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + odd**2)
        scale = np.sqrt(trust) / noise
        targets = errors + slopes @ found
        whitened, determined = _posterior(slopes * spreads * scale[:, None], targets * scale)
        found = whitened * spreads
        misfit = trust @ (targets - slopes @ found) ** 2
        noise = _pooled(misfit, len(used) - determined.sum(), _NOISE)
        spreads[LOOK] = _pooled(found[LOOK] @ found[LOOK], determined[LOOK].sum(), _LOOK_SPREAD)
    return found


def _pooled(squares: float, count: SupportsFloat, guess: float) -> float:
    return float(((squares + _PRIOR_PLATES * guess**2) / (float(count) + _PRIOR_PLATES)) ** 0.5)


def _posterior(rows: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """For a unit prior and unit noise: the mean, and how far the data determine each column."""
    count, width = rows.shape
    if count < width:
        gain = np.linalg.solve(rows @ rows.T + np.eye(count), rows)
        return targets @ gain, np.sum(rows * gain, axis=0)
    covariance = np.linalg.inv(rows.T @ rows + np.eye(width))
    return covariance @ (targets @ rows), 1 - covariance.diagonal()
