"""A pinhole camera in the table frame: millimetres, z up.

Camera axes follow OpenCV: x right, y down, z forward. Pixel (0, 0) is the centre of the
top-left pixel, and the principal point is the centre of the photo.
"""

import math
from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Intrinsics:
    width: int
    height: int
    focal_px: float

    @classmethod
    def from_35mm(cls, width: int, height: int, focal_35mm: float) -> Intrinsics:
        return cls(width, height, focal_35mm * math.hypot(width, height) / FULL_FRAME_DIAGONAL_MM)

    @property
    def focal_35mm(self) -> float:
        return self.focal_px * FULL_FRAME_DIAGONAL_MM / math.hypot(self.width, self.height)

    @property
    def matrix(self) -> Floats:
        centre_x, centre_y = (self.width - 1) / 2, (self.height - 1) / 2
        return np.array([[self.focal_px, 0, centre_x], [0, self.focal_px, centre_y], [0, 0, 1]])


@dataclass(frozen=True)
class Camera:
    intrinsics: Intrinsics
    position_mm: Vector
    axes: tuple[Vector, Vector, Vector]
    """The camera's x, y and z axes in the table frame: the rows of its rotation matrix."""

    @classmethod
    def posed(cls, intrinsics: Intrinsics, position_mm: Floats, axes: Floats) -> Camera:
        right, down, forward = (tuple(axis) for axis in axes.tolist())
        return cls(intrinsics, tuple(position_mm.tolist()), (right, down, forward))

    @classmethod
    def looking_at(cls, intrinsics: Intrinsics, position_mm: Floats, target_mm: Floats) -> Camera:
        """With no roll. It must not look straight down, where roll has no meaning."""
        forward = normalised(target_mm - position_mm)
        right = normalised(np.cross(forward, [0, 0, 1]))
        axes = np.array([right, np.cross(forward, right), forward])
        return cls.posed(intrinsics, position_mm, axes)

    @property
    def elevation_deg(self) -> float:
        """Angle above the table, seen from the origin."""
        x, y, z = self.position_mm
        return math.degrees(math.atan2(z, math.hypot(x, y)))

    @property
    def roll_deg(self) -> float:
        """How far the photo's rows are from level."""
        return math.degrees(math.asin(min(abs(self.axes[0][2]), 1)))

    def in_frame(self, origin_mm: Floats, yaw: float) -> Camera:
        """The same camera, in a frame at that origin whose x axis is turned by `yaw` about z."""
        cos, sin = math.cos(yaw), math.sin(yaw)
        basis = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        position_mm = (np.array(self.position_mm) - origin_mm) @ basis
        return Camera.posed(self.intrinsics, position_mm, np.array(self.axes) @ basis)

    def to_camera(self, points_mm: Floats) -> Floats:
        return np.asarray((points_mm - self.position_mm) @ np.array(self.axes).T)

    def project(self, points_mm: Floats) -> Floats:
        """(..., 3) points to (..., 2) pixels as x, y."""
        homogeneous = self.to_camera(points_mm) @ self.intrinsics.matrix.T
        return np.asarray(homogeneous[..., :2] / homogeneous[..., 2:])

    def rays(self, pixels: Floats) -> Floats:
        """(..., 2) pixels to (..., 3) directions that advance 1 mm in depth."""
        slopes = (pixels - self.intrinsics.matrix[:2, 2]) / self.intrinsics.focal_px
        axes = np.array(self.axes)
        return np.asarray(slopes @ axes[:2] + axes[2])

    def unproject(self, pixels: Floats, depth_mm: Floats) -> Floats:
        """(..., 3) points at the given depths along the optical axis."""
        return np.asarray(self.rays(pixels) * depth_mm[..., None] + self.position_mm)


def towards(ray: Floats) -> Floats:
    """The least rotation of a camera that aims it along a ray of its own frame; axes in rows."""
    x, y, z = normalised(ray)
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, -x], [-k * x * y, 1 - k * y * y, -y], [x, y, z]])


def normalised(vector: Floats) -> Floats:
    return np.asarray(vector / np.linalg.norm(vector))
