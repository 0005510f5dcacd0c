"""Carrying a scale from dish to dish and from photo to photo, through the table that they share.

A dish's footprint gives the camera's height over its size. So one known size gives that height in
every photo of the dish, and each height gives the size of every other dish in its photo.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from perbite_core.scale.matching import Track

FOOT = 0.02
"""How far a dish's floor stands above the table, over its size."""


@dataclass(frozen=True)
class Link:
    """A dish in a photo."""

    track: Track
    photo: int
    height_per_size: float
    weight: float


def link(track: Track, photo: int, footprint_size: float, depth_per_size: float) -> Link:
    weight = (footprint_size * track.sights[photo].detection.rim.visible_share + 1e-3) ** 2
    return Link(track, photo, 1 / footprint_size + depth_per_size + FOOT, weight)


def propagate(
    links: list[Link], sizes: Mapping[Track, float], heights: Mapping[int, float]
) -> tuple[dict[Track, float], dict[int, float]]:
    """Every size and camera height that can be reached. Those that are given stand."""
    sizes, heights = dict(sizes), dict(heights)
    while True:
        of_photos: dict[int, list[tuple[float, float]]] = {}
        of_tracks: dict[Track, list[tuple[float, float]]] = {}
        for one in links:
            if one.track in sizes and one.photo not in heights:
                height = sizes[one.track] * one.height_per_size
                of_photos.setdefault(one.photo, []).append((height, one.weight))
        heights |= {photo: _mean(votes) for photo, votes in of_photos.items()}
        for one in links:
            if one.photo in heights and one.track not in sizes:
                size = heights[one.photo] / one.height_per_size
                of_tracks.setdefault(one.track, []).append((size, one.weight))
        sizes |= {track: _mean(votes) for track, votes in of_tracks.items()}
        if not (of_photos or of_tracks):
            return sizes, heights


def _mean(votes: list[tuple[float, float]]) -> float:
    values, weights = np.array(votes).T
    return math.exp(np.average(np.log(values), weights=weights))
