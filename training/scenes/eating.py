"""Renders eating videos with known volumes: a moving camera, motion blur and a reaching hand.

    python -m training.scenes.eating OUT --count 20 --first 0

Each state is rendered once. The head's turning is then an exact warp of that picture, and its
shift is the step to the next state's viewpoint. OUT gets the videos, `manifest.csv`, and for
each video a JSON of its true states.
"""

import argparse
import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.geometry.roi import Roi
from perbite_core.vessels.vessel import Vessel
from training.scenes import foods, paints, plates, shapes, tableware
from training.scenes.noise import pick
from training.scenes.parts import Part, rotation_z
from training.scenes.render import Renderer, develop
from training.scenes.scans import Scans

FOCAL_35MM = 24
STILL = Intrinsics.from_35mm(1024, 640, FOCAL_35MM * 0.8)
"""Wider than the video, so that the head can turn within it."""


@dataclass(frozen=True)
class Scene:
    """The table between two reaches of the hand."""

    picture: np.ndarray
    hand: np.ndarray
    """RGBA, as the hand is at the food."""
    volume_ml: float
    event: str
    """What led to it: served, bite, touch or lift."""


def meal_scenes(rng: np.random.Generator, bites: int) -> tuple[list[Scene], float]:
    dish = tableware.dish(rng, "plate")
    plate = Vessel.round(2 * dish.radius_mm, dish.depth_mm)
    laid = [*plates.table(rng), dish.part(rng, paints.plate_paint(rng, dish.gauge, False))]
    fork = tableware.cutlery(rng)
    laid += [part.moved([dish.radius_mm + 35, 60, -5], rotation_z(-1.5)) for part in fork]
    shape = shapes.roughened(rng, pick(rng, {shapes.slab: 3, shapes.lump: 2, shapes.roll: 1})(rng))
    palette, look, light, finish = paints.food_palette(rng), *rng.integers(2**31, size=3).tolist()
    pose = rotation_z(rng.uniform(0, 7))
    steps = np.cumsum(rng.uniform(0.6, 1.4, bites))
    fronts = shape.half_mm[0] * (0.7 - 1.1 * steps / steps[-1])

    def food(eaten: int) -> list[Part]:
        def gone(points: np.ndarray) -> np.ndarray:
            return fronts[eaten - 1] - points[:, 0] + 2.5 * np.cos(points[:, 1] / 5)

        own = np.random.default_rng(look)
        part = foods.food_part(own, shape, palette, Scans(), gone if eaten else None)
        return [foods.resting(part.moved([0, 0, 0], pose), dish.floor)] if part else []

    story: list[tuple[str, int | None]] = [("served", 0)]
    for eaten in range(1, bites + 1):
        aside = pick(rng, {None: 7, "touch": 1.5, "lift": 1.5})
        if aside:
            story.append((aside, eaten - 1 if aside == "touch" else None))
        story.append(("bite", eaten))

    scenes, up, around = [], rng.uniform(40, 62), rng.normal(0, 0.2)
    reach = tableware.hand(rng)
    for event, taken in story:
        up, around = np.clip(up + rng.normal(0, 1.5), 35, 68), around + rng.normal(0, 0.04)
        direction = rotation_z(around) @ [0, -np.cos(np.radians(up)), np.sin(np.radians(up))]
        position = direction * plate.length_mm * rng.normal(1.7, 0.04)
        camera = Camera.looking_at(STILL, position, np.zeros(3))
        served = [] if taken is None else food(taken)
        volume_ml = sum(trimesh.Trimesh(one.vertices, one.faces).volume for one in served) / 1000
        heading = rotation_z(rng.normal(-0.7, 0.3))
        hand = [replace(p.moved([-15, 10, 55], heading), dish=1) for p in reach]
        picture, _ = _shot(laid + served, camera, light, finish, 800)
        reaching, alpha = _shot(laid + hand, camera, light, finish, 400)
        scenes.append(Scene(picture, np.dstack([reaching, alpha]), volume_ml, event))
    return scenes, plate.length_mm


def _shot(
    parts: list[Part], camera: Camera, light: int, finish: int, samples: int
) -> tuple[np.ndarray, np.ndarray]:
    size, renderer = (STILL.width, STILL.height), Renderer(parts)
    pixels = Roi(0, 0, *size).pixels(samples)
    seen = renderer.see(camera, pixels)
    picture = develop(np.random.default_rng(finish), renderer.shade(seen, light), size)
    marked = seen.dish * 255
    return picture, cv2.resize(marked, size)


def film(
    rng: np.random.Generator,
    scenes: list[Scene],
    path: Path,
    size: tuple[int, int],
    fps: int,
    pause_s: float,
) -> list[dict[str, object]]:
    """Writes the video, and returns when each scene was steadily in view."""
    intrinsics, phases = Intrinsics.from_35mm(*size, FOCAL_35MM), rng.uniform(0, 7, (3, 3))
    spans, clock = [], rng.choice([0.0, 1.5])  # Some recordings begin with the hand in the way.
    for _ in scenes:
        spans.append((clock, clock + pause_s * rng.uniform(0.6, 1.4)))
        clock = spans[-1][1] + rng.uniform(2, 3.5)
    glances = [(a + b) / 2 for a, b in spans if b - a > 4 and rng.random() < 0.25]

    def warp(time_s: float) -> np.ndarray:
        sway = np.sin(time_s * np.array([[0.5], [1.7], [6.0]]) + phases).T @ [0.035, 0.012, 0.004]
        away = sum(np.exp(-(((time_s - at) / 0.45) ** 2)) for at in glances)
        head = Rotation.from_rotvec(sway + np.array([0.7 * away, 0, 0])).as_matrix()
        return STILL.matrix @ head @ np.linalg.inv(intrinsics.matrix)

    with av.open(path, "w") as video:
        stream = video.add_stream("h264", fps, {"preset": "ultrafast", "crf": "23", "g": "60"})
        stream.cctx.width, stream.cctx.height = size
        for number in range(int((spans[-1][1] + rng.choice([0.0, 1.5])) * fps)):
            picture = _table_at(number / fps, scenes, spans)
            moves = (warp(number / fps + shutter) for shutter in (0, 1 / 60))
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            first, second = (
                cv2.warpPerspective(
                    picture, move, size, flags=flags, borderMode=cv2.BORDER_REPLICATE
                )
                for move in moves
            )
            blurred = np.asarray(cv2.addWeighted(first, 0.5, second, 0.5, 0), np.uint8)
            frame = av.VideoFrame.from_ndarray(blurred, "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, fps)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return [
        {"event": one.event, "volume_ml": one.volume_ml, "start_s": start, "end_s": end}
        for one, (start, end) in zip(scenes, spans, strict=True)
    ]


def _table_at(
    time_s: float, scenes: list[Scene], spans: Sequence[tuple[float, float]]
) -> np.ndarray:
    index = int(np.argmin([max(start - time_s, time_s - end) for start, end in spans]))
    outside_s = max(spans[index][0] - time_s, time_s - spans[index][1])
    if outside_s <= 0:
        return scenes[index].picture
    shift = max(1 - outside_s / 0.6, 0) ** 2 * np.array([350, 300])
    hand = cv2.warpAffine(
        scenes[index].hand, np.column_stack([np.eye(2), shift]), (STILL.width, STILL.height)
    )
    alpha = hand[..., 3].astype("f") / 255
    return cv2.blendLinear(hand[..., :3].copy(), scenes[index].picture, alpha, 1 - alpha)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--height", type=int, default=432)
    parser.add_argument("--fps", type=int, default=10)
    parser.add_argument("--bites", type=int, default=4)
    parser.add_argument("--pause", type=float, default=4, help="seconds between reaches")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    rows: list[tuple[object, ...]] = [("item", "video", "plate_diameter_mm", "focal_35mm")]
    size = options.height * 16 // 9, options.height
    for seed in range(options.first, options.first + options.count):
        rng, path = np.random.default_rng([3, seed]), options.out / f"meal{seed}.mp4"
        scenes, diameter_mm = meal_scenes(rng, options.bites)
        truth = film(rng, scenes, path, size, options.fps, options.pause)
        path.with_suffix(".json").write_text(json.dumps(truth))
        rows.append((path.stem, path.name, round(diameter_mm, 1), FOCAL_35MM))
    with (options.out / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main()
