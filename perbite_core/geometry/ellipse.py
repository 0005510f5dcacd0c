"""An ellipse in a photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from perbite_core.arrays import Floats
from perbite_core.geometry import superellipse


@dataclass(frozen=True)
class Ellipse:
    centre_px: tuple[float, float]
    radii_px: tuple[float, float]
    angle_rad: float
    """From the photo's x axis to the first radius."""

    @classmethod
    def through(cls, points_px: Floats) -> Ellipse:
        """By direct least squares."""
        (x, y), sides, angle_deg = cv2.fitEllipseDirect(points_px.astype(np.float32))
        first, second = (max(side / 2, 1e-3) for side in sides)
        return cls((x, y), (first, second), float(np.radians(angle_deg)))

    @property
    def to_circle(self) -> Floats:
        """The 3 x 3 affine map from the ellipse to the unit circle."""
        cos, sin = np.cos(self.angle_rad), np.sin(self.angle_rad)
        linear = np.array([[cos, sin], [-sin, cos]]) / np.array(self.radii_px)[:, None]
        return np.vstack([np.column_stack([linear, -linear @ self.centre_px]), [0, 0, 1]])

    @property
    def conic(self) -> Floats:
        return np.asarray(self.to_circle.T @ np.diag([1, 1, -1]) @ self.to_circle)

    @property
    def aspect(self) -> float:
        return min(self.radii_px) / max(self.radii_px)

    def points_px(self, count: int = 180) -> Floats:
        circle = superellipse.outline(2, count)
        return np.asarray(circle @ np.linalg.inv(self.to_circle[:2, :2]).T + self.centre_px)
