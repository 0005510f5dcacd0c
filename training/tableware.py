"""Dishes, and the things that lie on and around them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perbite_core.models.fast.labels import Label
from training import paints
from training.noise import log_uniform, noise, pick
from training.parts import Paint, Part, rod, skin


@dataclass(frozen=True)
class Dish:
    radius_mm: float
    depth_mm: float
    radii_mm: np.ndarray
    heights_mm: np.ndarray
    squareness: float = 2.0
    """The exponent of the outline's superellipse: 2 for a round dish."""
    narrowing: float = 1.0
    """The length over the width: above 1 for an oval dish."""

    def floor(self, points: np.ndarray) -> np.ndarray:
        return np.interp(self._radius(points), self.radii_mm, self.heights_mm)

    def _radius(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points[:, :2] * [1, self.narrowing], ord=self.squareness, axis=1)

    def part(self, rng: np.random.Generator, paint: Paint, label: Label = Label.PLATE) -> Part:
        thickness = rng.uniform(1.2, 4.5)
        top = np.stack([self.radii_mm, self.heights_mm], 1)
        lip = top[-1] + np.array([[0.3, -thickness / 2], [-0.5, -thickness]])
        profile = np.concatenate([top, lip, top[-3::-4] - [0, thickness + 0.5]])[::-1]
        angles = np.linspace(0, 2 * np.pi, 144, endpoint=False)
        outline = np.stack([np.cos(angles), np.sin(angles), angles * 0], 1)
        rings = outline / self._radius(outline)[:, None] * profile[:, :1, None]
        rings[..., 2] = profile[:, 1:]
        if rng.random() < 0.15:
            # The fluted edge of a paper plate.
            edge = np.clip(profile[:, :1] / self.radius_mm * 8 - 6, 0, 1)
            rings[..., 2] += 0.7 * edge * np.cos(angles * rng.choice([24, 36, 48]))
        return Part(*skin(rings), paint, label, log_uniform(rng, 0.05, 1))


def dish(rng: np.random.Generator, kind: str) -> Dish:
    radius = rng.uniform(60, 105) if kind == "bowl" else rng.uniform(90, 145)
    low, high = {"bowl": (0.28, 0.5), "deep": (0.12, 0.22)}.get(kind, (0.045, 0.115))
    depth = 2 * radius * rng.uniform(low, high)
    well = rng.uniform(*{"bowl": (0.15, 0.45), "deep": (0.35, 0.55)}.get(kind, (0.5, 0.8)))
    out = np.concatenate([[0.001], np.linspace(well, 1, 28)])
    wall = np.clip((out - well) / (1 - well), 0, 1)
    heights = wall ** rng.uniform(2 if kind == "bowl" else 1.1, 3 if kind == "bowl" else 2.2)
    if kind != "bowl" and rng.random() < 0.6:
        # A step up to a wide, nearly level rim.
        step, share = np.clip(wall / rng.uniform(0.25, 0.6), 0, 1), rng.uniform(0.45, 0.9)
        heights = share * step**2 * (3 - 2 * step) + (1 - share) * wall
    squareness = rng.uniform(4, 12) if kind == "square" else 2.0
    narrowing = rng.uniform(1.2, 1.6) if kind == "oval" else 1.0
    return Dish(radius, depth, out * radius, heights * depth, squareness, narrowing)


def cup(rng: np.random.Generator) -> Part:
    radius, height = rng.uniform(28, 42), rng.uniform(55, 110)
    out = np.linspace(0.001, 1, 20)
    shape = Dish(radius, height, out * radius, np.clip(out * 4 - 3, 0, 1) * height)
    return shape.part(rng, paints.plate_paint(rng, radius, False), Label.BACKGROUND)


def sheet(
    rng: np.random.Generator, half_mm: np.ndarray, paint: Paint, label: Label, crumple_mm: float = 0
) -> Part:
    """A tray, mat, board or napkin, with its top at z = 0."""
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False) + 0.01
    outline = np.stack([np.cos(angles), np.sin(angles), angles * 0], 1)
    outline /= np.linalg.norm(outline, ord=log_uniform(rng, 7, 60), axis=1, keepdims=True)
    out = np.concatenate([[1, 1], np.linspace(0.99, 0.001, 18)])
    rings = outline * [*half_mm, 0] * out[:, None, None]
    rings[0, :, 2] = -4
    vertices, faces = skin(rings)
    if crumple_mm:
        folds = abs(noise(rng, half_mm.min() / 2)(vertices))
        vertices = vertices * (1 - 0.1 * folds[:, None]) + np.outer(folds, [0, 0, crumple_mm])
    return Part(vertices, faces, paint, label, log_uniform(rng, 0.01, 0.3))


def napkin(rng: np.random.Generator) -> Part:
    rgb = paints.any_colour(rng) if rng.random() < 0.3 else np.full(3, 0.92, "f")
    return sheet(rng, rng.uniform(35, 80, 2), paints.plain(rgb), Label.FOREIGN, rng.uniform(1, 9))


def cutlery(rng: np.random.Generator) -> list[Part]:
    """A fork, knife, spoon or pair of chopsticks along x, with its working end at the origin."""
    kind = pick(rng, {"fork": 4, "knife": 2.5, "spoon": 2, "chopsticks": 1})
    metal = kind != "chopsticks" and rng.random() < 0.65
    rgb = paints.any_colour(rng) if rng.random() < 0.6 else np.full(3, rng.choice([0.1, 0.9]), "f")
    steel = np.full(3, rng.uniform(0.45, 0.85), "f")

    def strip(
        xs: Sequence[float],
        widths: Sequence[float],
        y: float = 0,
        half_height: float = 1.2,
        handle: bool = False,
    ) -> Part:
        x = np.linspace(xs[0], xs[-1], 16)
        path = np.stack([x, np.full(16, y), 2 + 4 * np.sin(x / 30) ** 2], 1)
        shiny = metal and not (handle and half_height > 2)
        paint = paints.plain(steel if shiny else rgb)
        mesh = rod(path, np.interp(x, xs, widths), half_height)
        return Part(*mesh, paint, Label.FOREIGN, 0.5, metal=shiny)

    if kind == "chopsticks":
        return [strip([0, 220], [1.5, 3.5], y, 2.5) for y in (-5, 5)]
    grip = strip(
        [60, 90, 175, 190], [4, 4, rng.uniform(6, 11), 4], 0, rng.choice([1.5, 1.5, 5]), True
    )
    if kind == "fork":
        tines = [strip([0, 42], [0.8, 2.2], y) for y in (-9.5, -3.2, 3.2, 9.5)]
        return [grip, strip([38, 52, 68], [12, 11, 4]), *tines]
    widths = [2, 8, 10, 9, 5] if kind == "knife" else [3, 15, 19, 13, 4]
    return [grip, strip([0, 10, 28, 50, 66], widths, half_height=1 if kind == "knife" else 4)]


def coin(rng: np.random.Generator) -> Part:
    radius = rng.uniform(9, 15)
    shape = Dish(radius, 0, np.linspace(0.001, radius, 8), np.full(8, 2.0))
    rgb = np.array([1, 1, 1] if rng.random() < 0.7 else [1, 0.8, 0.5], "f") * rng.uniform(0.4, 0.8)
    part = shape.part(rng, paints.grainy(rng, paints.plain(rgb), 3, 0.18))
    return Part(part.vertices, part.faces, part.paint, Label.FOREIGN, 0.5, 0.2, metal=True)


def hand(rng: np.random.Generator) -> list[Part]:
    """Fingers, palm and forearm along x, with the fingertips at the origin."""
    paint = paints.grainy(rng, paints.plain(paints.colour(rng, paints.SKIN)), 14, 0.03)
    along = np.linspace(0, 1, 10)
    rounded = np.sqrt(np.clip(along * 6, 0.15, 1))
    limbs = [
        rod(
            np.stack([start + along * 85, y * (1.25 - 0.3 * along), 22 * np.sqrt(along)], 1),
            9 * rounded,
            8 * rounded,
        )
        for start, y in ((12, -27), (0, -9), (4, 9), (18, 27), (55, -48))
    ]
    x = np.linspace(70, 380, 12)
    widths = np.interp(x, [70, 110, 180, 380], [36, 43, 28, 40])
    limbs.append(rod(np.stack([x, x * 0, 10 + x * 0.16], 1), widths, 13 + x * 0.05, 12))
    return [Part(*limb, paint, Label.FOREIGN, 0.08, 0.03) for limb in limbs]
