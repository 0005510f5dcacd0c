"""A laid table, and a camera that a person might hold over it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.models.fast.labels import Label
from perbite_core.vessels.plate import Plate
from training import foods, paints, tableware
from training.noise import log_uniform, pick
from training.parts import Part, rotation_z
from training.scans import Scans

TABLE_MM = -8.0

Server = Callable[..., list[Part]]
"""With the arguments of `foods.serving`."""


@dataclass(frozen=True)
class Scene:
    parts: list[Part]
    plate: Plate
    kind: str


def meal(
    rng: np.random.Generator,
    scans: Scans,
    *,
    varied: bool,
    eater: np.random.Generator | None = None,
    serve: Server = foods.serving,
) -> Scene:
    """With `varied`, also what cannot be measured: no plate, odd dishes, nothing to eat."""
    kinds = {"plate": 7, "deep": 2.2 if varied else 0.9, "bowl": 0.15}
    odd = {"bowl": 2.2, "square": 0.4, "oval": 1.5, "none": 0.8}
    kind = pick(rng, kinds | odd if varied else kinds)
    dish = tableware.dish(rng, kind)
    white_on_white = rng.random() < 0.1
    parts = table(rng)
    if kind == "none":
        dish = replace(dish, heights_mm=dish.heights_mm * 0 + TABLE_MM + 2)
    else:
        parts.append(replace(_glazed(rng, dish, white_on_white), measured=True))
    if not varied or kind == "none" or rng.random() > 0.17:
        palette = paints.PALE if white_on_white else None
        room_mm = dish.radius_mm * (0.75 if kind in ("bowl", "oval") else 1)
        served = serve(rng, dish.floor, room_mm, scans, palette, eater)
        parts += [replace(part, measured=True) for part in served]
    parts += _clutter(rng, dish, 1 if varied else 0.3)
    if varied and kind != "none":
        parts += _neighbours(rng, dish.radius_mm, scans)
    return Scene(parts, Plate(2 * dish.radius_mm, dish.depth_mm), kind)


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


def _glazed(rng: np.random.Generator, dish: tableware.Dish, white: bool) -> Part:
    paint = paints.plate_paint(rng, dish.radius_mm, white)
    if rng.random() < 0.5:
        paint = paints.smeared(rng, paint, dish.radius_mm)
    return dish.part(rng, paint)


def _clutter(rng: np.random.Generator, dish: tableware.Dish, amount: float) -> list[Part]:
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
    if rng.random() < 0.05 * amount:
        lay([tableware.napkin(rng)], radius * 0.8, dish.depth_mm, rng.uniform(0, 3))
    if rng.random() < 0.25 * amount:
        lay([tableware.cup(rng)], radius + rng.uniform(50, 110), beside + 3, 0)
    if rng.random() < 0.1 * amount:
        lay(
            tableware.hand(rng),
            radius * rng.uniform(0.1, 1),
            dish.depth_mm + 20,
            rng.normal(0, 0.4),
        )
    return parts


def _neighbours(rng: np.random.Generator, radius_mm: float, scans: Scans) -> list[Part]:
    parts, azimuth = [], rng.uniform(0, 7)
    for _ in range(pick(rng, {0: 6, 1: 2, 2: 2})):
        other = tableware.dish(rng, pick(rng, {"plate": 3, "deep": 1, "bowl": 1}))
        azimuth += rng.uniform(1.2, 2.5)
        spot = rotation_z(azimuth)[:, 0] * (radius_mm + other.radius_mm + log_uniform(rng, 1, 60))
        served = foods.serving(rng, other.floor, other.radius_mm * 0.8, scans)
        parts += [part.moved(spot) for part in [_glazed(rng, other, False), *served]]
    return parts


def handheld(
    rng: np.random.Generator, plate: Plate, elevation_deg: float, fill: float, roll: float = 0
) -> Camera:
    """A camera in which the plate spans about `fill` of the photo's shorter side."""
    size = (1024, 768) if rng.random() < 0.75 else (768, 1024)
    intrinsics = Intrinsics.from_35mm(
        *size, rng.uniform(23, 36) if rng.random() < 0.9 else rng.uniform(36, 70)
    )
    distance_mm = intrinsics.focal_px * plate.diameter_mm / (fill * 768)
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
