"""What the states of one item say about each other, and how sure each figure then is."""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise, zip_longest

from scipy.optimize import isotonic_regression

from perbite_core import intervals
from perbite_core.geometry.trajectory import monotone_trajectory
from perbite_core.models import pair_head
from perbite_core.models.calibration import Calibration, fitted_calibration
from perbite_core.results import StateResult


def pair(
    results: list[StateResult],
    seen_refills: Collection[str] = (),
    calibration: Calibration | None = None,
) -> list[StateResult]:
    """`seen_refills` names the states that a video showed to hold more than the one before."""
    calibration = calibration or fitted_calibration()
    helpings: list[list[StateResult]] = []
    for result in (result for result in results if not result.error):
        if helpings and not (
            result.state in seen_refills or _grew(helpings[-1], result, calibration)
        ):
            helpings[-1].append(result)
        else:
            helpings.append([_as_refill(result) if helpings else result])
    if len(results) == len(helpings) == 2 and not seen_refills:
        helpings[1] = [replace(one, flags=(*one.flags, "maybe_swapped")) for one in helpings[1]]
    measured = [one for helping in helpings for one in _falling(_compared(helping, calibration))]
    by_state = {result.state: result for result in measured}
    return intervals.with_intervals([by_state.get(one.state, one) for one in results], calibration)


def _grew(helping: list[StateResult], result: StateResult, calibration: Calibration) -> bool:
    """On its own, once compared with the state before, or through several small rises."""
    last = helping[-1]
    level_ml = isotonic_regression([one.volume_ml for one in helping], increasing=False).x[-1]
    pairs = [(replace(last, volume_ml=level_ml), result), _compared([last, result], calibration)]
    return any(intervals.grew(before, after, calibration) for before, after in pairs)


def _compared(helping: list[StateResult], calibration: Calibration) -> list[StateResult]:
    """Each state, corrected by what its neighbours say of it."""
    pulls: list[list[float]] = [[] for _ in helping]
    for index, (before, after) in enumerate(pairwise(helping)):
        both = _levelling(before, after, calibration)
        if before.traits and after.traits:
            learned = pair_head.corrections(before.traits, after.traits)
            kept = calibration.levelling_kept
            both = [one + kept * other for one, other in zip_longest(learned, both, fillvalue=0)]
        for position, pull in enumerate(both, start=index):
            pulls[position].append(pull)
    return [
        replace(one, volume_ml=(one.volume_ml or 0) * math.exp(sum(own) / len(own))) if own else one
        for one, own in zip(helping, pulls, strict=True)
    ]


def _levelling(before: StateResult, after: StateResult, calibration: Calibration) -> list[float]:
    """Bites seldom change a food's height, so a small difference in it is mostly error.

    That error is the largest part of a volume's, and is shared out by how unsure each state is.
    A large difference is real: a heap was flattened, or a piece fell over.
    """
    heights = [one.evidence.get("height_mm") for one in (before, after)]
    if not (heights[0] and heights[1] and before.log_spread and after.log_spread):
        return []
    rise = math.log(float(heights[1]) / float(heights[0]))
    pull = calibration.height_pull * rise / (1 + (rise / calibration.height_reach) ** 2)
    share = before.log_spread**2 / (before.log_spread**2 + after.log_spread**2)
    return [pull * share, -pull * (1 - share)]


def _falling(helping: list[StateResult]) -> list[StateResult]:
    """Eq. 10, for sequences. A bare plate has no mesh to resize, so it stays out of the fit."""
    served = [one for one in helping if one.volume_ml]
    if len(helping) < 3 or not served:
        return helping
    fit = monotone_trajectory([one.volume_ml or 0 for one in served])
    fitted = {one.state: replace(one, volume_ml=ml) for one, ml in zip(served, fit, strict=True)}
    return [fitted.get(one.state, one) for one in helping]


def _as_refill(result: StateResult) -> StateResult:
    return replace(result, flags=(*result.flags, "refill"))
