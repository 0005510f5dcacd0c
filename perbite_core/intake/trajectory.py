"""Volumes through a meal that only go down (Eq. 10)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression, minimize

from perbite_core.arrays import Floats

RISE_PENALTY = 1000.0
"""Gamma. It is high enough that the rises it leaves are far below the noise."""


def monotone_trajectory(
    volumes_ml: Sequence[float], *, relative_noise: float = 0.1, noise_floor_ml: float = 3.0
) -> list[float]:
    """The nearest falling sequence under a Huber loss. One that already falls is unchanged.

    The noise is one estimate's standard deviation, as a share of it and at the least.
    Leave failed states out, and start again at a refill.
    """
    measured_ml = np.array(volumes_ml, dtype=float)
    if not (np.isfinite(measured_ml).all() and np.all(measured_ml >= 0) and noise_floor_ml > 0):
        raise ValueError("Volumes must be finite and not negative, and the noise floor positive.")
    if np.all(np.diff(measured_ml) <= 0):
        return list(volumes_ml)
    bend_ml = math.hypot(relative_noise * np.median(measured_ml), noise_floor_ml)
    return [float(one) for one in bend_ml * _descent(measured_ml / bend_ml)]


def _descent(measured: Floats) -> Floats:
    """Minimise Eq. 10, in the unit at which the Huber loss turns from square to linear."""

    def objective(volumes: Floats) -> tuple[float, Floats]:
        errors = volumes - measured
        pull = errors.clip(-1, 1)
        rises = np.diff(volumes).clip(0)
        value = np.sum(pull * (errors - pull / 2)) + RISE_PENALTY * np.sum(rises**2)
        return float(value), pull - 2 * RISE_PENALTY * np.diff(rises, prepend=0, append=0)

    # Where the loss is linear a range of answers ties. Starting in its middle favours neither end.
    start = isotonic_regression(measured, increasing=False).x
    options = {"ftol": 1e-12, "gtol": 1e-6}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    return np.asarray(np.minimum.accumulate(best).clip(measured.min(), measured.max()))
