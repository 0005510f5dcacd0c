"""Knowing each dish again in an item's other photos, though it has moved, turned or gone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, geometric_mean

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from perbite_core.arrays import Floats
from perbite_core.records.predictions import Appearance
from perbite_core.scale.layout import Sight

_UNMATCHED = 9.0
"""What two sights may cost and still be one dish."""
_NEVER = 1e3
_SIZE_ERROR = 0.08
_SHOWS_FOOD = 0.01


@dataclass(eq=False)
class Track:
    """One dish through an item."""

    sights: dict[int, Sight] = field(default_factory=dict)
    """By photo, in order."""
    size: float = 1.0
    """In a unit of the item's own, and rough: it ignores how high the rim stands."""
    tray: Track | None = None

    @property
    def last(self) -> Sight:
        return next(reversed(self.sights.values()))

    @property
    def role(self) -> str:
        return self.last.detection.role

    @property
    def clear_sights(self) -> list[Sight]:
        return [s for s in self.sights.values() if not s.detection.edge_on] or [self.last]

    @property
    def looks(self) -> list[Appearance]:
        return [one.detection.appearance for one in self.clear_sights]

    def kind_probability(self, kind: str) -> float:
        return fmean(one.kinds.get(kind, 0) for one in self.looks)

    def outline_probabilities(self) -> dict[str, float]:
        names, sights = list(self.last.evidence), self.clear_sights
        # The photos of one dish err alike.
        logs = np.sum([list(one.evidence.values()) for one in sights], 0) / math.sqrt(len(sights))
        return dict(zip(names, softmax(logs).tolist(), strict=True))

    def mean(self, name: str) -> float:
        """Of a positive field of its footprints, or else of its looks."""
        footprints = [one.footprint for one in self.clear_sights]
        sources = footprints if hasattr(footprints[0], name) else self.looks
        return geometric_mean(max(getattr(one, name), 1e-3) for one in sources)


def track_dishes(photos: Sequence[Sequence[Sight]]) -> list[list[Track]]:
    """For each photo, the track of each of its dishes."""
    tracks: list[Track] = []
    placed: list[list[Track]] = []
    for index, sights in enumerate(photos):
        outer = [one for one in sights if one.detection.role != "compartment"]
        own, scale = _matched([one for one in tracks if one.tray is None], outer)
        for place, tray in enumerate(list(own)):
            wells = [one for one in sights if one.detection.tray == place]
            earlier = [one for one in tracks if one.tray is tray]
            own += _matched_wells(earlier, wells, tray, outer[place])
        for track, sight in zip(own, sights, strict=True):
            if not track.sights:
                tracks.append(track)
                track.size = sight.footprint.size * scale
            track.sights[index] = sight
        placed.append(own)
    return placed


def _matched(tracks: list[Track], sights: list[Sight]) -> tuple[list[Track], float]:
    """By the Hungarian method, at each scale between the photos that some pairing suggests."""
    if not tracks:
        return [Track() for _ in sights], 1.0
    looks = np.array([[_dissimilarity(track, sight) for track in tracks] for sight in sights])
    ratios = np.log([[track.size / sight.footprint.size for track in tracks] for sight in sights])
    rigid = np.array([[sight.detection.role != "loose"] for sight in sights])
    vessels = rigid & (looks < _NEVER)
    if vessels.sum() == 1:  # The one dish of each photo, however it has changed.
        looks[vessels] = 0

    def at(log_scale: float) -> tuple[float, dict[int, int], float]:
        sizes = np.log1p(((ratios - log_scale) / _SIZE_ERROR) ** 2) * 1.2
        return *_assigned(looks + rigid * sizes), log_scale

    trials = map(at, ratios[vessels].tolist() or [0.0])
    _, pairs, log_scale = min(trials, key=lambda trial: trial[0])
    own = [tracks[pairs[n]] if n in pairs else Track() for n in range(len(sights))]
    return own, math.exp(log_scale)


def _matched_wells(
    tracks: list[Track], sights: list[Sight], tray: Track, seen: Sight
) -> list[Track]:
    """By their places in the tray, which may have been turned round."""
    pairs: dict[int, int] = {}
    if tracks and sights:
        before = [_place(one.last, tray.sights[next(reversed(one.sights))]) for one in tracks]
        places, sizes = np.array(before).T
        now, now_sizes = np.array([_place(one, seen) for one in sights]).T[..., None]
        looks = np.array([[_food_distance(track, one) for track in tracks] for one in sights])
        looks = looks + abs(np.log(sizes / now_sizes)) / 0.1
        turns = (1, -1) if seen.footprint.aspect > 1.1 else (1, 1j, -1, -1j)
        trials = (_assigned(looks + abs(now * turn - places) / 0.05) for turn in turns)
        _, pairs = min(trials, key=lambda trial: trial[0])
    return [tracks[pairs[n]] if n in pairs else Track(tray=tray) for n in range(len(sights))]


def _place(well: Sight, tray: Sight) -> tuple[complex, float]:
    offset = complex(*(well.footprint.centre - tray.footprint.centre))
    size = tray.footprint.size
    return offset * np.exp(-1j * tray.footprint.yaw) / size, well.footprint.size / size


def _assigned(costs: Floats) -> tuple[float, dict[int, int]]:
    gains = np.minimum(costs - _UNMATCHED, 0)
    pairs = zip(*linear_sum_assignment(gains), strict=True)
    kept = {int(row): int(column) for row, column in pairs if gains[row, column] < 0}
    return float(sum(gains[pair] for pair in kept.items())), kept


def _dissimilarity(track: Track, sight: Sight) -> float:
    if track.role != sight.detection.role:
        return _NEVER
    looks, before = sight.detection.appearance, track.last.detection.appearance
    if track.role == "loose":
        return 2 * _food_distance(track, sight)
    same_kind = sum(share * before.kinds.get(kind, 0) for kind, share in looks.kinds.items())
    same_outline = softmax([*track.last.evidence.values()]) @ softmax([*sight.evidence.values()])
    # Food seldom grows.
    growth = max(sight.detection.food_share - track.last.detection.food_share, 0)
    return (
        -math.log((same_kind + 0.1) * (same_outline + 0.1))
        + 6 * _distance(looks.surface_embedding, before.surface_embedding)
        + _food_distance(track, sight)
        + 4 * growth
    )


def _food_distance(track: Track, sight: Sight) -> float:
    """A bare dish could have held anything."""
    both = track.last.detection, sight.detection
    if min(one.food_share for one in both) < _SHOWS_FOOD:
        return 1.5
    return 6 * _distance(*(one.appearance.food_embedding for one in both))


def _distance(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    return 1 - float(np.dot(first, second)) if first and second else 0.0
