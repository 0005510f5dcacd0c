"""Food seen along the camera's rays: what its outline says, and the solid that a thickness gives.

Each ray through the food mask enters the food, runs through it for a thickness, and then crosses
a clearance before it lands on the plate. Both lengths are in depth along the optical axis.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import trimesh
from scipy.ndimage import gaussian_filter, map_coordinates
from skimage.measure import marching_cubes

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.camera import PlateCamera
from perbite_core.geometry.window import Window

CUES = 10
_MESH_CELLS = 2000
_THINNEST_MM = 0.2


@dataclass(frozen=True)
class Outline:
    """The food mask on a square grid, in lengths that do not depend on the photo's size."""

    window: Window
    cover: Floats
    """The share of each cell that is food."""
    landing_mm: Floats
    cell_area: float
    """A cell's area in mm² at a depth of 1 mm."""
    size_mm: float
    """The side of a square as large as the outline."""
    cues: Floats
    """(CUES, grid, grid), for the shape prior."""

    def smoothed(self, grid: Floats) -> Floats:
        """Without the ridges of a network's patches, and continued from the food past its edge."""
        weights = self.cover + 1e-4
        return np.asarray(gaussian_filter(grid * weights, 1.5) / gaussian_filter(weights, 1.5))


def landing_mm(camera: PlateCamera, pixels: Floats) -> Floats:
    """Depth of the plate along each ray, held near the plate for rays that overshoot it."""
    beyond = camera.to_camera(np.zeros(3))[2] + 1.3 * camera.plate.radius_mm
    return np.asarray(np.minimum(camera.plate_depth_mm(pixels), beyond))


def trace_outline(camera: PlateCamera, food: Mask, window: Window, grid: int) -> Outline:
    pixels = window.pixels(grid)
    cover = window.crop(food.astype(np.float32), grid)
    landing = landing_mm(camera, pixels)
    cell_area = window.width * window.height / (grid * camera.lens.focal_px) ** 2
    size_mm = float(np.sqrt(np.sum(cover * landing**2) * cell_area))
    size_cells = np.sqrt(cover.sum())

    rays = camera.rays(pixels)
    spots = camera.unproject(pixels, landing)
    upwards = (camera.project(spots + np.array([0, 0, 1])) - pixels) * landing[..., None]
    upwards /= camera.lens.focal_px
    fine = window.crop(food.astype(np.float32), 2 * grid) > 0.5
    inwards = cv2.distanceTransform(fine.astype(np.uint8), cv2.DIST_L2, 3)[::2, ::2] / 2
    cues = [
        cover,
        inwards / size_cells * 3,
        -rays[..., 2] / np.linalg.norm(rays, axis=2) * 2 - 1,
        upwards[..., 0],
        upwards[..., 1],
        np.cumsum(cover, axis=0) / size_cells,
        np.cumsum(cover[::-1], axis=0)[::-1] / size_cells,
        camera.plate.height_mm(spots[..., :2]) / size_mm * 3,
        np.full_like(cover, np.log(size_mm / 70)),
        np.full_like(cover, np.log(size_cells / grid * 2)),
    ]
    return Outline(window, cover, landing, cell_area, size_mm, np.array(cues, np.float32))


def solid_along_rays(
    camera: PlateCamera, food: Mask, window: Window, thickness_mm: Floats, clearance_mm: Floats
) -> trimesh.Trimesh:
    """The closed mesh, in the plate frame, of the food with these lengths over the window."""
    share = food.sum() / (window.width * window.height)
    grid = int(np.clip(np.sqrt(_MESH_CELLS / share), 32, 256))
    # Marching cubes extrudes the outline into a closed prism, whose two ends are then shaped.
    inside = window.crop(food.astype(np.float32), grid) - 0.5
    inside = np.where(inside > 0, np.maximum(inside, 0.02), np.minimum(inside, -0.02))
    prism = np.pad(np.stack([inside, inside], axis=2), 1, constant_values=-0.5)
    if prism.max() < 0:
        return trimesh.Trimesh()
    corners, faces, _, _ = marching_cubes(prism, 0)
    where = (corners[:, 1::-1] - 0.5) / grid
    pixels = where * [window.width, window.height] + [window.left - 0.5, window.top - 0.5]

    def sample(lengths_mm: Floats) -> Floats:
        cells = (where[:, ::-1] * len(lengths_mm) - 0.5).T
        return np.asarray(map_coordinates(lengths_mm, cells, order=1, mode="nearest"))

    depth_mm = landing_mm(camera, pixels) - sample(clearance_mm)
    depth_mm -= (corners[:, 2] < 1.5) * np.maximum(sample(thickness_mm), _THINNEST_MM)
    return trimesh.Trimesh(camera.unproject(pixels, depth_mm), faces, process=False)
