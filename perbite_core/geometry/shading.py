"""A quick, plain picture of a mesh, for people to check a result by."""

import cv2
import numpy as np
import trimesh

from perbite_core.arrays import Floats
from perbite_core.geometry.camera import Lens, PlateCamera
from perbite_core.geometry.plate import Plate


def viewpoint(
    plate: Plate, size: tuple[int, int], bearing_deg: float, elevation_deg: float
) -> PlateCamera:
    """A camera that takes in the whole plate. At a bearing of 0 it stands where the photo did."""
    around, up = np.radians([bearing_deg - 90, elevation_deg])
    direction = np.array([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
    target = np.array([0, 0, plate.diameter_mm * 0.1])
    lens = Lens(*size, focal_px=2.75 * size[0])
    return PlateCamera.looking_at(lens, plate, target + direction * 3 * plate.diameter_mm, target)


def shade(mesh: trimesh.Trimesh, camera: PlateCamera) -> Floats:
    """(height, width) brightness from 0.25 to 1, and 0 where there is no mesh."""
    picture = np.zeros((camera.lens.height, camera.lens.width))
    corners = np.asarray(mesh.vertices)[mesh.faces].reshape(-1, 3, 3)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = np.sum(normals * (corners[:, 0] - camera.position_mm), axis=1) < 0
    corners, normals = corners[facing], normals[facing]
    lamp = np.array([-0.4, -0.6, -0.69]) @ np.array(camera.axes)
    light = 0.25 + 0.75 * np.clip(normals @ lamp / np.linalg.norm(normals, axis=1), 0, 1)

    # Nearer faces are painted last, with their corners in sixteenths of a pixel.
    order = np.argsort(-camera.to_camera(corners.mean(axis=1))[:, 2])
    sixteenths = np.rint(camera.project(corners[order]) * 16).astype(np.int32)
    for face, brightness in zip(sixteenths, light[order].tolist(), strict=True):
        cv2.fillConvexPoly(picture, face, brightness, cv2.LINE_8, 4)
    return picture
