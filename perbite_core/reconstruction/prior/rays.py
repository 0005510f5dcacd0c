"""Food seen along the camera's rays: its silhouette, and the solid that a thickness gives.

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
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast.labels import FOOD_MARGIN, THICKNESS_GRID
from perbite_core.vessels.vessel import Vessel

_MESH_CELLS = 2000
_THINNEST_MM = 0.2


@dataclass(frozen=True)
class RayGrid:
    """The food mask on a square grid, in lengths that do not depend on the photo's size."""

    roi: Roi
    cover: Floats
    """The share of each cell that is food."""
    support_depth_mm: Floats
    cell_area: float
    """A cell's area in mm² at a depth of 1 mm."""
    size_mm: float
    """The side of a square as large as the silhouette."""
    input_channels: Floats
    """(INPUT_CHANNELS, grid, grid), for the thickness head."""

    def in_mm(self, lengths: Floats) -> Floats:
        """(n, grid, grid) predictions, smoothed by normalised convolution over the food."""
        weights = self.cover + 1e-4
        smooth = gaussian_filter(lengths * weights, 1.5, axes=(1, 2)) / gaussian_filter(
            weights, 1.5
        )
        return np.asarray(smooth * self.size_mm)


def food_roi(food: Mask) -> Roi:
    return Roi.around(food, FOOD_MARGIN)


def cast_rays(camera: Camera, plate: Vessel, food: Mask) -> RayGrid:
    roi, grid = food_roi(food), THICKNESS_GRID
    pixels = roi.pixels(grid)
    cover = roi.crop(food.astype(np.float32), grid)
    support = plate.support_depth_mm(camera, pixels)
    cell_area = roi.width * roi.height / (grid * camera.intrinsics.focal_px) ** 2
    size_mm = float(np.sqrt(np.sum(cover * support**2) * cell_area))
    size_cells = np.sqrt(cover.sum())

    rays = camera.rays(pixels)
    spots = camera.unproject(pixels, support)
    upwards = (camera.project(spots + np.array([0, 0, 1])) - pixels) * support[..., None]
    upwards /= camera.intrinsics.focal_px
    fine = roi.crop(food.astype(np.float32), 2 * grid) > 0.5
    inwards = cv2.distanceTransform(fine.astype(np.uint8), cv2.DIST_L2, 3)[::2, ::2] / 2
    input_channels = [
        cover,
        inwards / size_cells * 3,
        -rays[..., 2] / np.linalg.norm(rays, axis=2) * 2 - 1,
        upwards[..., 0],
        upwards[..., 1],
        np.cumsum(cover, axis=0) / size_cells,
        np.cumsum(cover[::-1], axis=0)[::-1] / size_cells,
        plate.height_mm(spots[..., :2]) / size_mm * 3,
        np.full_like(cover, np.log(size_mm / 70)),
        np.full_like(cover, np.log(size_cells / grid * 2)),
    ]
    return RayGrid(roi, cover, support, cell_area, size_mm, np.array(input_channels, np.float32))


def solid_along_rays(
    camera: Camera, plate: Vessel, food: Mask, lengths_mm: Floats
) -> trimesh.Trimesh:
    """The closed mesh of the food with this (2, grid, grid) thickness and clearance."""
    roi, (thickness_mm, clearance_mm) = food_roi(food), lengths_mm
    share = food.sum() / (roi.width * roi.height)
    grid = int(np.clip(np.sqrt(_MESH_CELLS / share), 32, 256))
    # Marching cubes extrudes the outline into a closed prism, whose two ends are then shaped.
    inside = roi.crop(food.astype(np.float32), grid) - 0.5
    inside = np.where(inside > 0, np.maximum(inside, 0.02), np.minimum(inside, -0.02))
    prism = np.pad(np.stack([inside, inside], axis=2), 1, constant_values=-0.5)
    if prism.max() < 0:
        return trimesh.Trimesh()
    corners, faces, _, _ = marching_cubes(prism, 0)
    where = (corners[:, 1::-1] - 0.5) / grid
    pixels = where * [roi.width, roi.height] + [roi.left - 0.5, roi.top - 0.5]

    def sample(grid_mm: Floats) -> Floats:
        cells = (where[:, ::-1] * len(grid_mm) - 0.5).T
        return np.asarray(map_coordinates(grid_mm, cells, order=1, mode="nearest"))

    depth_mm = plate.support_depth_mm(camera, pixels) - sample(clearance_mm)
    depth_mm -= (corners[:, 2] < 1.5) * np.maximum(sample(thickness_mm), _THINNEST_MM)
    return trimesh.Trimesh(camera.unproject(pixels, depth_mm), faces, process=False)
