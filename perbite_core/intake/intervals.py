"""90% intervals. A volume's error is taken as log-normal, and partly shared within an item."""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.models.calibration import Calibration
from perbite_core.records.meal import Estimate, Interval, Reconstruction
from perbite_core.records.results import MOST_INEDIBLE

SPREADS_TO_90 = math.log(10)
"""Nine errors in ten are within this many times their mean size, by Laplace's distribution."""
_Z = NormalDist().inv_cdf(0.95)
_SHARED_SETUP = 0.7
"""An item's states have one plate and one lens, and a mask each."""
_UNSEEN_ML = 2.0
"""What a plate that looks bare may still hold."""
_STEPS = [NormalDist().inv_cdf((n + 0.5) / 32) for n in range(32)]
_FIRST, _SECOND = (grid.ravel() for grid in np.meshgrid(_STEPS, _STEPS))


def estimate(
    states: Mapping[int, Reconstruction],
    position: int,
    flags: tuple[str, ...],
    calibration: Calibration,
) -> Estimate:
    """`states` holds those that were measured, by position and at their final volumes."""
    food, consumed_ml, eaten_ml, eaten_share = states[position], None, None, None
    if position - 1 in states:
        consumed_ml = _bounds(np.subtract(*_edible_ml(states[position - 1], food, calibration)))
    if position and 0 in states:
        served_ml, left_ml = _edible_ml(states[0], food, calibration)
        eaten_ml = _bounds(served_ml - left_ml)
        eaten_share = _bounds(1 - left_ml / np.maximum(served_ml, 1e-9))
    return Estimate(food.volume_ml, interval_ml(food), consumed_ml, eaten_ml, eaten_share, flags)


def interval_ml(food: Reconstruction) -> Interval:
    factor = math.exp(_Z * _sigma(food))
    return Interval(food.volume_ml / factor, food.volume_ml * factor or _UNSEEN_ML)


def widened(food: Reconstruction, factor: float) -> Reconstruction:
    return replace(
        food,
        log_spread=factor * food.log_spread,
        setup_error=factor * food.setup_error,
        shared_error=factor * food.shared_error,
    )


def error_of_difference(first: float, last: float, correlation: float) -> float:
    return math.sqrt(max(first**2 + last**2 - 2 * correlation * first * last, 0))


def grew(before: Reconstruction, after: Reconstruction, calibration: Calibration) -> bool:
    """Whether even the top of the interval for what was eaten is below zero."""
    if after.volume_ml <= before.volume_ml:
        return False
    before_ml, after_ml = _possible_ml(before, after, calibration)
    return _bounds(before_ml - after_ml)[1] == 0


def _sigma(food: Reconstruction) -> float:
    return math.hypot(*_sigmas(food))


def _sigmas(food: Reconstruction) -> tuple[float, float, float]:
    """Of the shape, of the setup, and of what all states share."""
    return SPREADS_TO_90 * food.log_spread / _Z, food.setup_error / _Z, food.shared_error / _Z


def _correlation(before: Reconstruction, after: Reconstruction, calibration: Calibration) -> float:
    compared = before.embedding and after.embedding
    of_shape = calibration.shared_error_compared if compared else calibration.shared_error
    shared = np.sum(
        np.prod([_sigmas(before), _sigmas(after), (of_shape, _SHARED_SETUP, 1)], axis=0)
    )
    return float(shared / (_sigma(before) * _sigma(after)))


def _possible_ml(
    before: Reconstruction, after: Reconstruction, calibration: Calibration
) -> tuple[Floats, Floats]:
    """A quantile grid over the two true volumes, which are bivariate log-normal."""
    shared = _correlation(before, after, calibration)
    after_errors = shared * _FIRST + math.sqrt(max(1 - shared**2, 0)) * _SECOND
    return (
        before.volume_ml * np.exp(_sigma(before) * _FIRST),
        after.volume_ml * np.exp(_sigma(after) * after_errors),
    )


def _edible_ml(
    before: Reconstruction, after: Reconstruction, calibration: Calibration
) -> tuple[Floats, Floats]:
    """Bones that have come to light were a part of the earlier volume."""
    before_ml, after_ml = _possible_ml(before, after, calibration)
    scraps_ml = max(after.inedible_ml - before.inedible_ml, 0)
    return before_ml - np.minimum(scraps_ml, MOST_INEDIBLE * before_ml), after_ml


def _bounds(samples: Floats) -> Interval:
    """Clipped at 0, as what was eaten is."""
    ordered, tail = np.sort(samples), len(samples) // 20
    return Interval(max(float(ordered[tail]), 0.0), max(float(ordered[-1 - tail]), 0.0))
