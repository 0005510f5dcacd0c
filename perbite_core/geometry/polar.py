"""A polar grid over the unit disc."""

import numpy as np

from perbite_core.arrays import Floats

RINGS, SECTORS = 128, 120
RADII = (np.arange(RINGS) + 0.5) / RINGS
ANGLES = (np.arange(SECTORS) + 0.5) * 2 * np.pi / SECTORS


def sample_polar(grid: Floats, xy: Floats) -> Floats:
    """Bilinear samples of a (RINGS, SECTORS) grid at (..., 2) points, clamped at its edge."""
    from scipy.ndimage import map_coordinates

    ring = np.hypot(xy[..., 0], xy[..., 1]) * RINGS - 0.5
    sector = (np.arctan2(xy[..., 1], xy[..., 0]) / (2 * np.pi) * SECTORS - 0.5) % SECTORS
    wrapped = np.column_stack([grid, grid[:, 0]])
    return np.asarray(map_coordinates(wrapped, [ring, sector], order=1, mode="nearest"))
