"""Scale and pose from the rim of a round plate of known diameter."""

import math
from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.geometry.camera import Camera, Intrinsics, normalised
from perbite_core.records.observation import Segmentation
from perbite_core.vessels.plate import Plate


@dataclass(frozen=True)
class KnownRim:
    plate: Plate

    def locate(self, intrinsics: Intrinsics, segmentation: Segmentation) -> Camera | None:
        rim = segmentation.rim
        return camera_from_rim(rim.conic, intrinsics, self.plate) if rim else None


def camera_from_rim(conic: Floats, intrinsics: Intrinsics, plate: Plate) -> Camera:
    """Pose from a circle: the rim is seen as the ellipse p' conic p = 0, with p = (x, y, 1).

    The rays through the ellipse form a cone with two families of circular sections. Of the two
    poses, the one that holds the camera more nearly upright is taken. The table frame is rotated
    about z so that the camera's x axis points along +x, as far as it can.
    """
    cone = intrinsics.matrix.T @ conic @ intrinsics.matrix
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
    east = normalised(np.array([1.0, 0, 0]) - up[0] * up)
    axes = np.column_stack([east, np.cross(up, east), up])
    position_mm = np.array([0, 0, plate.depth_mm]) - rim_centre @ axes
    return Camera.posed(intrinsics, position_mm, axes)
