"""Food that fills a vessel from wall to wall: drinks, soups and packed heaps."""

from dataclasses import dataclass

import cv2
import numpy as np

from perbite_core.geometry import superellipse
from perbite_core.models.fast.labels import Label
from training.scenes import foods, paints
from training.scenes.noise import Field, log_uniform, lookup, noise, pick
from training.scenes.parts import Paint, Part, skin
from training.scenes.scans import Scans
from training.scenes.tableware import Dish


@dataclass(frozen=True)
class Filled:
    parts: list[Part]
    level_mm: float
    """Where the food meets the wall."""
    volume_ml: float
    colour: np.ndarray


def fill(rng: np.random.Generator, dish: Dish, scans: Scans, kind: str, level: float = 0) -> Filled:
    """Of a `drink`, a `soup` or a `heap`, to a share of the depth; by default to any."""
    level_mm = dish.depth_mm * (level or min(rng.beta(2.1, 1.5) * 0.9 + 0.08, 0.95))
    radius_mm = float(dish.radius_at(level_mm))
    palette = {"drink": paints.DRINK, "soup": paints.SOUP}.get(kind) or paints.food_palette(rng)
    base, surface = paints.colour(rng, palette), _surface(rng, dish, level_mm, kind == "heap")
    out = np.linspace(1, 0.001, 26)
    rings = dish.rings(out * (radius_mm + 0.5), out, 96)
    rings[..., 2] = surface(rings.reshape(-1, 3)).reshape(26, 96)
    # The sides show through a glass.
    below_mm = np.linspace(0, level_mm, 8, endpoint=False)
    sides = dish.rings(dish.radius_at(below_mm) - 0.3, below_mm, 96)
    real = kind != "drink" and bool(scans.cutouts) and rng.random() < 0.45
    paint = _photo(rng, scans, radius_mm) if real else _paint(rng, base, palette, kind, scans)
    gloss, bump = (0.1, 0.3) if kind == "heap" else (log_uniform(rng, 0.1, 1), 0)
    parts = [Part(*skin(np.concatenate([sides, rings])), paint, Label.FOOD, gloss, bump)]
    area_mm2 = 4 * superellipse.box_share(dish.squareness) * radius_mm**2 / dish.narrowing
    rise_mm = np.average(rings[..., 2].mean(axis=1), weights=out) - level_mm
    toppings = {"drink": 0, "soup": pick(rng, {0: 5, 1: 2, 2: 1.5, 3: 1})}.get(
        kind, pick(rng, {0: 1 + 6 * real, 1: 6, 2: 2, 3: 1})
    )
    for index in range(toppings):
        whole = kind == "heap" and not index and not real
        own = palette if whole else paints.food_palette(rng)
        topping, layer_mm = _topping(rng, dish, own, base if whole else None, surface, radius_mm)
        parts.append(topping)
        rise_mm += layer_mm
    return Filled(parts, level_mm, dish.volume_ml(level_mm) + area_mm2 * rise_mm / 1000, base)


def _surface(rng: np.random.Generator, dish: Dish, level_mm: float, heaped: bool) -> Field:
    radius_mm = float(dish.radius_at(level_mm))
    width_mm = radius_mm / max(dish.narrowing, 1)
    dome_mm = heaped * width_mm * rng.choice([rng.uniform(-0.05, 0.15), rng.uniform(0, 0.5)])
    power, lumps = rng.uniform(1.6, 3.5), noise(rng, radius_mm * rng.uniform(0.3, 1), 2)
    rough_mm = heaped * min(rng.uniform(0.3, 3.5), 0.15 * level_mm)

    def height(points: np.ndarray) -> np.ndarray:
        out = np.minimum(dish.gauge(points) * dish.radius_mm / radius_mm, 1)
        dome = max(dome_mm, -0.4 * level_mm) * (1 - out**power)
        return level_mm + dome + rough_mm * lumps(points * [1, 1, 0]) * (1 - 0.8 * out**4)

    return height


def _paint(
    rng: np.random.Generator, base: np.ndarray, palette: str, kind: str, scans: Scans
) -> Paint:
    paint = paints.plain(base)
    if kind == "heap":
        mottled = paints.food_paint(rng, palette, scans.swatches)
        return paints.over(mottled, paints.plain(base * 0.8), lambda at: np.full(len(at), 0.6))
    if kind == "soup" or rng.random() < 0.3:
        swirl = paints.colour(rng, palette) * 0.3 + base * 0.7
        paint = paints.patches(rng, paint, swirl, log_uniform(rng, 5, 40), 0, 0.8)
    if kind == "soup" and rng.random() < 0.6:
        speck = paints.colour(rng, paints.food_palette(rng))
        paint = paints.patches(rng, paint, speck, rng.uniform(1.5, 5), rng.uniform(1.3, 2.3), 6)
    return paint


def _photo(rng: np.random.Generator, scans: Scans, radius_mm: float) -> Paint:
    """The largest square of food in a cut-out, mirrored to cover the surface."""
    cutout = scans.cutouts[rng.integers(len(scans.cutouts))]
    inwards = cv2.distanceTransform(np.pad(cutout.mask, 1).astype(np.uint8), cv2.DIST_C, 3)
    row, column = np.unravel_index(inwards.argmax(), inwards.shape)
    half = max(int(inwards.max()) - 2, 1)
    square = cutout.colours[row - 1 - half : row + half, column - 1 - half : column + half] * 1.15
    scale = len(cutout.colours) / radius_mm * rng.uniform(0.2, 0.45)
    return lambda points, faces: lookup(square, points[:, :2] * scale + half, cv2.BORDER_REFLECT)


def _topping(
    rng: np.random.Generator,
    dish: Dish,
    palette: str,
    colour: np.ndarray | None,
    surface: Field,
    radius_mm: float,
) -> tuple[Part, float]:
    """Morsels, all over if they have the fill's own colour; and the mean height that they add."""
    each = foods.morsel(rng)
    size = np.ptp(each[0], axis=0)
    spread, cover = (1, rng.uniform(1.3, 2.6)) if colour is not None else rng.uniform(0.15, 0.9, 2)
    area_mm2 = np.pi * (spread * radius_mm) ** 2 / dish.narrowing
    count = int(np.clip(cover * area_mm2 / (size[0] * size[1]), 3, 1500))
    outline = dish.rings(np.array([radius_mm - size[1] / 3]), np.zeros(1))[0]
    spots = outline[rng.integers(144, size=count)] * np.sqrt(rng.random((count, 1))) * spread
    spots += outline[rng.integers(144)] * (1 - spread) * rng.random()
    spots[:, 2] = -0.3 * size[2]
    base = paints.colour(rng, palette) if colour is None else colour
    part = foods.strewn(rng, palette, base, each, spots, surface, jumbled=True)
    # Nothing pokes through the wall.
    vertices, limit = part.vertices, dish.radius_at(part.vertices[:, 2]) / dish.radius_mm
    squeeze = np.minimum(1, limit / np.maximum(dish.gauge(vertices), 1e-6))
    vertices[:, :2] *= np.where(vertices[:, 2] < dish.depth_mm, squeeze, 1)[:, None]
    return part, 0.35 * size[2] * min(cover, 1) * spread**2
