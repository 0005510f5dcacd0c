"""A surface seen from straight above and below."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from perbite_core.arrays import Floats
from perbite_core.geometry.surface import Surface

RINGS, SECTORS = 128, 120
RADII = (np.arange(RINGS) + 0.5) / RINGS
ANGLES = (np.arange(SECTORS) + 0.5) * 2 * np.pi / SECTORS
_PIXELS = 320
_BATCH_PIXELS = 1_000_000


@dataclass(frozen=True, eq=False)
class PolarHeights:
    """(RINGS, SECTORS) highest and lowest z about the z axis; NaN where there is no surface."""

    top: Floats
    bottom: Floats

    def turned_over(self) -> "PolarHeights":
        """After half a turn about the x axis."""
        return PolarHeights(-self.bottom[:, ::-1], -self.top[:, ::-1])


def polar_heights(surface: Surface, outline: Floats) -> PolarHeights:
    """Heights on rings that are scaled, in each sector, to the (SECTORS,) outline's radius."""
    reach = 1.02 * outline.max()
    to_pixels = (_PIXELS - 1) / (2 * reach)
    flat = (surface.vertices[:, :2] + reach) * to_pixels
    top, bottom = rasterise(flat[surface.faces], surface.vertices[:, 2][surface.faces], _PIXELS)
    radii = RADII[:, None] * outline
    where = (np.array([radii * np.cos(ANGLES), radii * np.sin(ANGLES)]) + reach) * to_pixels
    return PolarHeights(
        ndimage.map_coordinates(top, where, order=1),
        ndimage.map_coordinates(bottom, where, order=1),
    )


def ring_quantile(values: Floats, share: float) -> Floats:
    """The quantile of each ring's finite values; NaN for a ring with none."""
    last = np.maximum(np.isfinite(values).sum(axis=1) - 1, 0)
    chosen = np.rint(share * last).astype(int)
    return np.asarray(np.sort(values, axis=1)[np.arange(len(values)), chosen])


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
