"""The surface that food rests on, in the table frame.

That frame has its origin in the middle of the plate's floor. The rim is the circle of the plate's
diameter at z = depth.
"""

from dataclasses import dataclass, field

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.polar import sample_polar

TYPICAL_DEPTH_PER_DIAMETER = 0.075
BOWL_DEPTH_PER_DIAMETER = 0.25
"""Deep dinner and pasta plates reach about 0.22; cereal bowls start near 0.3."""


@dataclass(frozen=True)
class Plate:
    diameter_mm: float
    depth_mm: float
    fitted_mm: Floats | None = field(default=None, compare=False, repr=False)
    """(RINGS, SECTORS) heights as fitted to a mesh or a point map. Else a typical profile."""

    @classmethod
    def typical(cls, diameter_mm: float) -> "Plate":
        return cls(diameter_mm, TYPICAL_DEPTH_PER_DIAMETER * diameter_mm)

    @property
    def radius_mm(self) -> float:
        return self.diameter_mm / 2

    @property
    def kind(self) -> str:
        return "bowl" if self.depth_mm > BOWL_DEPTH_PER_DIAMETER * self.diameter_mm else "plate"

    def height_mm(self, xy_mm: Floats) -> Floats:
        """Of the surface at (..., 2) points; level with the rim beyond it."""
        if self.fitted_mm is not None:
            return sample_polar(self.fitted_mm, xy_mm / self.radius_mm)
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

    def ray_depth_mm(self, camera: Camera, pixels: Floats) -> Floats:
        """Camera depth at which the rays through (..., 2) pixels meet the surface, by bisection."""
        rays = camera.rays(pixels)
        # Rays at or above the horizon never land; they are given a distant landing instead.
        descent = np.maximum(-rays[..., 2], 1e-3)
        near = (camera.position_mm[2] - self.depth_mm) / descent
        far = camera.position_mm[2] / descent
        for _ in range(16):
            middle = (near + far) / 2
            points = rays * middle[..., None] + camera.position_mm
            above = points[..., 2] > self.height_mm(points[..., :2])
            near, far = np.where(above, middle, near), np.where(above, far, middle)
        return np.asarray((near + far) / 2)

    def support_depth_mm(self, camera: Camera, pixels: Floats) -> Floats:
        """The same, held near the plate for rays that pass over its far rim."""
        beyond = camera.to_camera(np.zeros(3))[2] + 1.3 * self.radius_mm
        return np.asarray(np.minimum(self.ray_depth_mm(camera, pixels), beyond))
