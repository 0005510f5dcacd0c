"""The plate as a surface of revolution.

The plate frame is in millimetres, with z up and its origin in the middle of the plate's floor.
The rim is the circle of the plate's diameter at z = depth.
"""

from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats

TYPICAL_DEPTH_PER_DIAMETER = 0.075


@dataclass(frozen=True)
class Plate:
    diameter_mm: float
    depth_mm: float

    @classmethod
    def typical(cls, diameter_mm: float) -> "Plate":
        return cls(diameter_mm, TYPICAL_DEPTH_PER_DIAMETER * diameter_mm)

    @property
    def radius_mm(self) -> float:
        return self.diameter_mm / 2

    def height_mm(self, xy_mm: Floats) -> Floats:
        """Height of the eating surface at (..., 2) points; level with the rim beyond it."""
        # The deeper the dish, the smaller its flat floor.
        floor = np.interp(self.depth_mm / self.diameter_mm, [0.08, 0.35], [0.6, 0.25])
        radius = np.hypot(xy_mm[..., 0], xy_mm[..., 1]) / self.radius_mm
        wall = np.clip((radius - floor) / (1 - floor), 0, 1)
        return np.asarray(self.depth_mm * wall**1.3)

    def rim_mm(self, count: int = 180) -> Floats:
        """(count, 3) points evenly spaced around the rim."""
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        circle = self.radius_mm * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return np.column_stack([circle, np.full(count, self.depth_mm)])
