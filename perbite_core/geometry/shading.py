"""A quick, plain picture of a mesh, for people to check a result by."""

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

    # Each face is strewn with about a point a pixel; nearer points are drawn last.
    flat, depth = camera.project(corners), camera.to_camera(corners)[..., 2]
    steps = np.clip(
        np.ceil(1.3 * np.ptp(flat, axis=1).max(axis=1, initial=0)), 1, len(picture)
    ).astype(int)
    counts = (steps + 1) ** 2
    face = np.repeat(np.arange(len(corners)), counts)
    index = np.arange(len(face)) - np.repeat(np.cumsum(counts) - counts, counts)
    u, v = np.array(np.divmod(index, steps[face] + 1)) / steps[face]
    weights = np.stack([1 - u - v, u, v], axis=1)[u + v <= 1.0001]
    face = face[u + v <= 1.0001]
    x, y = np.rint(np.einsum("nc,ncd->dn", weights, flat[face])).astype(int)
    order = np.argsort(-np.sum(weights * depth[face], axis=1))
    order = order[((x >= 0) & (x < picture.shape[1]) & (y >= 0) & (y < len(picture)))[order]]
    picture[y[order], x[order]] = light[face[order]]
    return picture
