"""Orthographic height maps of a mesh from above and below, on the polar grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from perbite_core.arrays import Floats
from perbite_core.geometry.mesh.surface import Surface
from perbite_core.geometry.polar import ANGLES, RADII
from perbite_core.geometry.rasterisation import rasterise

_PIXELS = 320


@dataclass(frozen=True, eq=False)
class PolarHeights:
    """(RINGS, SECTORS) highest and lowest z about the z axis; NaN where there is no surface."""

    top: Floats
    bottom: Floats

    def flipped(self) -> PolarHeights:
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
