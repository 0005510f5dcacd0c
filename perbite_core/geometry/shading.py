"""Flat Lambertian shading of a mesh, by the painter's algorithm."""

import cv2
import numpy as np
import trimesh
from numpy.typing import ArrayLike

from perbite_core.arrays import Floats
from perbite_core.geometry.camera import Camera, Intrinsics


def viewpoint(
    span_mm: float, size: tuple[int, int], azimuth_deg: float, elevation_deg: float
) -> Camera:
    """A camera that takes in this width. At an azimuth of 0 it stands where the photo did."""
    around, up = np.radians([azimuth_deg - 90, elevation_deg])
    direction = np.array([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
    target = np.array([0, 0, span_mm * 0.1])
    intrinsics = Intrinsics(*size, focal_px=2.75 * size[0])
    return Camera.looking_at(intrinsics, target + direction * 3 * span_mm, target)


def shade(mesh: trimesh.Trimesh, camera: Camera, colours: ArrayLike = (1,)) -> Floats:
    """(height, width, channels): the colour of all faces or of each, lit from 0.25 to 1.

    It is 0 where there is no mesh.
    """
    colours = np.broadcast_to(colours, (len(mesh.faces), np.shape(colours)[-1]))
    picture = np.zeros((camera.intrinsics.height, camera.intrinsics.width, colours.shape[1]))
    corners = np.asarray(mesh.vertices)[mesh.faces].reshape(-1, 3, 3)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = np.sum(normals * (corners[:, 0] - camera.position_mm), axis=1) < 0
    corners, normals = corners[facing], normals[facing]
    lamp = np.array([-0.4, -0.6, -0.69]) @ np.array(camera.axes)
    light = 0.25 + 0.75 * np.clip(normals @ lamp / np.linalg.norm(normals, axis=1), 0, 1)

    # Nearer faces are painted last, with their corners in sixteenths of a pixel.
    order = np.argsort(-camera.to_camera(corners.mean(axis=1))[:, 2])
    sixteenths = np.rint(camera.project(corners[order]) * 16).astype(np.int32)
    lit = light[:, None] * colours[facing]
    for face, colour in zip(sixteenths, lit[order].tolist(), strict=True):
        cv2.fillConvexPoly(picture, face, colour, cv2.LINE_8, 4)
    return picture
