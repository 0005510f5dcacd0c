"""Volumes through a meal that only go down, except where the plate was refilled (Eq. 10)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression, minimize

from perbite_core.arrays import Floats

RISE_PENALTY = 1000.0
"""Gamma. It is high enough that the rises it leaves are far below the noise."""
REFILL_SIGMAS = 3.0


@dataclass(frozen=True)
class Trajectory:
    volumes_ml: tuple[float, ...]
    refills: tuple[int, ...]
    """The positions that hold more food than noise can explain, and so start a new descent."""


def monotone_trajectory(
    volumes_ml: Sequence[float], *, relative_noise: float = 0.1, noise_floor_ml: float = 3.0
) -> Trajectory:
    """The nearest falling sequence under a Huber loss. One that already falls is unchanged.

    The noise is one estimate's standard deviation, as a share of it and at the least.
    Leave failed states out.
    """
    measured_ml = np.array(volumes_ml, dtype=float)
    if not (np.isfinite(measured_ml).all() and np.all(measured_ml >= 0) and noise_floor_ml > 0):
        raise ValueError("Volumes must be finite and not negative, and the noise floor positive.")
    fitted_ml, refills, start = measured_ml.copy(), [], 0
    for position in range(1, len(measured_ml)):
        before_ml, now_ml = fitted_ml[position - 1], measured_ml[position]
        if now_ml <= before_ml:
            continue
        # The noise is that of two estimates of one unchanged volume.
        noise_ml = math.hypot(relative_noise * (before_ml + now_ml) / 2, noise_floor_ml)
        if now_ml - before_ml > REFILL_SIGMAS * math.sqrt(2) * noise_ml:
            refills.append(position)
            start = position
            continue
        helping_ml = measured_ml[start : position + 1]
        bend_ml = math.hypot(relative_noise * np.median(helping_ml), noise_floor_ml)
        fitted_ml[start : position + 1] = bend_ml * _descent(helping_ml / bend_ml)
    return Trajectory(tuple(fitted_ml.tolist()), tuple(refills))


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
