"""One plate of food on a table, and a camera that a person might hold over it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.models.fast.labels import Label
from perbite_core.vessels.vessel import Vessel
from training.scenes import foods, paints, tableware
from training.scenes.noise import pick
from training.scenes.parts import Part, rotation_z
from training.scenes.scans import Scans
from training.scenes.tableware import TABLE_MM

Server = Callable[..., list[Part]]
"""With the arguments of `foods.serving`."""


@dataclass(frozen=True)
class Scene:
    parts: list[Part]
    plate: Vessel


def meal(
    rng: np.random.Generator,
    scans: Scans,
    *,
    eater: np.random.Generator | None = None,
    serve: Server = foods.serving,
) -> Scene:
    dish = tableware.dish(rng, pick(rng, {"plate": 7, "deep": 0.9, "bowl": 0.15}))
    white_on_white = rng.random() < 0.1
    parts = [*table(rng), replace(glazed(rng, dish, white_on_white), dish=1)]
    palette = paints.PALE if white_on_white else None
    served = serve(rng, dish.floor, dish.radius_mm, scans, palette, eater)
    parts += [replace(part, dish=1) for part in served] + clutter(rng, dish, 0.3)
    return Scene(parts, Vessel.round(2 * dish.radius_mm, dish.depth_mm))


def table(rng: np.random.Generator) -> list[Part]:
    top = tableware.sheet(rng, rng.uniform(280, 900, 2), paints.table_paint(rng), Label.BACKGROUND)
    parts = [top.moved([0, 0, TABLE_MM], rotation_z(rng.uniform(0, 7)))]
    if rng.random() < 0.35:
        half_mm = rng.uniform(130, 260, 2)
        mat = tableware.sheet(rng, half_mm, paints.table_paint(rng), Label.BACKGROUND)
        parts.append(
            mat.moved([*rng.normal(0, 40, 2), TABLE_MM + 2], rotation_z(rng.normal(0, 0.4)))
        )
    return parts


def glazed(rng: np.random.Generator, dish: tableware.Dish, white: bool) -> Part:
    paint = paints.plate_paint(rng, dish.gauge, white)
    if rng.random() < 0.5:
        paint = paints.smeared(rng, paint, dish.radius_mm)
    return dish.part(rng, paint)


def clutter(rng: np.random.Generator, dish: tableware.Dish, amount: float) -> list[Part]:
    radius = dish.radius_mm
    parts: list[Part] = []

    def lay(things: list[Part], out_mm: float, height_mm: float, heading: float) -> None:
        azimuth = rng.uniform(0, 2 * np.pi)
        spot = rotation_z(azimuth)[:, 0] * out_mm + [0, 0, height_mm]
        parts.extend(thing.moved(spot, rotation_z(azimuth + heading)) for thing in things)

    beside = TABLE_MM + 3
    for _ in range(rng.integers(3)):
        lay(tableware.cutlery(rng), radius + rng.uniform(15, 50), beside, rng.uniform(-1.6, 1.6))
    for _ in range(rng.binomial(2, 0.2 * amount)):
        lay(tableware.cutlery(rng), radius * rng.uniform(0, 0.7), dish.depth_mm, rng.normal(0, 1))
    if rng.random() < 0.25:
        lay([tableware.coin(rng)], radius + rng.uniform(15, 70), beside, 0)
    if rng.random() < 0.15 * amount:
        out_mm = radius * rng.uniform(0.3, 0.6)
        lay([tableware.coin(rng)], out_mm, dish.floor(np.array([[out_mm + 12, 0]]))[0], 0)
    if rng.random() < 0.25:
        lay([tableware.napkin(rng)], radius + rng.uniform(40, 90), beside, rng.uniform(0, 3))
    if rng.random() < 0.08 * amount:
        lay([tableware.napkin(rng)], radius * rng.uniform(0.3, 1), dish.depth_mm, rng.uniform(0, 3))
    if rng.random() < 0.3 * amount:
        lay([tableware.oddment(rng)], radius + rng.uniform(70, 130), beside, rng.uniform(0, 3))
    if rng.random() < 0.1 * amount:
        lay(
            tableware.hand(rng),
            radius * rng.uniform(0.1, 1),
            dish.depth_mm + 20,
            rng.normal(0, 0.4),
        )
    return parts


def any_elevation_deg(rng: np.random.Generator, grazing: float = 0.08) -> float:
    return rng.uniform(*pick(rng, {(6, 25): grazing, (78, 90): 0.24, (25, 78): 0.7}))


def handheld(
    rng: np.random.Generator, plate: Vessel, elevation_deg: float, fill: float, roll: float = 0
) -> Camera:
    """A camera in which the plate spans about `fill` of the photo's shorter side."""
    size = pick(rng, {(1024, 768): 6.5, (768, 1024): 2, (1280, 720): 1, (768, 768): 0.5})
    intrinsics = Intrinsics.from_35mm(
        *size, rng.uniform(23, 36) if rng.random() < 0.9 else rng.uniform(36, 70)
    )
    distance_mm = intrinsics.focal_px * plate.length_mm / (fill * min(size))
    up, around = np.radians(min(elevation_deg, 89.5)), rng.uniform(0, 2 * np.pi)
    position = rotation_z(around) @ [np.cos(up), 0, np.sin(up)] * distance_mm + [
        0,
        0,
        plate.depth_mm,
    ]
    level = Camera.looking_at(intrinsics, position, np.array([0, 0, plate.depth_mm]))
    right, down, _ = np.array(level.axes)
    aim = np.array([0, 0, 15]) + rng.normal(0, 0.07, 2) @ [right, down] * distance_mm
    forward = (aim - position) / np.linalg.norm(aim - position)
    right = right - (right @ forward) * forward
    right /= np.linalg.norm(right)
    axes = rotation_z(rng.normal(roll, 0.05)) @ np.array([right, np.cross(forward, right), forward])
    return Camera.posed(intrinsics, position, axes)
