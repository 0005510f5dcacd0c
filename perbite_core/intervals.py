"""90% intervals. A volume's error is taken as log-normal, and partly shared within an item."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.models.calibration import Calibration
from perbite_core.results import StateResult

SPREADS_TO_90 = math.log(10)
"""Nine errors in ten are within this many times their mean size, by Laplace's distribution."""
_Z = NormalDist().inv_cdf(0.95)
_SETUP_ERROR = 0.12
"""Half an interval, in the log, for what calibration takes as known: mask, lens and plate depth."""
_ESTIMATED_SCALE_ERROR = 0.5
_SHARED_SETUP = 0.7
"""An item's states have one plate and one lens, and a mask each."""
_UNSEEN_ML = 2.0
"""What a plate that looks bare may still hold."""
_STEPS = [NormalDist().inv_cdf((n + 0.5) / 32) for n in range(32)]
_FIRST, _SECOND = (grid.ravel() for grid in np.meshgrid(_STEPS, _STEPS))


def with_intervals(results: list[StateResult], calibration: Calibration) -> list[StateResult]:
    bounded = []
    for position, result in enumerate(results):
        if result.volume_ml is not None:
            factor = math.exp(_Z * _sigma(result))
            high_ml = result.volume_ml * factor or _UNSEEN_ML
            result = replace(
                result, volume_low_ml=result.volume_ml / factor, volume_high_ml=high_ml
            )
            if position and not results[position - 1].error:
                before_ml, after_ml = _possible_ml(results[position - 1], result, calibration)
                low_ml, high_ml = _bounds(before_ml - after_ml)
                result = replace(result, consumed_low_ml=low_ml, consumed_high_ml=high_ml)
            if position and not results[0].error:
                served_ml, left_ml = _possible_ml(results[0], result, calibration)
                low_ml, high_ml = _bounds(served_ml - left_ml)
                low, high = _bounds(1 - left_ml / np.maximum(served_ml, 1e-9))
                result = replace(
                    result,
                    eaten_low_ml=low_ml,
                    eaten_high_ml=high_ml,
                    eaten_share_low=low,
                    eaten_share_high=high,
                )
        bounded.append(result)
    return bounded


def grew(before: StateResult, after: StateResult, calibration: Calibration) -> bool:
    """Whether even the top of the interval for what was eaten is below zero."""
    if (after.volume_ml or 0) <= (before.volume_ml or 0):
        return False
    before_ml, after_ml = _possible_ml(before, after, calibration)
    return _bounds(before_ml - after_ml)[1] == 0


def _sigma(result: StateResult) -> float:
    return math.hypot(*_sigmas(result))


def _sigmas(result: StateResult) -> tuple[float, float]:
    """Of the shape, and of the setup."""
    estimated = {"diameter_estimated", "scale_estimated"} & set(result.flags)
    setup = _ESTIMATED_SCALE_ERROR if estimated else _SETUP_ERROR
    return SPREADS_TO_90 * result.log_spread / _Z, setup / _Z


def _correlation(before: StateResult, after: StateResult, calibration: Calibration) -> float:
    (shape, setup), (later_shape, later_setup) = _sigmas(before), _sigmas(after)
    compared = before.traits and after.traits
    of_shape = calibration.shared_error_compared if compared else calibration.shared_error
    shared = of_shape * shape * later_shape + _SHARED_SETUP * setup * later_setup
    return shared / (_sigma(before) * _sigma(after))


def _possible_ml(
    before: StateResult, after: StateResult, calibration: Calibration
) -> tuple[Floats, Floats]:
    """An even sample of the two true volumes."""
    shared = _correlation(before, after, calibration)
    after_errors = shared * _FIRST + math.sqrt(1 - shared**2) * _SECOND
    return (
        (before.volume_ml or 0) * np.exp(_sigma(before) * _FIRST),
        (after.volume_ml or 0) * np.exp(_sigma(after) * after_errors),
    )


def _bounds(samples: Floats) -> tuple[float, float]:
    """Clipped at 0, as what was eaten is."""
    ordered, tail = np.sort(samples), len(samples) // 20
    return max(float(ordered[tail]), 0.0), max(float(ordered[-1 - tail]), 0.0)
