"""Plates, foods and photos of them whose volumes are known exactly. Lengths are in millimetres."""

from dataclasses import dataclass

import cv2
import numpy as np
import trimesh
from manifold3d import CrossSection, Manifold
from scipy.spatial.transform import Rotation

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.vessels.vessel import Vessel


@dataclass(frozen=True)
class Dish:
    """A shell whose eating surface is level out to `floor` of its radius and then curves up."""

    diameter_mm: float = 240
    depth_mm: float = 18
    floor: float = 0.6
    wall_mm: float = 4
    foot_mm: float = 0

    def _profile(self) -> Floats:
        wall = np.linspace(0, 1, 13)
        radii = (self.floor + (1 - self.floor) * wall) * self.diameter_mm / 2
        return np.vstack([[0, 0], np.column_stack([radii, self.depth_mm * wall**1.5])])

    def solid(self) -> Manifold:
        top = self._profile()
        bottom = top.copy()
        bottom[:, 1] -= self.wall_mm * np.hypot(1, np.gradient(top[:, 1], top[:, 0]))
        section = CrossSection([np.vstack([bottom, top[::-1]])])
        if self.foot_mm:
            foot = CrossSection.square((5, self.foot_mm + self.wall_mm - 1))
            section += foot.translate((top[1, 0] - 6, -self.wall_mm - self.foot_mm))
        return section.revolve(72)

    def served(self, food: Manifold) -> Manifold:
        """The part of `food` that is above the eating surface."""
        top = self._profile()
        below = np.vstack([[0, -500], [top[-1, 0], -500], (top - [0, 0.01])[::-1]])
        return food - CrossSection([below]).revolve(72)

    def with_food(self, food: Manifold) -> tuple[trimesh.Trimesh, float]:
        """One shell of dish and food, and the food's volume in ml."""
        served = self.served(food)
        return to_trimesh(self.solid() + served), served.volume() / 1000


def to_trimesh(solid: Manifold) -> trimesh.Trimesh:
    mesh = solid.to_mesh64()
    return trimesh.Trimesh(np.array(mesh.vert_properties), np.array(mesh.tri_verts), process=False)


def ball(radius_mm: float, x: float = 0, y: float = 0, z: float = 0) -> Manifold:
    return Manifold.sphere(radius_mm, 48).translate((x, y, z))


def block(
    size_mm: tuple[float, float, float], x: float = 0, y: float = 0, z: float = 0
) -> Manifold:
    """A box with the middle of its base at the given place."""
    return Manifold.cube(size_mm, center=True).translate((x, y, z + size_mm[2] / 2))


def bagel(radius_mm: float = 35, tube_mm: float = 15, z: float = 0) -> Manifold:
    return CrossSection.circle(tube_mm, 32).translate((radius_mm, z)).revolve(48)


def disguised(mesh: trimesh.Trimesh, seed: int) -> trimesh.Trimesh:
    """The mesh turned, moved and resized at random, as a generator might hand it over."""
    rng = np.random.default_rng(seed)
    vertices = Rotation.random(rng=rng).apply(np.array(mesh.vertices)) + rng.normal(0, 200, 3)
    return trimesh.Trimesh(vertices * 10 ** rng.uniform(-4, 2), mesh.faces.copy(), process=False)


def unwelded(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    corners = mesh.triangles.reshape(-1, 3)
    return trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)


def without_faces(mesh: trimesh.Trimesh, dropped: Mask) -> trimesh.Trimesh:
    return trimesh.Trimesh(mesh.vertices, mesh.faces[~dropped], process=False)


PLATE = Vessel.round(240)


def camera_at(elevation_deg: float) -> Camera:
    angle = np.radians(elevation_deg)
    position_mm = 380 * np.array([0, -np.cos(angle), np.sin(angle)])
    intrinsics = Intrinsics.from_35mm(400, 300, 35)
    return Camera.looking_at(intrinsics, position_mm, np.zeros(3))


@dataclass(frozen=True)
class View:
    points_mm: Floats
    """(height, width, 3) in the camera's frame; infinite beyond the plate and the food."""
    food_mask: Mask
    plate_mask: Mask


def photograph(food: trimesh.Trimesh, camera: Camera, plate: Vessel = PLATE) -> View:
    """What the camera sees of the food on its own plate."""
    intrinsics = camera.intrinsics
    pixels = np.dstack(
        np.meshgrid(np.arange(intrinsics.width), np.arange(intrinsics.height))
    ).astype(float)
    depth_mm = plate.ray_depth_mm(camera, pixels)
    landing = camera.unproject(pixels, depth_mm)
    on_plate = np.hypot(landing[..., 0], landing[..., 1]) <= plate.radius_mm
    depth_mm[~on_plate] = np.inf

    food_mm = np.full(depth_mm.shape, np.inf)
    facing = np.sum(food.face_normals * (food.triangles_center - camera.position_mm), axis=1) < 0
    for triangle in food.triangles[facing]:
        corners = camera.project(triangle)
        x, y, width, height = cv2.boundingRect(corners.astype(np.float32))
        roi = np.s_[max(y, 0) : y + height + 1, max(x, 0) : x + width + 1]
        homogeneous = np.dstack([pixels[roi], np.ones(food_mm[roi].shape)])
        weights = homogeneous @ np.linalg.pinv(np.column_stack([corners, np.ones(3)]))
        inside = (weights >= -1e-9).all(axis=2)
        hit_mm = 1 / (weights[inside] @ (1 / camera.to_camera(triangle)[:, 2]))
        food_mm[roi][inside] = np.minimum(food_mm[roi][inside], hit_mm)

    food_mask = food_mm < depth_mm
    depth_mm = np.minimum(food_mm, depth_mm)
    seen = np.isfinite(depth_mm)
    points_mm = np.full((*depth_mm.shape, 3), np.inf)
    points_mm[seen] = camera.to_camera(camera.unproject(pixels[seen], depth_mm[seen]))
    return View(points_mm, food_mask, on_plate & ~food_mask)
