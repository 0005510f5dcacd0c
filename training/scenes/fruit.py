"""Round fruit with a hollow at each pole, which from above could pass for a flat ring or a bun."""

from dataclasses import replace

import numpy as np

from training.scenes import foods, paints, shapes
from training.scenes.noise import Field, log_uniform, noise, pick
from training.scenes.parts import Paint, Part, rotation_z
from training.scenes.scans import Scans


def serving(
    rng: np.random.Generator,
    floor: Field,
    radius_mm: float,
    scans: Scans,
    palette: str | None = None,
    eater: np.random.Generator | None = None,
) -> list[Part]:
    """As `foods.serving`, of one fruit."""
    whole, look = fruit(rng), rng.integers(2**31)
    hand = eater or rng
    part = None
    for eaten in [shapes.eaten_part(eater, whole) for _ in range(2) if eater] + [None]:
        part = part or foods.food_part(
            np.random.default_rng(look), whole, paints.PALE, scans, eaten
        )
    centre = rotation_z(hand.uniform(0, 7))[:, 0] * hand.uniform(0, 0.3) * radius_mm
    return foods.set_down(hand, part, centre, floor) if part else []


def fruit(rng: np.random.Generator) -> shapes.Shape:
    radius, squash = rng.uniform(22, 50), rng.uniform(0.8, 1.1)
    power, taper = rng.uniform(2, 2.5), rng.normal(0.04, 0.07)
    hollow, hollow_width = rng.uniform(0.03, 0.35), rng.uniform(0.15, 0.4)
    lobes, lobe_depth = rng.integers(2, 7), rng.uniform(0, 0.03)

    def distance(points: np.ndarray) -> np.ndarray:
        x, y, z = (points / radius).T
        out = np.hypot(x, y) / (1 + taper * z + lobe_depth * np.cos(lobes * np.arctan2(y, x)))
        up = abs(z) / squash + hollow * np.exp(-((out / hollow_width) ** 2))
        return ((out**power + up**power) ** (1 / power) - 1) * radius

    half_mm = radius * np.array([1.15, 1.15, squash])
    rough = shapes.roughened(rng, shapes.Shape(distance, half_mm))
    shape = rough if rng.random() < 0.3 else shapes.Shape(distance, half_mm)
    return replace(shape, paint=_peel(rng, radius))


def _peel(rng: np.random.Generator, radius_mm: float) -> Paint:
    def tone() -> np.ndarray:
        return paints.colour(rng, pick(rng, {paints.BRIGHT: 5, paints.GREEN: 1, paints.BAKED: 1}))

    paint = paints.patches(rng, paints.plain(tone()), tone(), radius_mm, rng.normal(), 0.6)
    streaks, fineness = noise(rng, 1, 3), log_uniform(rng, 2, 14)
    strength, crown = rng.uniform(0, 0.7), rng.uniform(0.1, 0.5)

    def along_meridians(points: np.ndarray) -> np.ndarray:
        around = points / (np.hypot(points[:, :1], points[:, 1:2]) + 1) * fineness
        around[:, 2] = points[:, 2] / radius_mm
        return 0.2 + strength * streaks(around)

    def within(share: float) -> Field:
        return lambda points: 2 - 2 * np.hypot(points[:, 0], points[:, 1]) / (share * radius_mm)

    paint = paints.over(paint, paints.plain(tone()), along_meridians)
    paint = paints.over(paint, paints.plain(tone()), lambda points: 0.4 * within(crown)(points))
    paint = paints.over(paint, paints.plain(paints.colour(rng, paints.MEAT) * 0.6), within(0.09))
    return paints.grainy(rng, paint, 1.5, log_uniform(rng, 0.01, 0.07))
