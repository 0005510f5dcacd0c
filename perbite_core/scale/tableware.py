"""Which of a study's registered pieces each dish is."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from perbite_core.records.study import Piece
from perbite_core.scale.matching import Track
from perbite_core.vessels.vessel import kind_by_depth

_SIZE_ERROR = 0.06
_UNLISTED, _LISTED = 6.0, 16.0
"""What a dish may cost and still be a piece of the table, or one that the item names."""
_RIVAL = 1.2


def recognise(
    tracks: Sequence[Track],
    sizes: Sequence[float],
    pieces: Sequence[Piece],
    listed: bool,
    known_scale: float | None,
) -> dict[Track, Piece]:
    """By shape and by the dishes' `sizes` beside each other, which `known_scale` turns into mm.

    Empty if the pieces fit about as well at two different scales: a scale is never guessed.
    """
    if not (tracks and pieces):
        return {}
    looks = np.array([[_misfit(track, piece) for piece in pieces] for track in tracks])
    ratios = np.log(np.outer(1 / np.array(sizes), [piece.size_mm for piece in pieces]))
    limit = _LISTED if listed else _UNLISTED

    def at(log_scale: float) -> tuple[float, float, dict[Track, Piece]]:
        gains = np.minimum(looks + _size_misfit(ratios - log_scale) - limit, 0)
        each = linear_sum_assignment(gains) if listed else (range(len(tracks)), gains.argmin(1))
        pairs = [(row, column) for row, column in zip(*each, strict=True) if gains[row, column] < 0]
        found = {tracks[row]: pieces[column] for row, column in pairs}
        return sum(gains[pair] for pair in pairs), log_scale, found

    scales = [math.log(known_scale)] if known_scale else ratios[looks < limit].tolist()
    trials = sorted(map(at, scales), key=lambda trial: trial[0]) or [(0, 0, {})]
    cost, log_scale, found = trials[0]
    rivals = (one for one in trials if one[0] < cost + _RIVAL and one[2] != found)
    return {} if any(abs(one[1] - log_scale) > _SIZE_ERROR / 2 for one in rivals) else found


def kind_of(piece: Piece) -> str | None:
    by_depth = None if piece.depth_mm is None else kind_by_depth(piece.depth_mm / piece.width_mm)
    return piece.kind or by_depth


def _size_misfit(log_ratios: np.ndarray) -> np.ndarray:
    return np.asarray(2 * np.log1p((log_ratios / _SIZE_ERROR) ** 2 / 3))


def _misfit(track: Track, piece: Piece) -> float:
    """The negative log of a likelihood, in which no one cue is trusted outright."""
    kind, flat = kind_of(piece), ("plate", "compartments", "tray")
    kinds = {None: (*flat, "bowl", "cup"), "tray": flat[1:], "plate": flat}.get(kind, (str(kind),))
    # A tray that dishes stand on is a piece only if the table says so.
    if track.kind_probability("tray") > 0.5 and piece.kind != "tray":
        return 2 * _LISTED
    share = sum(map(track.kind_probability, kinds)) + track.kind_probability("covered") / 2
    cost = -math.log((share + 0.03) * (track.outline_probabilities()[piece.outline] + 0.005))
    if piece.outline == "cornered":
        cost += min(
            math.log(track.mean("aspect") * piece.width_mm / piece.length_mm) ** 2 / 0.02, 4
        )
    if piece.depth_mm and kind in ("bowl", "cup"):
        ratio = track.mean("depth_per_width") * piece.width_mm / piece.depth_mm
        cost += min(math.log(ratio) ** 2 / 0.25, 1)
    return cost
