"""Random surface colours for food, plates and tables."""

import colorsys
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import ImageColor

from training.scenes.noise import Field, log_uniform, lookup, noise, pick
from training.scenes.parts import Paint

BAKED = "d9a657 c8863c b06a2c e3c07e e8cf9a 9c5a24 dfae4a cf9b62 e6b84f"
MEAT = "7a4a2c 8f5b3e 5a3320 a9795a c79c7c b5553c 3d2417 d98a6a 9a3c30"
PALE = "f2ecdc efe6c4 f4f2ec e9dca8 f0e2b0 e4dccb"
GREEN = "4f7a2a 7fa53c 2f5220 a9c262 6d7a30"
BRIGHT = "c8281e e2571c f08a1c f2c52e e8d24a 8c1c2c 5a2a52 e87a6a d9401f"
SAUCE = "a8301a c2561c 6b3d1c d9a62c 55701f 8a5a2a e0c070"
BONE = "d9c8a0 b89a70 e6dcc4 8f7050"
SOUP = "e08a28 c8501e 8fa848 e6dcc0 f2eee4 c89a50 8a5a2a d9b860 a8301a b8a070"
DRINK = "2a1a10 3d2417 8a5a2a f08a1c f2c52e f4f2ec b08050 6a1420 c8a030"
SKIN = "f0c8a8 d9a47e b57a54 8a5638 5c3a28 e8b498"


def colour(rng: np.random.Generator, palette: str) -> np.ndarray:
    rgb = np.array(ImageColor.getrgb("#" + rng.choice(palette.split()))) / 255
    return np.clip(rgb * rng.normal(1, 0.06) + rng.normal(0, 0.015, 3), 0.02, 0.97).astype("f")


def food_palette(rng: np.random.Generator) -> str:
    return pick(rng, {BAKED: 4, MEAT: 3, PALE: 2, GREEN: 1.3, BRIGHT: 2})


def any_colour(rng: np.random.Generator) -> np.ndarray:
    hsv = rng.random(), rng.random() ** 1.3 * 0.85, rng.uniform(0.15, 0.95)
    return np.array(colorsys.hsv_to_rgb(*hsv), "f")


def plain(rgb: np.ndarray) -> Paint:
    return lambda points, faces: np.tile(rgb, (len(points), 1))


def over(below: Paint, above: Paint, cover: Field) -> Paint:
    def paint(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        share = np.clip(cover(points), 0, 1)[:, None]
        return below(points, faces) * (1 - share) + above(points, faces) * share

    return paint


def patches(
    rng: np.random.Generator,
    below: Paint,
    rgb: np.ndarray,
    size_mm: ArrayLike,
    threshold: float,
    sharpness: float,
) -> Paint:
    field = noise(rng, size_mm)
    return over(below, plain(rgb), lambda points: (field(points) - threshold) * sharpness)


def grainy(rng: np.random.Generator, below: Paint, size_mm: ArrayLike, strength: float) -> Paint:
    field = noise(rng, size_mm)
    return lambda points, faces: below(points, faces) * (1 + strength * field(points))[:, None]


def stripes(
    rng: np.random.Generator, period_mm: float, duty: float, angle: float | None = None
) -> Field:
    angle = rng.uniform(0, np.pi) if angle is None else angle
    direction = np.array([np.cos(angle), np.sin(angle), 0]) * 2 * np.pi / period_mm
    return lambda points: (np.sin(points @ direction) - np.cos(np.pi * duty)) * 5


def food_paint(
    rng: np.random.Generator, palette: str, swatches: tuple[np.ndarray, ...] = ()
) -> Paint:
    if len(swatches) and palette != PALE and rng.random() < 0.22:
        swatch = swatches[rng.integers(len(swatches))]
        view = np.vstack([np.linalg.qr(rng.normal(size=(2, 2)))[0], rng.normal(0, 0.7, 2)])
        view *= len(swatch) / log_uniform(rng, 50, 140)
        shift = rng.uniform(0, 200, 2)
        return lambda points, faces: lookup(swatch, points @ view + shift, cv2.BORDER_REFLECT)
    base = colour(rng, palette)
    paint = patches(rng, plain(base), colour(rng, palette), log_uniform(rng, 8, 50), -0.3, 0.5)
    for _ in range(rng.integers(3) if palette != PALE else 0):
        rgb = base * 0.55 if rng.random() < 0.5 else colour(rng, food_palette(rng))
        size_mm = log_uniform(rng, 2, 22) * np.array([1, rng.choice([1, 1, 5]), 1])
        paint = patches(rng, paint, rgb, size_mm, rng.uniform(0.2, 1.6), log_uniform(rng, 0.6, 8))
    if rng.random() < 0.1:
        paint = over(paint, plain(base * 0.5), stripes(rng, rng.uniform(8, 25), 0.25))
    return grainy(rng, paint, log_uniform(rng, 1.2, 6), log_uniform(rng, 0.01, 0.12))


def plate_paint(rng: np.random.Generator, gauge: Field, white: bool) -> Paint:
    """`gauge` is 0 in the middle of the dish and 1 on its rim."""
    base = np.full(3, rng.uniform(0.82, 0.96), "f") + rng.normal(0, 0.012, 3).astype("f")
    if not white and rng.random() < 0.5:
        base = any_colour(rng) if rng.random() < 0.55 else 0.08 + any_colour(rng) * 0.22
    paint = grainy(rng, plain(base), log_uniform(rng, 1.5, 30), log_uniform(rng, 0.002, 0.035))
    for _ in range(pick(rng, {0: 6, 1: 2.5, 2: 1})):
        paint = over(paint, plain(any_colour(rng)), _decoration(rng, gauge))
    return paint


def _decoration(rng: np.random.Generator, gauge: Field) -> Field:
    style = pick(
        rng, {"band": 3, "edge": 1.5, "rim": 1.5, "petals": 1.5, "floral": 1.5, "motifs": 1.5}
    )
    middle, half = rng.uniform(0.65, 0.98), log_uniform(rng, 0.008, 0.12)
    if style == "edge":
        middle, half = 1, rng.uniform(0.03, 0.08)
    elif style == "rim":
        middle, half = 1, rng.uniform(0.2, 0.45)
    elif style != "band":
        middle, half = (0.85, 0.12) if rng.random() < 0.65 else (0.4, 0.55)
    count, rings, field = rng.integers(8, 40), rng.uniform(15, 60), noise(rng, rng.uniform(5, 16))

    def cover(points: np.ndarray) -> np.ndarray:
        radius = gauge(points)
        band = np.clip((half - abs(radius - middle)) * 200, 0, 1)
        if style == "motifs":
            angle = np.arctan2(points[:, 1], points[:, 0])
            around = np.sin(count // 3 * angle)
            return (around - 0.7 - ((radius - middle) / half) ** 2 + 0.3 * field(points)) * 10
        if style == "petals":
            angle = np.arctan2(points[:, 1], points[:, 0])
            around = np.sin(count * angle)
            return band * (around * np.sin(rings * radius) - 0.3) * 8
        return band * (0.3 - abs(field(points) - 0.8)) * 12 if style == "floral" else band

    return cover


def smeared(
    rng: np.random.Generator, below: Paint, radius_mm: float, middle_mm: ArrayLike = 0
) -> Paint:
    """Sauce left on a plate: colour with no volume. It is pale where thin, and dark where thick."""
    streaks = noise(rng, log_uniform(rng, 3, 14) * np.array([1, rng.uniform(1, 4), 1]), 4)
    region, specks = noise(rng, 45, 2), noise(rng, rng.uniform(1.5, 4), 2)
    centre = rng.normal(0, 0.2 * radius_mm, 2) + np.asarray(middle_mm)
    threshold, density = rng.uniform(-0.9, 1.2), log_uniform(rng, 0.3, 2)
    sauce, mottle, grit = colour(rng, SAUCE), rng.uniform(0.25, 0.8), rng.uniform(1.2, 3)

    def paint(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        outwards = 5 * np.sum((points[:, :2] - centre) ** 2, axis=1) / radius_mm**2
        amount = 0.7 * region(points) - threshold - outwards
        film = np.clip((amount + mottle * streaks(points)) * density, 0, 1.4)
        film += np.clip((specks(points) + np.minimum(amount, 0) * 0.5 - grit) * 4, 0, 1.3)
        glaze = below(points, faces)
        return (glaze + (0.9 - glaze) * np.minimum(film, 0.6)[:, None]) * sauce ** film[:, None]

    return paint


def puddled(
    rng: np.random.Generator, below: Paint, radius_mm: float, middle_mm: ArrayLike = 0
) -> Paint:
    """Thin gravy that has run together: even, with a sharp edge, and often along the wall."""
    shore, sauce = noise(rng, radius_mm * rng.uniform(0.3, 0.9), 3), colour(rng, SAUCE)
    threshold, density = rng.uniform(-1, 0.6), log_uniform(rng, 0.35, 1.5)
    ring = rng.choice([0, rng.uniform(0.4, 0.65)])

    def paint(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        out = np.linalg.norm(points[:, :2] - np.asarray(middle_mm), axis=1) / radius_mm
        depth = 0.8 * shore(points) - threshold - (7 + 20 * ring) * (out - ring) ** 2
        film = np.clip(8 * depth, 0, 1) * np.clip(0.6 + 0.4 * depth, 0, 1.2) * density
        return below(points, faces) * sauce ** film[:, None]

    return paint


def filmed(rng: np.random.Generator, below: Paint, rgb: np.ndarray, up_to_mm: float) -> Paint:
    """What soup leaves on a wall as its level falls."""
    drips, strength = noise(rng, np.array([1, 1, 4]) * rng.uniform(3, 14)), rng.uniform(0.1, 0.6)
    return over(
        below,
        plain(rgb),
        lambda at: (
            np.clip(up_to_mm - at[:, 2], 0, 1) * np.clip(strength + 0.25 * drips(at), 0, 0.7)
        ),
    )


def _faint(field: Field, points: np.ndarray) -> np.ndarray:
    return np.clip(field(points), 0, 0.55)


def table_paint(rng: np.random.Generator) -> Paint:
    style = pick(rng, {"wood": 4, "plain": 2, "white": 1.5, "check": 1.5, "stone": 2, "print": 1.6})
    base = any_colour(rng)
    if style == "wood":
        grain = log_uniform(rng, 3, 20)
        wood = plain(colour(rng, BAKED + " 5a3320 7a4a2c 8f5b3e"))
        return grainy(rng, wood, (grain, grain * 25, grain), log_uniform(rng, 0.02, 0.16))
    if style == "white" or (style == "print" and rng.random() < 0.5):
        base = base * 0.1 + rng.uniform(0.65, 0.85)
    paint = plain(base)
    if style == "check":
        period, angle, other = log_uniform(rng, 12, 90), rng.uniform(0, 3), plain(any_colour(rng))
        for quarter in range(rng.integers(1, 3)):
            lines = stripes(rng, period, 0.5, angle + quarter * np.pi / 2)
            paint = over(paint, other, partial(_faint, lines))
    if style == "stone":
        paint = grainy(rng, paint, log_uniform(rng, 4, 90), rng.uniform(0.05, 0.2))
    if style == "print":
        for _ in range(rng.integers(1, 4)):
            ink = any_colour(rng) if rng.random() < 0.6 else colour(rng, food_palette(rng))
            paint = patches(rng, paint, ink, log_uniform(rng, 6, 70), rng.uniform(0.5, 1.3), 10)
    return grainy(rng, paint, 2.5, log_uniform(rng, 0.004, 0.06))
