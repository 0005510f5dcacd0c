"""A z-buffer for triangles, in NumPy."""

import numpy as np

from perbite_core.arrays import Floats

_BATCH_PIXELS = 1_000_000


def rasterise(corners: Floats, heights: Floats, side: int) -> tuple[Floats, Floats]:
    """Highest and lowest of (n, 3, 2) triangles with (n, 3) heights, indexed by x and then y."""
    first, second, third = np.moveaxis(corners, 1, 0)
    low = np.ceil(np.minimum(np.minimum(first, second), third)).clip(0, side).astype(int)
    high = np.floor(np.maximum(np.maximum(first, second), third)).clip(-1, side - 1).astype(int)
    spans = np.maximum(high - low + 1, 0)
    along, across = second - first, third - first
    twice_area = along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0]
    counts = spans[:, 0] * spans[:, 1] * (np.abs(twice_area) > 1e-12)

    top, bottom = np.full((2, side * side), np.nan)
    batch_ends = np.flatnonzero(np.diff(np.cumsum(counts) // _BATCH_PIXELS)) + 1
    for batch in np.split(np.arange(len(counts)), batch_ends):
        face = np.repeat(batch, counts[batch])
        starts = np.cumsum(counts[batch]) - counts[batch]
        x, y = np.divmod(np.arange(len(face)) - np.repeat(starts, counts[batch]), spans[face, 1])
        x, y = x + low[face, 0], y + low[face, 1]
        dx, dy = x - first[face, 0], y - first[face, 1]
        u = (dx * across[face, 1] - dy * across[face, 0]) / twice_area[face]
        v = (dy * along[face, 0] - dx * along[face, 1]) / twice_area[face]
        hit = (u >= -1e-9) & (v >= -1e-9) & (u + v <= 1 + 1e-9)
        u, v, at = u[hit], v[hit], heights[face[hit]]
        z = at[:, 0] * (1 - u - v) + at[:, 1] * u + at[:, 2] * v
        np.fmax.at(top, (x * side + y)[hit], z)
        np.fmin.at(bottom, (x * side + y)[hit], z)
    return top.reshape(side, side), bottom.reshape(side, side)
