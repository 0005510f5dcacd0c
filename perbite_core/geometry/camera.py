"""A pinhole camera placed in the plate frame, and its recovery from the rim's outline.

Camera axes follow OpenCV: x right, y down, z forward. Pixel (0, 0) is the centre of the
top-left pixel, and the principal point is the centre of the photo.
"""

import math
from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.geometry.plate import Plate

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Lens:
    width: int
    height: int
    focal_px: float

    @classmethod
    def from_35mm(cls, width: int, height: int, focal_35mm: float) -> "Lens":
        return cls(width, height, focal_35mm * math.hypot(width, height) / FULL_FRAME_DIAGONAL_MM)

    @property
    def focal_35mm(self) -> float:
        return self.focal_px * FULL_FRAME_DIAGONAL_MM / math.hypot(self.width, self.height)

    @property
    def matrix(self) -> Floats:
        centre_x, centre_y = (self.width - 1) / 2, (self.height - 1) / 2
        return np.array([[self.focal_px, 0, centre_x], [0, self.focal_px, centre_y], [0, 0, 1]])


@dataclass(frozen=True)
class PlateCamera:
    lens: Lens
    plate: Plate
    position_mm: Vector
    axes: tuple[Vector, Vector, Vector]
    """The camera's x, y and z axes in the plate frame."""

    @classmethod
    def posed(cls, lens: Lens, plate: Plate, position_mm: Floats, axes: Floats) -> "PlateCamera":
        right, down, forward = (tuple(axis) for axis in axes.tolist())
        return cls(lens, plate, tuple(position_mm.tolist()), (right, down, forward))

    @classmethod
    def looking_at(
        cls, lens: Lens, plate: Plate, position_mm: Floats, target_mm: Floats
    ) -> "PlateCamera":
        """A level camera. It must not look straight down, where level has no meaning."""
        forward = _unit(target_mm - position_mm)
        right = _unit(np.cross(forward, [0, 0, 1]))
        axes = np.array([right, np.cross(forward, right), forward])
        return cls.posed(lens, plate, position_mm, axes)

    @property
    def elevation_deg(self) -> float:
        """Angle above the table, seen from the middle of the plate."""
        x, y, z = self.position_mm
        return math.degrees(math.atan2(z, math.hypot(x, y)))

    @property
    def sideways_deg(self) -> float:
        """How far the photo's rows are from level."""
        return math.degrees(math.asin(min(abs(self.axes[0][2]), 1)))

    def to_camera(self, points_mm: Floats) -> Floats:
        return np.asarray((points_mm - self.position_mm) @ np.array(self.axes).T)

    def project(self, points_mm: Floats) -> Floats:
        """(..., 3) points in the plate frame to (..., 2) pixels as x, y."""
        homogeneous = self.to_camera(points_mm) @ self.lens.matrix.T
        return homogeneous[..., :2] / homogeneous[..., 2:]

    def rays(self, pixels: Floats) -> Floats:
        """(..., 2) pixels to (..., 3) plate-frame directions that advance 1 mm in depth."""
        slopes = (pixels - self.lens.matrix[:2, 2]) / self.lens.focal_px
        axes = np.array(self.axes)
        return np.asarray(slopes @ axes[:2] + axes[2])

    def unproject(self, pixels: Floats, depth_mm: Floats) -> Floats:
        """Plate-frame points at the given depths along the optical axis."""
        return self.rays(pixels) * depth_mm[..., None] + self.position_mm

    def plate_depth_mm(self, pixels: Floats) -> Floats:
        """Depth at which each pixel's ray meets the plate, or the rim's plane beyond the rim."""
        rays = self.rays(pixels)
        # Rays at or above the horizon never land; they are given a distant landing instead.
        descent = np.maximum(-rays[..., 2], 1e-3)
        near = (self.position_mm[2] - self.plate.depth_mm) / descent
        far = self.position_mm[2] / descent
        for _ in range(16):
            middle = (near + far) / 2
            points = rays * middle[..., None] + self.position_mm
            above = points[..., 2] > self.plate.height_mm(points[..., :2])
            near, far = np.where(above, middle, near), np.where(above, far, middle)
        return np.asarray((near + far) / 2)


def camera_from_rim(conic: Floats, lens: Lens, plate: Plate) -> PlateCamera:
    """The pose from which the rim is seen as the ellipse p' conic p = 0, with p = (x, y, 1).

    The rays through the ellipse form a cone with two families of circular sections. Of the two
    poses, the one that holds the camera more nearly upright is taken. The plate frame is turned
    so that the camera's x axis points along +x, as far as it can.
    """
    cone = lens.matrix.T @ conic @ lens.matrix
    (low, middle, high), basis = np.linalg.eigh(cone * -np.sign(np.linalg.det(cone)))
    axis = basis[:, 0] * np.sign(basis[2, 0])
    along, across = (
        math.sqrt((middle - low) / (high - low)),
        math.sqrt((high - middle) / (high - low)),
    )
    reach = plate.radius_mm / math.sqrt(-high * low)
    poses = [
        (-along * axis - across * side, reach * (high * along * axis + low * across * side))
        for side in (basis[:, 2], -basis[:, 2])
    ]
    up, rim_centre = min(poses, key=lambda pose: pose[0][0] ** 2 + 2 * max(pose[0][1], 0) ** 2)
    east = _unit(np.array([1.0, 0, 0]) - up[0] * up)
    axes = np.column_stack([east, np.cross(up, east), up])
    position_mm = np.array([0, 0, plate.depth_mm]) - rim_centre @ axes
    return PlateCamera.posed(lens, plate, position_mm, axes)


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)
