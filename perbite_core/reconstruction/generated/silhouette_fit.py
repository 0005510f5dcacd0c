"""Size and place a unitless mesh of food alone, by the silhouette that the food has in the photo.

A silhouette fixes size only up to distance. Resting on the plate fixes the distance.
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
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.masks import touches_frame
from perbite_core.geometry.mesh.repair import solidified
from perbite_core.geometry.mesh.steps import CleanupStep
from perbite_core.geometry.mesh.surface import Surface, basis_from_z
from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.geometry.rasterisation import rasterise
from perbite_core.records.flags import raised
from perbite_core.vessels.vessel import Vessel

MIN_IOU = 0.5
GOOD_IOU = 0.8
_FINALISTS = 24
_SIDE_PX = 128
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class FittedFood:
    mesh: trimesh.Trimesh
    """Closed, in millimetres in the table frame."""
    volume_ml: float
    scale_mm_per_unit: float
    iou: float
    """Intersection over union of the mesh's outline and the mask."""
    steps: tuple[CleanupStep, ...]
    flags: tuple[str, ...]


def fit_silhouette(
    mesh: trimesh.Trimesh, food_mask: Mask, camera: Camera, plate: Vessel, *, seed: int = 0
) -> FittedFood:
    """Close the mesh, then search its resting poses: on a grid, then by random local search."""
    target = _Target.of(food_mask, camera, plate)
    cleanup = solidified(mesh)
    solid = cleanup.surface
    points = (solid.vertices - solid.to_trimesh().center_mass) / solid.size
    hull = ConvexHull(points, qhull_options="QJ")
    corners = _extremes(points[hull.vertices], 400)
    ups = np.concatenate([_resting_ups(hull), _fibonacci_sphere(80)])
    lowest_centre = np.max(-corners @ ups.T, axis=0).min()

    def instability(rotations: Floats) -> Floats:
        """A factor on the misfit, since food tends to lie with its weight low."""
        return np.asarray(np.sqrt(np.max(-corners @ rotations[:, 2].T, axis=0) / lowest_centre))

    def cost(rotations: Floats, hull_points: Floats) -> Floats:
        return (target.place(hull_points, rotations)[2] + 0.005) * instability(rotations)

    # Convex outlines are quick to compare, so they choose the finalists and tune them.
    yaws = Rotation.from_rotvec(np.outer(np.arange(20) * np.pi / 10, [0, 0, 1])).as_matrix()
    rotations = (yaws[:, None] @ np.array([basis_from_z(up) for up in ups])).reshape(-1, 3, 3)
    rotations = _distinct(rotations[np.argsort(cost(rotations, _extremes(corners, 100)))])
    rng = np.random.default_rng(seed)
    for step_rad in np.geomspace(0.15, 0.02, 6):
        perturbations = rng.normal(0, step_rad, (len(rotations), 14, 3))
        perturbations[:, 0] = 0
        perturbations[:, 1:4, :2] = 0  # Some keep a flat food flat.
        tried = Rotation.from_rotvec(perturbations.reshape(-1, 3)).as_matrix().reshape(-1, 14, 3, 3)
        tried = tried @ rotations[:, None]
        costs = cost(tried.reshape(-1, 3, 3), corners).reshape(-1, 14)
        rotations = tried[np.arange(len(rotations)), costs.argmin(axis=1)]

    # Whole silhouettes, with their bites and holes, pick the winner.
    coarse = _coarsened(Surface(points, solid.faces))
    scales, centres_mm, _ = target.place(corners, rotations)
    ious = np.array(
        [
            target.compare(scale * coarse.vertices @ rotation.T + centre_mm, coarse)[0]
            for rotation, scale, centre_mm in zip(rotations, scales, centres_mm, strict=True)
        ]
    )
    misfits = (1.02 - ious) * instability(rotations)
    best = int(np.argmin(misfits))
    rotated, scale, centre_mm = points @ rotations[best].T, scales[best], centres_mm[best]
    for _ in range(2):
        # Area is less swayed than width by a spike that the generator added or left out.
        scale *= target.compare(scale * rotated + centre_mm, solid)[1]
        centre_mm = target.rest(scale * rotated[None], camera.project(centre_mm)[None])[0]
    iou = target.compare(scale * rotated + centre_mm, solid)[0]
    if iou < MIN_IOU:
        raise Unmeasurable(
            "The generated mesh does not have the food's outline from any side, so it cannot be "
            "sized. Try another photo with the whole plate in view, or supply a food_mask."
        )

    rivals = scales[misfits < 1.15 * misfits[best]]
    doubts = {
        "poor_outline_fit": iou < GOOD_IOU,
        "ambiguous_pose": (rivals.max() / rivals.min()) ** 3 > 1.3,
        "food_cut_off": touches_frame(food_mask),
    }
    cleanup.place(scale * rotated + centre_mm, float(scale / solid.size))
    placed = cleanup.surface.to_trimesh()
    return FittedFood(
        mesh=placed,
        volume_ml=closed_volume_ml(placed),
        scale_mm_per_unit=float(scale / solid.size),
        iou=iou,
        steps=tuple(cleanup.steps),
        flags=(*cleanup.flags, *raised(doubts)),
    )


@dataclass(frozen=True, eq=False)
class _Target:
    """The food's mask, in the two forms with which a pose is compared."""

    camera: Camera
    plate: Vessel
    support_px: Floats
    """The mask's support function: how far it reaches along each of the directions."""
    origin_px: Floats
    zoom: float
    coverage: Floats
    """The mask in a square window, indexed by x and then y."""

    @classmethod
    def of(cls, food_mask: Mask, camera: Camera, plate: Vessel) -> _Target:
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
        return cls(
            camera, plate, np.max(hull @ _DIRECTIONS.T, axis=0) + 0.25, origin_px, zoom, coverage
        )

    def place(self, corners: Floats, rotations: Floats) -> tuple[Floats, Floats, Floats]:
        """For (n, 3, 3) rotations: the scale, the centre in mm, and the convex outline's misfit."""
        rotated = corners @ rotations.transpose(0, 2, 1)
        middle_px, radius_px = _middle_and_radius(self.support_px)
        depth_mm = self.plate.ray_depth_mm(self.camera, middle_px)
        scales = np.full(len(rotations), 2 * radius_px * depth_mm / self.camera.intrinsics.focal_px)
        aims_px = np.tile(middle_px, (len(rotations), 1))
        for _ in range(3):
            offsets_mm = scales[:, None, None] * rotated
            seen_px = self.camera.project(offsets_mm + self.rest(offsets_mm, aims_px)[:, None])
            support_px = np.asarray(_DIRECTIONS @ seen_px.transpose(0, 2, 1), float).max(axis=2)
            seen_middle_px, seen_radius_px = _middle_and_radius(support_px)
            growth = radius_px / seen_radius_px
            scales = scales * growth
            aims_px = middle_px + (aims_px - seen_middle_px) * growth[:, None]
        shape = (support_px - seen_middle_px @ _DIRECTIONS.T) / seen_radius_px[:, None]
        wanted = (self.support_px - middle_px @ _DIRECTIONS.T) / radius_px
        misfits = np.sqrt(np.mean((shape - wanted) ** 2, axis=1))
        return scales, self.rest(scales[:, None, None] * rotated, aims_px), misfits

    def rest(self, offsets_mm: Floats, aims_px: Floats) -> Floats:
        """Where, on the rays through (n, 2) pixels, (n, m, 3) shapes come to touch the plate."""
        rays, eye_mm = self.camera.rays(aims_px), np.array(self.camera.position_mm)
        descent = np.maximum(-rays[:, 2], 1e-3)
        heights_mm = -offsets_mm[..., 2].min(axis=1)
        for _ in range(2):
            depths_mm = np.maximum(eye_mm[2] - heights_mm, 1e-3) / descent
            centres_mm = eye_mm + rays * depths_mm[:, None]
            plate_mm = self.plate.height_mm(offsets_mm[..., :2] + centres_mm[:, None, :2])
            heights_mm = np.max(plate_mm - offsets_mm[..., 2], axis=1)
        return np.column_stack([centres_mm[:, :2], heights_mm])

    def compare(self, vertices_mm: Floats, surface: Surface) -> tuple[float, float]:
        """The silhouette's IoU with the mask, and the growth that would match their areas."""
        corners = ((self.camera.project(vertices_mm) - self.origin_px) * self.zoom)[surface.faces]
        seen = np.isfinite(rasterise(corners, np.zeros(surface.faces.shape), _SIDE_PX)[0])
        iou = self.coverage[seen].sum() / np.maximum(self.coverage, seen).sum()
        return float(iou), float(np.sqrt(self.coverage.sum() / max(int(seen.sum()), 1)))


def _middle_and_radius(support_px: Floats) -> tuple[Floats, Floats]:
    """The circle that best matches a convex outline."""
    return 2 * support_px @ _DIRECTIONS / len(_DIRECTIONS), support_px.mean(axis=-1)


def _fibonacci_sphere(count: int) -> Floats:
    z = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    across = np.sqrt(1 - z**2)
    return np.column_stack([across * np.cos(angle), across * np.sin(angle), z])


def _extremes(points: Floats, count: int) -> Floats:
    """At most `count` points with nearly the same convex hull."""
    # Evened out first, or a flat food would spend all its points on its two faces.
    spread, axes = np.linalg.eigh(np.cov(points.T))
    even = points @ axes / np.sqrt(np.maximum(spread, 1e-12))
    furthest = [np.argmax(even @ way) for way in _fibonacci_sphere(count)]
    return np.asarray(points[np.unique(furthest)])


def _resting_ups(hull: ConvexHull) -> Floats:
    """Up directions for the faces of the hull that hold the centre of mass lowest."""
    ups = -hull.equations[np.argsort(-hull.equations[:, 3]), :3]
    chosen: list[Floats] = []
    while len(ups) and len(chosen) < 10:
        chosen.append(ups[0])
        ups = ups[ups @ ups[0] < np.cos(np.radians(30))]
    return np.array(chosen)


def _distinct(rotations: Floats) -> Floats:
    """The first few rotations that are at least 25 degrees from one another."""
    chosen: list[Floats] = []
    while len(rotations) and len(chosen) < _FINALISTS:
        chosen.append(rotations[0])
        rotations = rotations[
            np.sum(rotations * rotations[0], axis=(1, 2)) < 1 + 2 * np.cos(np.radians(25))
        ]
    return np.array(chosen)


def _coarsened(surface: Surface) -> Surface:
    """Decimated by vertex clustering. Good for silhouettes only: it need not be closed."""
    cells = np.rint(surface.vertices * 48).astype(np.int64) @ [1, 2**10, 2**20]
    _, pool, counts = np.unique(cells, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(pool, axis) for axis in surface.vertices.T])
    faces = pool[surface.faces]
    return Surface(sums / counts[:, None], faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)])
