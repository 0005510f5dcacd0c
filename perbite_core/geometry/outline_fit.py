"""Size and place a unitless mesh of food alone, by the outline that the food has in the photo.

An outline fixes size only up to distance. Resting on the plate fixes the distance.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.camera import PlateCamera
from perbite_core.geometry.height_maps import rasterise
from perbite_core.geometry.repair import closed_food
from perbite_core.geometry.rim import touches_frame
from perbite_core.geometry.solid import closed_volume_ml
from perbite_core.geometry.surface import Surface, axes_about
from perbite_core.results import CleanupStep

MIN_OVERLAP = 0.5
GOOD_OVERLAP = 0.8
_FINALISTS = 24
_SIDE_PX = 128
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class FittedFood:
    mesh: trimesh.Trimesh
    """Closed, in millimetres in the plate frame."""
    volume_ml: float
    scale_mm_per_unit: float
    overlap: float
    """Intersection over union of the mesh's outline and the mask."""
    steps: tuple[CleanupStep, ...]
    flags: tuple[str, ...]


def fit_outline(
    mesh: trimesh.Trimesh, food_mask: Mask, camera: PlateCamera, *, seed: int = 0
) -> FittedFood:
    """Close the mesh, then search the poses in which it could be lying on the plate."""
    target = _Target.of(food_mask, camera)
    cleanup = closed_food(mesh)
    solid = cleanup.surface
    points = (solid.vertices - solid.to_trimesh().center_mass) / solid.size
    hull = ConvexHull(points, qhull_options="QJ")
    corners = _extremes(points[hull.vertices], 400)
    ups = np.concatenate([_resting_ups(hull), _spread_directions(80)])
    lowest_centre = np.max(-corners @ ups.T, axis=0).min()

    def poise(turns: Floats) -> Floats:
        """A factor on the misfit, since food tends to lie with its weight low."""
        return np.asarray(np.sqrt(np.max(-corners @ turns[:, 2].T, axis=0) / lowest_centre))

    def cost(turns: Floats, hull_points: Floats) -> Floats:
        return (target.place(hull_points, turns)[2] + 0.005) * poise(turns)

    # Convex outlines are quick to compare, so they choose the finalists and tune them.
    yaws = Rotation.from_rotvec(np.outer(np.arange(20) * np.pi / 10, [0, 0, 1])).as_matrix()
    turns = (yaws[:, None] @ np.array([axes_about(up) for up in ups])).reshape(-1, 3, 3)
    turns = _distinct(turns[np.argsort(cost(turns, _extremes(corners, 100)))])
    rng = np.random.default_rng(seed)
    for step_rad in np.geomspace(0.15, 0.02, 6):
        nudges = rng.normal(0, step_rad, (len(turns), 14, 3))
        nudges[:, 0] = 0
        nudges[:, 1:4, :2] = 0  # Some keep a flat food flat.
        tried = Rotation.from_rotvec(nudges.reshape(-1, 3)).as_matrix().reshape(-1, 14, 3, 3)
        tried = tried @ turns[:, None]
        costs = cost(tried.reshape(-1, 3, 3), corners).reshape(-1, 14)
        turns = tried[np.arange(len(turns)), costs.argmin(axis=1)]

    # Whole silhouettes, with their bites and holes, pick the winner.
    coarse = _coarsened(Surface(points, solid.faces))
    scales, centres_mm, _ = target.place(corners, turns)
    overlaps = np.array(
        [
            target.compare(scale * coarse.vertices @ turn.T + centre_mm, coarse)[0]
            for turn, scale, centre_mm in zip(turns, scales, centres_mm, strict=True)
        ]
    )
    misfits = (1.02 - overlaps) * poise(turns)
    best = int(np.argmin(misfits))
    turned, scale, centre_mm = points @ turns[best].T, scales[best], centres_mm[best]
    for _ in range(2):
        # Area is less swayed than width by a spike that the generator added or left out.
        scale *= target.compare(scale * turned + centre_mm, solid)[1]
        centre_mm = target.rest(scale * turned[None], camera.project(centre_mm)[None])[0]
    overlap = target.compare(scale * turned + centre_mm, solid)[0]
    if overlap < MIN_OVERLAP:
        raise Unmeasurable(
            "The generated mesh does not have the food's outline from any side, so it cannot be "
            "sized. Try another photo with the whole plate in view, or supply a food_mask."
        )

    rivals = scales[misfits < 1.15 * misfits[best]]
    doubts = {
        "poor_outline_fit": overlap < GOOD_OVERLAP,
        "ambiguous_pose": (rivals.max() / rivals.min()) ** 3 > 1.3,
        "food_cut_off": touches_frame(food_mask),
    }
    cleanup.place(scale * turned + centre_mm, float(scale / solid.size))
    placed = cleanup.surface.to_trimesh()
    return FittedFood(
        mesh=placed,
        volume_ml=closed_volume_ml(placed),
        scale_mm_per_unit=float(scale / solid.size),
        overlap=overlap,
        steps=tuple(cleanup.steps),
        flags=(*cleanup.flags, *(name for name, raised in doubts.items() if raised)),
    )


@dataclass(frozen=True, eq=False)
class _Target:
    """The food's mask, in the two forms with which a pose is compared."""

    camera: PlateCamera
    support_px: Floats
    """How far the mask reaches along each of the directions."""
    origin_px: Floats
    zoom: float
    coverage: Floats
    """The mask in a square window, indexed by x and then y."""

    @classmethod
    def of(cls, food_mask: Mask, camera: PlateCamera) -> "_Target":
        if food_mask.sum() < 30:
            raise Unmeasurable(
                "Too little food shows in the photo to size its mesh. "
                "Take the photo from closer, or supply a food_mask."
            )
        labels, _ = ndimage.label(food_mask)
        areas = np.bincount(labels[food_mask])
        mask = food_mask & (areas >= 0.01 * areas.max())[labels]  # A crumb would stretch the hull.
        pixels = np.argwhere(mask)[:, ::-1].astype(np.int32)
        hull = cv2.convexHull(pixels)[:, 0].astype(float)
        side_px = 1.5 * (np.ptp(hull, axis=0).max() + 1)
        origin_px = (hull.min(axis=0) + hull.max(axis=0) - side_px) / 2
        zoom = _SIDE_PX / side_px
        x, y = np.indices((_SIDE_PX, _SIDE_PX)) / zoom + origin_px[:, None, None]
        coverage = ndimage.map_coordinates(mask.astype(np.float32), [y, x], order=1)
        return cls(camera, np.max(hull @ _DIRECTIONS.T, axis=0) + 0.25, origin_px, zoom, coverage)

    def place(self, corners: Floats, turns: Floats) -> tuple[Floats, Floats, Floats]:
        """For (n, 3, 3) turns: the scale, the centre in mm, and the convex outline's misfit."""
        turned = corners @ turns.transpose(0, 2, 1)
        middle_px, radius_px = _middle_and_radius(self.support_px)
        depth_mm = self.camera.plate_depth_mm(middle_px)
        scales = np.full(len(turns), 2 * radius_px * depth_mm / self.camera.lens.focal_px)
        aims_px = np.tile(middle_px, (len(turns), 1))
        for _ in range(3):
            offsets_mm = scales[:, None, None] * turned
            seen_px = self.camera.project(offsets_mm + self.rest(offsets_mm, aims_px)[:, None])
            support_px = np.max(_DIRECTIONS @ seen_px.transpose(0, 2, 1), axis=2)
            seen_middle_px, seen_radius_px = _middle_and_radius(support_px)
            growth = radius_px / seen_radius_px
            scales = scales * growth
            aims_px = middle_px + (aims_px - seen_middle_px) * growth[:, None]
        shape = (support_px - seen_middle_px @ _DIRECTIONS.T) / seen_radius_px[:, None]
        wanted = (self.support_px - middle_px @ _DIRECTIONS.T) / radius_px
        misfits = np.sqrt(np.mean((shape - wanted) ** 2, axis=1))
        return scales, self.rest(scales[:, None, None] * turned, aims_px), misfits

    def rest(self, offsets_mm: Floats, aims_px: Floats) -> Floats:
        """Where, on the rays through (n, 2) pixels, (n, m, 3) shapes come to touch the plate."""
        rays, eye_mm = self.camera.rays(aims_px), np.array(self.camera.position_mm)
        descent = np.maximum(-rays[:, 2], 1e-3)
        heights_mm = -offsets_mm[..., 2].min(axis=1)
        for _ in range(2):
            depths_mm = np.maximum(eye_mm[2] - heights_mm, 1e-3) / descent
            centres_mm = eye_mm + rays * depths_mm[:, None]
            plate_mm = self.camera.plate.height_mm(offsets_mm[..., :2] + centres_mm[:, None, :2])
            heights_mm = np.max(plate_mm - offsets_mm[..., 2], axis=1)
        return np.column_stack([centres_mm[:, :2], heights_mm])

    def compare(self, vertices_mm: Floats, surface: Surface) -> tuple[float, float]:
        """The silhouette's overlap with the mask, and the growth that would match their areas."""
        corners = ((self.camera.project(vertices_mm) - self.origin_px) * self.zoom)[surface.faces]
        seen = np.isfinite(rasterise(corners, np.zeros(surface.faces.shape), _SIDE_PX)[0])
        overlap = self.coverage[seen].sum() / np.maximum(self.coverage, seen).sum()
        return float(overlap), float(np.sqrt(self.coverage.sum() / max(seen.sum(), 1)))


def _middle_and_radius(support_px: Floats) -> tuple[Floats, Floats]:
    """The circle that best matches a convex outline."""
    return 2 * support_px @ _DIRECTIONS / len(_DIRECTIONS), support_px.mean(axis=-1)


def _spread_directions(count: int) -> Floats:
    z = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    across = np.sqrt(1 - z**2)
    return np.column_stack([across * np.cos(angle), across * np.sin(angle), z])


def _extremes(points: Floats, count: int) -> Floats:
    """At most `count` points with nearly the same convex hull."""
    # Evened out first, or a flat food would spend all its points on its two faces.
    spread, axes = np.linalg.eigh(np.cov(points.T))
    even = points @ axes / np.sqrt(np.maximum(spread, 1e-12))
    furthest = [np.argmax(even @ way) for way in _spread_directions(count)]
    return np.asarray(points[np.unique(furthest)])


def _resting_ups(hull: ConvexHull) -> Floats:
    """Up directions for the faces of the hull that hold the centre of mass lowest."""
    ups = -hull.equations[np.argsort(-hull.equations[:, 3]), :3]
    chosen: list[Floats] = []
    while len(ups) and len(chosen) < 10:
        chosen.append(ups[0])
        ups = ups[ups @ ups[0] < np.cos(np.radians(30))]
    return np.array(chosen)


def _distinct(turns: Floats) -> Floats:
    """The first few turns that are at least 25 degrees from one another."""
    chosen: list[Floats] = []
    while len(turns) and len(chosen) < _FINALISTS:
        chosen.append(turns[0])
        turns = turns[np.sum(turns * turns[0], axis=(1, 2)) < 1 + 2 * np.cos(np.radians(25))]
    return np.array(chosen)


def _coarsened(surface: Surface) -> Surface:
    """Vertices pooled on a grid. Good for silhouettes only: it need not be closed."""
    cells = np.rint(surface.vertices * 48).astype(np.int64) @ [1, 2**10, 2**20]
    _, pool, counts = np.unique(cells, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(pool, axis) for axis in surface.vertices.T])
    faces = pool[surface.faces]
    return Surface(sums / counts[:, None], faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)])
