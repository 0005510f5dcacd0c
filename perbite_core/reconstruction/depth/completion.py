"""The food's visible surface in a point map, closed against the plate into a solid.

Everything behind that surface and above the plate could be food. The part that is taken lies
straight below what is seen, with a far side that mirrors the near one and an underside
that mirrors a rounded top.
"""

import math
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy import ndimage
from skimage.measure import marching_cubes

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.masks import touches_frame
from perbite_core.geometry.mesh.repair import close_mesh
from perbite_core.geometry.mesh.surface import Surface
from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.records.flags import raised
from perbite_core.vessels.in_point_map import (
    PlateFit,
    edge_band_px,
    fit_plate,
    has_depth,
)
from perbite_core.vessels.vessel import Vessel

_CELLS, _LAYERS = 128, 40
_SAMPLES_ACROSS = 400
_GRAZING_SLOPE = 8
"""Depth that changes faster than this across the image is a step between two surfaces."""


@dataclass(frozen=True)
class DepthFood:
    mesh: trimesh.Trimesh
    """Closed, in millimetres in the table frame. It has no faces if the mask is empty."""
    volume_ml: float
    scale_mm_per_unit: float
    plate_depth_mm: float
    plate_error_mm: float
    """Median distance of the plate's points from the surface fitted to them."""
    flags: tuple[str, ...]


def food_from_points(
    points: Floats, food_mask: Mask, plate_mask: Mask, camera: Camera, assumed: Vessel
) -> DepthFood:
    """`points` is (H, W, 3) in the camera's frame, at any scale; the masks are (H, W)."""
    shape = camera.intrinsics.height, camera.intrinsics.width
    if not (points.shape == (*shape, 3) and food_mask.shape == plate_mask.shape == shape):
        raise ValueError(
            "The point map, the masks and the camera's intrinsics must be of one size."
        )
    fit = fit_plate(points, food_mask, plate_mask, camera, assumed)
    plate = fit.plate
    profile_mm = plate.height_mm(np.outer(np.linspace(0, plate.radius_mm, 30), [1, 0]))
    mesh, known_share = trimesh.Trimesh(), 1.0
    if food_mask.any():
        known_share = float(has_depth(points[food_mask]).mean())
        if known_share < 0.5:
            raise Unmeasurable(
                "The depth model gave no depth for most of the food. "
                "Retake the photo in even light, without glare on the food."
            )
        band_px = edge_band_px(plate_mask, food_mask)
        mesh = _solid(_FoodDepth.of(points, food_mask, band_px, fit, camera), plate, camera)
        mesh.apply_translation([0, 0, -float(profile_mm.min())])
    doubts = {
        "depth_missing": known_share < 0.9,
        "depth_noisy": fit.error_mm > 0.01 * plate.radius_mm,
        "food_cut_off": touches_frame(food_mask),
    }
    return DepthFood(
        mesh=mesh,
        volume_ml=closed_volume_ml(mesh),
        scale_mm_per_unit=fit.scale_mm_per_unit,
        plate_depth_mm=float(np.ptp(profile_mm)),
        plate_error_mm=fit.error_mm,
        flags=raised(doubts),
    )


@dataclass(frozen=True, eq=False)
class _FoodDepth:
    """The food's depth in the plate's camera, in a window around the mask."""

    origin_px: Floats
    depth_mm: Floats
    """Continued beyond the mask, so that it can be interpolated up to the outline."""
    inset_px: Floats
    """Distance inside the mask; negative outside it."""

    @classmethod
    def of(
        cls, points: Floats, food_mask: Mask, band_px: float, fit: PlateFit, camera: Camera
    ) -> _FoodDepth:
        (window,) = ndimage.find_objects(food_mask.astype(np.uint8))
        origin_px = np.array([window[1].start, window[0].start]) - 2.0
        mask = np.pad(food_mask[window], 2)
        points = np.pad(points[window], ((2, 2), (2, 2), (0, 0)))
        inset_px = ndimage.distance_transform_edt(mask)
        # The blended band along the outline is dropped, but never the whole of a thin strand.
        strand_px = ndimage.maximum_filter(inset_px, 2 * math.ceil(2 * band_px) + 1)
        trusted = (inset_px > np.minimum(band_px, strand_px / 2)) & has_depth(points)
        if not trusted.any():
            trusted = mask & has_depth(points)

        points_mm = fit.to_table_frame(points[trusted].astype(float))
        rise_mm = np.quantile(points_mm[:, 2] - fit.plate.height_mm(points_mm[:, :2]), 0.95)
        if rise_mm < 0.5 + 3 * fit.error_mm:
            raise _no_height()

        # Each point goes back onto its pixel's ray, keeping above all its height.
        rays = camera.rays(np.argwhere(trusted)[:, ::-1] + origin_px)
        offsets_mm = points_mm - camera.position_mm
        weighted = rays * [1, 1, 25]
        depth_mm = np.zeros(mask.shape)
        depth_mm[trusted] = np.sum(weighted * offsets_mm, axis=1) / np.sum(weighted * rays, axis=1)
        _, nearest = ndimage.distance_transform_edt(~trusted, return_indices=True)
        depth_mm = ndimage.median_filter(depth_mm[tuple(nearest)], 5)
        signed_px = np.where(mask, inset_px - 0.5, 0.5 - ndimage.distance_transform_edt(~mask))
        return cls(origin_px, depth_mm, signed_px)

    def at(self, pixels: Floats) -> tuple[Floats, Floats]:
        """Depth and inset at (..., 2) pixels."""
        where = np.moveaxis(pixels - self.origin_px, -1, 0)[::-1]
        return (
            ndimage.map_coordinates(self.depth_mm, where, order=1, mode="nearest"),
            ndimage.map_coordinates(self.inset_px, where, order=1, mode="nearest"),
        )

    def surface_mm(self, camera: Camera) -> Floats:
        """(n, 3) points on the visible surface, dense enough to leave no cell of the grid out."""
        height, width = self.depth_mm.shape
        step_px = max(height, width) / _SAMPLES_ACROSS
        grid = np.meshgrid(np.arange(0, width, step_px), np.arange(0, height, step_px))
        pixels = np.dstack(grid) + self.origin_px
        depth_mm, inset_px = self.at(pixels)
        slope = np.hypot(*np.gradient(depth_mm, step_px)) * camera.intrinsics.focal_px / depth_mm
        real = (inset_px > 0) & (slope < _GRAZING_SLOPE)
        return camera.unproject(pixels[real], depth_mm[real])


def _solid(food: _FoodDepth, plate: Vessel, camera: Camera) -> trimesh.Trimesh:
    seen_mm = food.surface_mm(camera)
    heights_mm = seen_mm[:, 2] - plate.height_mm(seen_mm[:, :2])
    on_plate = np.hypot(seen_mm[:, 0], seen_mm[:, 1]) < 2 * plate.radius_mm
    above = on_plate & (heights_mm > 0)
    if above.sum() < 10:
        raise _no_height()
    seen_mm, heights_mm = seen_mm[above], heights_mm[above]

    # The grid's axes are across the view, away from the camera, and height above the plate.
    sight_mm = seen_mm.mean(axis=0) - camera.position_mm
    heading = math.atan2(sight_mm[1], sight_mm[0])
    axes = np.array(
        [[math.sin(heading), -math.cos(heading)], [math.cos(heading), math.sin(heading)]]
    )
    dome_reach = math.tan(math.atan2(np.hypot(*sight_mm[:2]), -sight_mm[2]) / 2)
    flat_mm, tallest_mm = seen_mm[:, :2] @ axes.T, np.quantile(heights_mm, 0.999)
    extent_mm = np.ptp(flat_mm, axis=0) + np.array([0, dome_reach * tallest_mm])
    cell_mm, layer_mm = extent_mm.max() / _CELLS, tallest_mm / (_LAYERS - 3)
    origin_mm = flat_mm.min(axis=0) - 3 * cell_mm
    tops = np.zeros(np.ceil(extent_mm / cell_mm).astype(int) + 7)
    cells = np.rint((flat_mm - origin_mm) / cell_mm).astype(int)
    np.maximum.at(tops, tuple(cells.T), heights_mm / layer_mm)
    tops = ndimage.grey_closing(tops, 3)
    lows = np.full(tops.shape, float(_LAYERS))
    np.minimum.at(lows, tuple(cells.T), heights_mm / layer_mm)

    def place(grid: Floats) -> Floats:
        xy_mm = (grid[..., :2] * cell_mm + origin_mm) @ axes
        z_mm = plate.height_mm(xy_mm) + grid[..., 2] * layer_mm
        return np.concatenate([xy_mm, z_mm[..., None]], axis=-1)

    nodes_mm = place(np.moveaxis(np.indices((*tops.shape, _LAYERS), dtype=np.float32), 0, -1))
    depth_mm, inset_px = food.at(camera.project(nodes_mm))
    behind_mm = camera.to_camera(nodes_mm)[..., 2] - depth_mm
    hidden_mm = np.minimum(behind_mm, inset_px * depth_mm / camera.intrinsics.focal_px)
    likely = _occupancy(hidden_mm > 0, tops, dome_reach * layer_mm / cell_mm)
    # The lower the camera, the more of an undercut it sees for itself.
    band = float(0.01 * plate.radius_mm / layer_mm)
    undersides = _undercut(tops, lows, layer_mm / cell_mm, band) * max(1 - 1.7 * dome_reach, 0)
    likely *= np.clip(np.arange(_LAYERS) + 1 - undersides[..., None], 0, 1)
    # Cells that a point merely touches overstate the footprint, so the level is set above half.
    field = np.minimum(hidden_mm, 4 * cell_mm * (ndimage.gaussian_filter(likely, 0.8) - 0.6))
    if field.max() <= 0:
        raise _no_height()
    vertices, faces, _, _ = marching_cubes(np.pad(field, 1, constant_values=-1e4), 0)
    surface = Surface(place(vertices - 1.0), faces.astype(np.int64))
    surface = surface if surface.signed_volume > 0 else surface.flipped()
    return surface.to_trimesh() if surface.is_closed else close_mesh(surface.to_trimesh())[0]


def _occupancy(hidden: Mask, tops: Floats, dome_reach: float) -> Floats:
    """1 in the cells below the visible surface, with each far side shaped like its near side.

    `dome_reach` is how far a dome extends unseen, in cells per layer of height at its skyline.
    No far side is allowed to reach further, or a wedge would be doubled.
    """
    layers, along = np.arange(_LAYERS), np.arange(tops.shape[1])[:, None]
    below = (tops[..., None] > 0) & (layers <= tops[..., None] + 2)
    likely = below.astype(np.float32)
    runs, _ = ndimage.label(tops > 0, structure=[[0, 0, 0], [1, 1, 1], [0, 0, 0]])
    for across, run in ndimage.find_objects(runs):
        strip, last = across.start, run.stop - 1
        skyline = min(float(tops[strip, max(last - 1, run.start) : run.stop].max()), _LAYERS - 1)
        filled = (hidden[strip] & below[strip])[run]
        near_side = np.where(filled.any(axis=0), filled.argmax(axis=0), len(filled))
        # Just under the skyline, since a level top has no one near edge at its own height.
        shoulder = int(0.9 * skyline)
        limit = dome_reach * skyline
        far_side = last + np.clip(near_side[shoulder] - near_side[:shoulder], -limit, limit)
        likely[strip, run, :shoulder] *= along[run] <= far_side
        likely[strip, run.stop :, :shoulder] += along[run.stop :] <= far_side
    # A stalk or a crumb on the skyline must not grow a fin behind the food.
    agreed = ndimage.uniform_filter1d(np.minimum(likely, 1), 9, axis=0) > 0.5
    return np.asarray(np.where(below, likely > 0, agreed), dtype=np.float32)


def _undercut(tops: Floats, lows: Floats, cells_per_layer: float, band: float) -> Floats:
    """The underside's height in each column, for food that curves in again below its outline.

    The top is mirrored about the outline's height. A dome's outline is on the plate and a box's
    top is level, so neither is undercut.
    """
    inside = tops > 0
    rim = inside & ~ndimage.binary_erosion(inside)
    _, nearest = ndimage.distance_transform_edt(~rim, return_indices=True)
    outline = ndimage.minimum_filter(lows, 3)[tuple(nearest)]
    crests = ndimage.maximum_filter(tops, 2 * math.ceil(tops.max() * cells_per_layer) + 1)
    # The outline's height was read a band's width inside it, where a rounded side is higher.
    rise = band + np.sqrt(band**2 + 2 * band * np.maximum(crests - outline, 0))
    outline = np.maximum(outline - rise, 0)
    return np.asarray(np.clip(np.minimum(crests, 2 * outline) - tops, 0, outline) * inside)


def _no_height() -> Unmeasurable:
    return Unmeasurable(
        "The depth model sees the food no higher than the plate, so its thickness is unknown. "
        "Retake the photo from about 45 degrees above the table, or use another profile."
    )
