"""What the states of one food say about each other, and how sure each figure then is."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.optimize import isotonic_regression

from perbite_core.intake import intervals
from perbite_core.intake.trajectory import monotone_trajectory
from perbite_core.models.calibration import Calibration, fitted_calibration
from perbite_core.models.fast import pair_head
from perbite_core.records.meal import Estimate, Reconstruction


def compare_states(
    series: Sequence[Reconstruction | None],
    seen_refills: Collection[int] = (),
    calibration: Calibration | None = None,
) -> list[Estimate | None]:
    """None stands for a failed state. `seen_refills` are those at which a video saw food added."""
    calibration = calibration or fitted_calibration()
    final, refills = settle(series, seen_refills, calibration)
    flags = refill_flags(len(series), seen_refills)
    return [
        intervals.estimate(final, position, flags * (position in refills), calibration)
        if food
        else None
        for position, food in enumerate(series)
    ]


def refill_flags(states: int, seen_refills: Collection[int]) -> tuple[str, ...]:
    return ("refill", "maybe_swapped") if states == 2 and not seen_refills else ("refill",)


def settle(
    series: Sequence[Reconstruction | None], seen_refills: Collection[int], calibration: Calibration
) -> tuple[dict[int, Reconstruction], set[int]]:
    """Each measured state at its final volume, by position; and those that follow a refill."""
    servings: list[dict[int, Reconstruction]] = []
    for position, food in enumerate(series):
        if food is None:
            continue
        if (
            not servings
            or position in seen_refills
            or _grew([*servings[-1].values()], food, calibration)
        ):
            servings.append({})
        servings[-1][position] = food

    final: dict[int, Reconstruction] = {}
    for serving in servings:
        final |= zip(
            serving, _falling(_evened(_compared([*serving.values()], calibration))), strict=True
        )
    return final, {min(serving) for serving in servings[1:]}


def _grew(serving: list[Reconstruction], food: Reconstruction, calibration: Calibration) -> bool:
    """On its own, once compared with the state before, or through several small rises."""
    if food.untouched == 1:
        return False
    last = serving[-1]
    level_ml = isotonic_regression([one.volume_ml for one in serving], increasing=False).x[-1]
    pairs = [(replace(last, volume_ml=level_ml), food), _compared([last, food], calibration)]
    return any(intervals.grew(before, after, calibration) for before, after in pairs)


def _compared(serving: list[Reconstruction], calibration: Calibration) -> list[Reconstruction]:
    """Each state, corrected in the log by the mean of what its neighbours say of it."""
    corrections: list[list[float]] = [[] for _ in serving]
    for index, (before, after) in enumerate(pairwise(serving)):
        both = _height_shrinkage(before, after, calibration)
        if before.embedding and after.embedding:
            learned = pair_head.corrections(before.embedding, after.embedding)
            kept = calibration.shrinkage_kept
            both = [one + kept * other for one, other in zip(learned, both or (0, 0), strict=True)]
        for position, correction in enumerate(both, start=index):
            corrections[position].append(correction)
    return [
        replace(one, volume_ml=one.volume_ml * math.exp(sum(own) / len(own))) if own else one
        for one, own in zip(serving, corrections, strict=True)
    ]


def _height_shrinkage(
    before: Reconstruction, after: Reconstruction, calibration: Calibration
) -> list[float]:
    """Shrinks two heights towards each other, as bites seldom change a food's height.

    That error is the largest part of a volume's, and is shared out by each state's variance.
    A large difference is real: a heap was flattened, or a piece fell over.
    """
    if not (before.height_mm and after.height_mm and before.log_spread and after.log_spread):
        return []
    rise = math.log(after.height_mm / before.height_mm)
    pull = calibration.height_shrinkage * rise / (1 + (rise / calibration.shrinkage_cutoff) ** 2)
    share = before.log_spread**2 / (before.log_spread**2 + after.log_spread**2)
    return [pull * share, -pull * (1 - share)]


def _evened(serving: list[Reconstruction]) -> list[Reconstruction]:
    """States between which the food was untouched meet at their geometric mean, but for what
    was skimmed from its top."""
    runs: list[list[Reconstruction]] = []
    for food in serving:
        if not (runs and food.untouched and runs[-1][-1].volume_ml):
            runs.append([])
        runs[-1].append(food)

    def evened(run: list[Reconstruction]) -> list[Reconstruction]:
        logs = np.log([one.volume_ml for one in run])
        sureness, skimmed = np.array([(one.untouched, one.skimmed) for one in run]).T
        changes = (1 - sureness) * (logs - logs[0]) + sureness * np.log1p(-skimmed)
        volumes_ml = np.exp(changes - changes.mean() + logs.mean()).tolist()
        return [replace(one, volume_ml=ml) for one, ml in zip(run, volumes_ml, strict=True)]

    return [food for run in runs for food in (evened(run) if len(run) > 1 else run)]


def _falling(serving: list[Reconstruction]) -> list[Reconstruction]:
    """Eq. 10, for sequences. A bare plate has no mesh to resize, so it stays out of the fit."""
    if len(serving) < 3:
        return serving
    fitted_ml = iter(monotone_trajectory([one.volume_ml for one in serving if one.volume_ml]))
    return [replace(one, volume_ml=next(fitted_ml)) if one.volume_ml else one for one in serving]
