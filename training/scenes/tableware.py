"""Dishes, and the things that lie on and around them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from perbite_core.geometry import superellipse
from perbite_core.models.fast.labels import Label
from perbite_core.vessels.vessel import Vessel
from training.scenes import paints
from training.scenes.noise import log_uniform, noise, pick
from training.scenes.parts import Paint, Part, lattice, rod, rotation_z, skin

TABLE_MM = -8.0
"""The table's height in a dish's frame."""
_DEPTHS = {"plate": (0.045, 0.115), "deep": (0.12, 0.22), "bowl": (0.26, 0.58), "cup": (0.75, 1.4)}
_RADII_MM = {"plate": (75, 145), "deep": (90, 135), "bowl": (45, 105), "cup": (32, 48)}


@dataclass(frozen=True)
class Dish:
    radius_mm: float
    """Half the length."""
    depth_mm: float
    radii_mm: np.ndarray
    heights_mm: np.ndarray
    """The inside's profile, as far as the lip."""
    squareness: float = 2.0
    """The exponent of the outline's superellipse: 2 for a round dish."""
    narrowing: float = 1.0
    """The length over the width."""
    sides: int = 0
    """Of an outline that is a regular polygon."""

    @property
    def vessel(self) -> Vessel:
        """As someone with a ruler and a measuring jug would register it."""
        length_mm = 2 * self.radius_mm
        bare = Vessel(length_mm, length_mm / self.narrowing, self.depth_mm, self.squareness)
        return bare.holding(self.volume_ml(self.depth_mm))

    def sized(self, radius_mm: float) -> Dish:
        lengths = ("radius_mm", "depth_mm", "radii_mm", "heights_mm")
        factor = radius_mm / self.radius_mm
        return replace(self, **{name: getattr(self, name) * factor for name in lengths})

    def volume_ml(self, level_mm: float) -> float:
        radii_mm = self.radius_at(np.linspace(0.005, 0.995, 100) * level_mm)
        share = superellipse.box_share(self.squareness) / self.narrowing
        return float(4 * share * np.mean(radii_mm**2) * level_mm / 1000)

    def radius_at(self, height_mm: np.ndarray | float) -> np.ndarray:
        return np.interp(height_mm, self.heights_mm[1:], self.radii_mm[1:])

    def floor(self, points: np.ndarray) -> np.ndarray:
        return np.interp(self.gauge(points) * self.radius_mm, self.radii_mm, self.heights_mm)

    def gauge(self, points: np.ndarray) -> np.ndarray:
        unit = points[:, :2] * [1, self.narrowing] / self.radius_mm
        gauge = superellipse.gauge(unit, self.squareness)
        if self.sides:
            sector = 2 * np.pi / self.sides
            gauge *= np.cos(np.arctan2(unit[:, 1], unit[:, 0]) % sector - sector / 2) * 1.03
        return gauge

    def rings(self, radii_mm: np.ndarray, heights_mm: np.ndarray, count: int = 144) -> np.ndarray:
        """(rings, count, 3) copies of the outline."""
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        outline = np.stack([np.cos(angles), np.sin(angles), angles * 0], 1)
        rings = outline / self.gauge(outline)[:, None] * radii_mm[:, None, None] / self.radius_mm
        rings[..., 2] = heights_mm[:, None]
        return rings

    def rim(self) -> np.ndarray:
        return self.rings(np.array([self.radius_mm]), np.array([self.depth_mm]))[0]

    def part(self, rng: np.random.Generator, paint: Paint, outside: Paint | None = None) -> Part:
        lip_mm, thickness = self.radius_mm - self.radii_mm[-1], rng.uniform(1.2, 4.5)
        top = np.stack([self.radii_mm, self.heights_mm], 1)
        edge = top[-1] + np.array([[0.5, 0.25], [0.85, 0], [1, -0.3]]) * lip_mm
        under = top[:0:-3] + np.array([lip_mm - 0.2, -thickness])
        foot = [[under[-1, 0], TABLE_MM], [0.001, TABLE_MM]]
        profile = np.concatenate([top, edge, under, foot])[::-1]
        rings = self.rings(*profile.T)
        if rng.random() < 0.15:
            # The fluted edge of a paper plate.
            rise = np.clip(profile[:, :1] / self.radius_mm * 8 - 6, 0, 1)
            waves = np.cos(np.linspace(0, 2 * np.pi, 144, endpoint=False) * rng.choice([24, 36]))
            rings[..., 2] += 0.7 * rise * waves
        vertices, faces = skin(rings)
        is_outer = faces.min(axis=1) // 144 < len(under) + 2

        def glaze(points: np.ndarray, own: np.ndarray) -> np.ndarray:
            inner = paint(points, own)
            return np.where(is_outer[own, None], outside(points, own), inner) if outside else inner

        return Part(vertices, faces, glaze, Label.PLATE, log_uniform(rng, 0.05, 1))


def dish(rng: np.random.Generator, kind: str, outline: str = "round") -> Dish:
    """A `plate`, `deep` plate, `bowl` or `cup`; `round`, `oval`, `square` or `rectangle`."""
    narrowing = rng.uniform(1.18, 1.65) if outline in ("oval", "rectangle") else 1.0
    radius = rng.uniform(*_RADII_MM[kind]) * narrowing**0.6
    depth = 2 * radius / narrowing * rng.uniform(*_DEPTHS[kind])
    wells = {"plate": (0.5, 0.8), "deep": (0.35, 0.6), "bowl": (0.15, 0.55), "cup": (0.5, 0.9)}
    well, wall = rng.uniform(*wells[kind]), np.linspace(0, 1, 28)
    powers = {"bowl": (1.3, 3.5), "cup": (1, 7)}.get(kind, (1.1, 2.2))
    heights = wall ** rng.uniform(*powers)
    if kind == "bowl" and rng.random() < 0.35:
        # Like a part of a sphere: flat at the bottom, and steep at the top.
        heights = 1 - np.sqrt(1 - (wall * rng.uniform(0.85, 1)) ** rng.uniform(1.8, 3))
        heights /= heights[-1]
    elif kind in ("plate", "deep") and rng.random() < 0.6:
        # A step up to a wide, nearly level rim.
        step, share = np.clip(wall / rng.uniform(0.25, 0.6), 0, 1), rng.uniform(0.45, 0.9)
        heights = share * step**2 * (3 - 2 * step) + (1 - share) * wall
    lip_mm = rng.uniform(1.5, 5.5) if kind in ("bowl", "cup") else rng.uniform(0.5, 2)
    radii = np.append(0.001, well + (1 - well) * wall) * (radius - lip_mm)
    squareness = log_uniform(rng, 3.2, 18) if outline in ("square", "rectangle") else 2.0
    sides = int(rng.choice([6, 8, 12])) if outline == "polygon" else 0
    return Dish(radius, depth, radii, np.append(0, heights) * depth, squareness, narrowing, sides)


def handle(rng: np.random.Generator, cup: Dish, paint: Paint) -> Part:
    angles, half_mm = np.linspace(-1.5, 1.5, 14), cup.depth_mm * rng.uniform(0.22, 0.32)
    reach = np.cos(angles) * rng.uniform(20, 32)
    wall = cup.radius_at(0.55 * cup.depth_mm + np.sin(angles) * half_mm) + 2
    path = np.stack([wall + reach, np.sin(angles) * half_mm, angles * 0], 1)
    vertices, faces = rod(path, rng.uniform(3, 5), rng.uniform(4, 7))
    upright = vertices[:, [0, 2, 1]] + [0, 0, 0.55 * cup.depth_mm]
    return Part(upright @ rotation_z(rng.uniform(0, 7)), faces, paint, Label.PLATE, 0.4)


def lid(rng: np.random.Generator, pot: Dish) -> Part:
    """A dome with a knob, or a pot's printed foil."""
    out, domed = np.linspace(0.99, 0.001, 30), rng.random() < 0.6
    heights = rng.uniform(8, 30) * np.sqrt(1 - out**2) + 8 * (abs(out - 0.3) < 0.1) * domed
    paint = paints.plate_paint(rng, pot.gauge, False)
    for _ in range(0 if domed else 3):
        paint = paints.patches(rng, paint, paints.any_colour(rng), log_uniform(rng, 3, 30), 0.5, 9)
    rings = pot.rings(out * pot.radius_mm, pot.depth_mm + 1 + heights * domed)
    return Part(*skin(rings), paint, Label.PLATE, 0.6)


def tray(rng: np.random.Generator, half_mm: np.ndarray) -> Dish:
    wall, depth = np.linspace(0, 1, 12), rng.uniform(8, 24)
    radii = np.append(0.001, half_mm[0] - 4 - (1 - wall) * rng.uniform(10, 35))
    heights = np.append(0, wall**2 * (3 - 2 * wall) * 0.95 + wall * 0.05) * depth
    return Dish(half_mm[0], depth, radii, heights, log_uniform(rng, 6, 24), half_mm[0] / half_mm[1])


def compartments(rng: np.random.Generator) -> tuple[Dish, list[tuple[Dish, np.ndarray]]]:
    """A lunch box or a canteen's pressed tray, and each of its wells with that well's middle."""
    half, depth = rng.uniform(100, 200), rng.uniform(15, 45)
    narrowing, rows = rng.choice([1, *rng.uniform(1.15, 1.6, 4)]), pick(rng, {1: 1, 2: 6, 3: 0.6})
    flat = np.array([0.001, half - 1]), np.full(2, depth)
    box = Dish(half, depth, *flat, log_uniform(rng, 9, 24), narrowing)
    wells: list[tuple[Dish, np.ndarray]] = []
    inner, gap = np.array([half, half / narrowing]) - rng.uniform(7, 16), rng.uniform(1.5, 6)

    def cuts(count: int) -> np.ndarray:
        ends = np.append(0, np.cumsum(rng.uniform(0.6, 1.4, count)))
        return ends / ends[-1] * 2 - 1

    for low, high in pairwise(cuts(rows) * inner[1]):
        count = pick(rng, {1: rows > 1 and not wells, 2: 4, 3: 2})
        for left, right in pairwise(cuts(count) * inner[0]):
            radius, across = (right - left) / 2 - gap, (high - low) / 2 - gap
            wall = np.linspace(0, 1, 12)
            radii = np.append(0.001, radius * (1 - (1 - wall) * rng.uniform(0.12, 0.3)))
            heights = np.append(0, wall**2) * depth
            well = Dish(radius, depth, radii, heights, rng.uniform(4, 10), radius / across)
            wells.append((well, np.array([left + right, low + high, 0]) / 2))
    return box, wells


def pressed(box: Dish, wells: list[tuple[Dish, np.ndarray]], paint: Paint, metal: bool) -> Part:
    steps = np.linspace(-1, 1, 150)
    square = np.dstack([*np.meshgrid(steps, steps), np.zeros((150, 150))]).reshape(-1, 3)
    points = square * [box.radius_mm, box.radius_mm / box.narrowing, 0]
    points *= (abs(square).max(axis=1) / box.gauge(points))[:, None]
    points[:, 2] = np.min([well.floor(points - middle) for well, middle in wells], axis=0)
    skirted = np.pad(points.reshape(150, 150, 3), ((1, 1), (1, 1), (0, 0)), "edge")
    skirted[[0, -1], :, 2] = skirted[:, [0, -1], 2] = TABLE_MM
    return Part(*lattice(skirted), paint, Label.PLATE, 0.5, metal=metal)


def oddment(rng: np.random.Generator) -> Part:
    """A bottle, a phone, a packet or a printed card."""
    paint = paints.plain(paints.any_colour(rng) * rng.choice([0.15, 1, 1]))
    for _ in range(rng.integers(3)):
        paint = paints.patches(rng, paint, paints.any_colour(rng), log_uniform(rng, 3, 30), 0.5, 9)
    if rng.random() < 0.65:
        half_mm, crumple_mm = rng.uniform(18, 70, 2), int(rng.choice([0, 0, 5]))
        return sheet(rng, half_mm, paint, Label.FOREIGN, crumple_mm).moved([0, 0, 4])
    radii = np.array([1, 1, 0.9, 0.45, 0.42, 0.42, 0.01]) * rng.uniform(18, 36)
    heights = np.array([0, 0.6, 0.72, 0.86, 0.9, 1, 1]) * rng.uniform(60, 190)
    rings = Dish(1, 0, radii, heights).rings(radii, heights, 32)
    return Part(*skin(rings), paint, Label.FOREIGN, 0.6)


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
    kind = pick(rng, {"fork": 4, "knife": 2.5, "spoon": 2, "chopsticks": 1.8})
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
    shape = Dish(radius, 0, np.linspace(0.001, radius - 0.5, 8), np.full(8, 2.0))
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
