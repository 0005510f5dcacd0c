"""Scanned foods, baked into maps that the generated shapes can use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh

from training.scenes.noise import lookup, noise
from training.scenes.rays import Hits, RayScene

# The foods behind the rendered benchmark are left out, so that it stays unseen.
FRUIT = (
    "avocado kiwi lime lychee pomegranate ycb_apple ycb_lemon ycb_orange ycb_peach ycb_pear "
    "ycb_plum ycb_strawberry"
)
# Squares of food seen from above: centre and half side, as shares of the model's length.
SWATCHES = [
    ("bacon", 0.0, 0.0, 0.06),
    ("fried_egg", 0.0, 0.0, 0.3),
    ("fries", 0.0, 0.0, 0.2),
    ("pizza_on_board", 0.0, 0.0, 0.14),
    ("chicken_meal_on_platter", -0.075, 0.02, 0.06),
    ("chicken_meal_on_platter", 0.14, -0.01, 0.085),
]


@dataclass(frozen=True)
class Fruit:
    """Radius and colour by direction from the centre."""

    radius_mm: np.ndarray
    colours: np.ndarray

    def distance(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points, axis=1) - self._read(self.radius_mm, points)

    def colour(self, points: np.ndarray) -> np.ndarray:
        return self._read(self.colours, points)

    @staticmethod
    def _read(chart: np.ndarray, points: np.ndarray) -> np.ndarray:
        x, y, z = points.T
        around = np.arctan2(y, x) / (2 * np.pi) + 0.5
        down = np.arctan2(np.hypot(x, y), z) / np.pi
        xy = np.stack([around, down], 1) * (np.array(chart.shape[1::-1]) - 1)
        return lookup(chart, xy, cv2.BORDER_REPLICATE)


@dataclass(frozen=True)
class Cutout:
    """Real food from above, as a square of sRGB between 0 and 1, and where in it the food is."""

    colours: np.ndarray
    mask: np.ndarray

    def part(self, rng: np.random.Generator) -> Cutout:
        """A rounded part whose colour is even, and which so is as a rule of one food."""
        half = int(rng.uniform(32, 60))
        colours = np.pad(self.colours, ((half, half), (half, half), (0, 0)), "reflect")
        mask, across = np.pad(self.mask, half), np.linspace(-1, 1, 2 * half)
        points = np.dstack([*np.meshgrid(across, across), np.zeros((2 * half, 2 * half))])
        wobble = noise(rng, 0.7, 3)(points.reshape(-1, 3)).reshape(points.shape[:2])
        disc = np.linalg.norm(points, axis=2) + 0.1 * wobble < 0.85

        def at(top: int, left: int) -> Cutout:
            square = np.s_[top : top + 2 * half, left : left + 2 * half]
            return Cutout(colours[square], mask[square] & disc)

        def unevenness(one: Cutout) -> float:
            blurred = cv2.GaussianBlur(one.colours, (0, 0), half / 5)
            return float(blurred[one.mask].std(axis=0).sum() / one.mask.mean())

        spots = rng.choice(np.argwhere(self.mask), 6)
        return min((at(*spot) for spot in spots), key=unevenness)


@dataclass(frozen=True)
class Scans:
    fruit: tuple[Fruit, ...] = ()
    swatches: tuple[np.ndarray, ...] = ()
    cutouts: tuple[Cutout, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> Scans:
        return cls(
            tuple(_fruit(_load(folder, name)) for name in FRUIT.split()),
            tuple(_swatch(_load(folder, name), *square) for name, *square in SWATCHES),
        )


def _load(folder: Path, name: str) -> trimesh.Trimesh:
    mesh: trimesh.Trimesh = trimesh.load_scene(folder / f"{name}.glb").to_mesh()
    mesh.vertices -= mesh.bounds.mean(axis=0)
    return mesh


def _seen(
    mesh: trimesh.Trimesh, origins: np.ndarray, directions: np.ndarray
) -> tuple[Hits, np.ndarray]:
    hits = RayScene(mesh.vertices, mesh.faces).first_hits(origins, directions)
    visual: Any = mesh.visual
    uv = hits.blend(visual.uv, mesh.faces)
    texture = np.asarray(visual.material.baseColorTexture.convert("RGB"), "f") / 255
    return hits, lookup(texture, (uv * [1, -1] + [0, 1]) % 1 * texture.shape[1::-1])


def _fruit(mesh: trimesh.Trimesh) -> Fruit:
    around, down = np.meshgrid(np.linspace(-np.pi, np.pi, 512), np.linspace(0, np.pi, 256))
    ring = np.sin(down)
    outwards = np.stack([ring * np.cos(around), ring * np.sin(around), np.cos(down)], -1)
    hits, colours = _seen(mesh, outwards.reshape(-1, 3), -outwards.reshape(-1, 3))
    radius_mm = np.where(hits.face >= 0, 1 - hits.distance, 0).reshape(256, 512) * 1000
    return Fruit(cv2.medianBlur(radius_mm.astype("f"), 5), colours.reshape(256, 512, 3))


def _swatch(mesh: trimesh.Trimesh, x: float, z: float, half: float) -> np.ndarray:
    steps = np.linspace(-half, half, 256)
    across, along = np.meshgrid(steps + x, steps + z)
    origins = np.stack([across, np.ones_like(across), along], -1) * mesh.extents.max()
    hits, colours = _seen(mesh, origins.reshape(-1, 3), np.array([0, -1, 0]))
    colours[hits.face < 0] = colours[hits.face >= 0].mean(axis=0) * 0.7
    return colours.reshape(256, 256, 3)
