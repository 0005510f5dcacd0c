"""Renders training examples and stores their DINOv2 features and targets, one file a seed.

python -m training.fit.examples regions|dishes|shapes|fruit FOODS OUT --count 1000
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import TypeAdapter
from pydantic_core import to_json

from perbite_core.geometry.camera import Camera
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast import labels
from perbite_core.models.fast.labels import Label
from perbite_core.models.fast.prior import DinoPrior
from perbite_core.models.fast.specs import PriorSpec
from perbite_core.reconstruction.prior.rays import cast_rays
from perbite_core.records.codec import mask_blob
from perbite_core.vessels.rim import fit_ellipse
from perbite_core.vessels.vessel import Vessel
from training.scenes import foods, fruit, plates
from training.scenes.noise import log_uniform, pick
from training.scenes.parts import joined
from training.scenes.rays import RayScene
from training.scenes.render import Renderer, develop
from training.scenes.scans import Scans

Example = dict[str, Any]


def region_examples(rng: np.random.Generator, scans: Scans, dino: DinoPrior) -> Iterator[Example]:
    meal = plates.meal(rng, scans, varied=True, eater=rng if rng.random() < 0.5 else None)
    renderer = Renderer(meal.parts)
    camera = plates.handheld(rng, meal.plate, _elevation_deg(rng), log_uniform(rng, 0.45, 1.35))
    whole = Roi(0, 0, camera.intrinsics.width, camera.intrinsics.height)
    example = {
        "whole": _features(dino, _picture(rng, renderer, camera, whole, labels.WHOLE_PHOTO_PX)),
        "whole_labels": _label_shares(renderer, camera, whole, labels.WHOLE_PHOTO_PX),
    }
    own = mask(renderer, camera, whole, Label.PLATE, Label.FOOD)
    if meal.kind != "none" and own.any():
        margin = labels.PLATE_MARGIN * rng.uniform(0.3, 1.8)
        roi = Roi.around(own, margin, labels.PLATE_MAX_STRETCH)
        example |= {
            "plate": _features(dino, _picture(rng, renderer, camera, roi, labels.PLATE_PX)),
            "plate_labels": _label_shares(renderer, camera, roi, labels.PLATE_PX),
        }
    yield example


def dish_examples(rng: np.random.Generator, scans: Scans, dino: DinoPrior) -> Iterator[Example]:
    meal = plates.meal(rng, scans, varied=True, eater=rng if rng.random() < 0.5 else None)
    if meal.kind == "none":
        return
    renderer = Renderer(meal.parts)
    # A phone that points down often saves its photo on its side.
    roll = pick(rng, {0: 8, 1: 1, 2: 0.3, 3: 1}) * np.pi / 2 + rng.normal(0, 0.1)
    camera = plates.handheld(rng, meal.plate, _elevation_deg(rng), log_uniform(rng, 0.5, 1.3), roll)
    whole = Roi(0, 0, camera.intrinsics.width, camera.intrinsics.height)
    own = mask(renderer, camera, whole, Label.PLATE, Label.FOOD)
    roi = Roi.around(own, labels.PLATE_MARGIN * rng.uniform(0.6, 1.4), labels.PLATE_MAX_STRETCH)
    yield {
        "features": _features(dino, _picture(rng, renderer, camera, roi, labels.INSPECTION_PX)),
        "food_share": mask(renderer, camera, roi, Label.FOOD).sum() / own.sum(),
        "depth_per_diameter": meal.plate.depth_mm / meal.plate.diameter_mm,
        "round_aspect": fit_ellipse(camera.project(meal.plate.rim_mm())).aspect,
        "kind": meal.kind,
        "camera": to_json(camera),
        "plate_mm": (meal.plate.diameter_mm, meal.plate.depth_mm),
        "dish": np.frombuffer(mask_blob("", own).read(), np.uint8),
    }


def shape_examples(
    rng: np.random.Generator, scans: Scans, dino: DinoPrior, serve: plates.Server = foods.serving
) -> Iterator[Example]:
    """One meal before and after, each from a viewpoint of its own."""
    seed = rng.integers(2**31)
    for eater in (None, rng):
        meal = plates.meal(
            np.random.default_rng(seed), scans, varied=False, eater=eater, serve=serve
        )
        yield from _shape_example(rng, meal, dino)


def _shape_example(
    rng: np.random.Generator, meal: plates.Scene, dino: DinoPrior
) -> Iterator[Example]:
    renderer = Renderer(meal.parts)
    served = RayScene(*joined([part for part in meal.parts if part.label == Label.FOOD]))
    camera = plates.handheld(rng, meal.plate, _elevation_deg(rng), log_uniform(rng, 0.55, 1.3))
    whole = Roi(0, 0, camera.intrinsics.width, camera.intrinsics.height)
    rough = mask(renderer, camera, whole, Label.FOOD)
    if rough.sum() < 600:
        return
    food = mask(renderer, camera, Roi.around(rough, 0.1), Label.FOOD, size=200)
    outline = cast_rays(camera, meal.plate, food)
    roi, grid = outline.roi, labels.THICKNESS_GRID

    pixels = roi.pixels(2 * grid)
    seen = renderer.see(camera, pixels)
    met = seen.label == Label.FOOD
    thickness = np.zeros(met.shape)
    rays = camera.rays(pixels[met])
    length = np.linalg.norm(rays, axis=1)
    thickness[met] = (
        served.length_inside(np.array(camera.position_mm), rays / length[:, None]) / length
    )

    def cell_mean(values: np.ndarray) -> np.ndarray:
        total, count = (
            a.reshape(grid, 2, grid, 2).sum((1, 3)) for a in (np.where(met, values, 0), met)
        )
        return (total / np.maximum(count, 1)).astype("f")

    picture = _picture(rng, renderer, camera, roi, labels.FOOD_PX)
    yield {
        "picture": picture,
        "features": _features(dino, picture),
        "input_channels": outline.input_channels.astype(np.float16),
        "known": cell_mean(np.ones(met.shape)) > 0,
        "thickness": cell_mean(thickness) / outline.size_mm,
        "front": cell_mean(seen.depth_mm) / outline.size_mm,
        "support": (outline.support_depth_mm / outline.size_mm).astype("f"),
        "camera": to_json(camera),
        "plate_mm": (meal.plate.diameter_mm, meal.plate.depth_mm),
        "food": np.frombuffer(mask_blob("", food).read(), np.uint8),
    }


def _elevation_deg(rng: np.random.Generator) -> float:
    probability = rng.random()
    return rng.uniform(
        *((6, 25) if probability < 0.08 else (78, 90) if probability < 0.3 else (25, 78))
    )


def _in_photo(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    size = camera.intrinsics.width, camera.intrinsics.height
    return np.asarray(((pixels >= 0) & (pixels < size)).all(axis=2))


def mask(
    renderer: Renderer, camera: Camera, roi: Roi, *wanted: Label, size: int = 128
) -> np.ndarray:
    seen = renderer.see(camera, roi.pixels(size))
    found = np.isin(seen.label, wanted) & seen.measured
    return roi.paste(found, (camera.intrinsics.height, camera.intrinsics.width)) > 0.5


def _picture(
    rng: np.random.Generator, renderer: Renderer, camera: Camera, roi: Roi, size: int
) -> np.ndarray:
    rendered = int(min(size * 1.1, roi.width * log_uniform(rng, 0.7, 1.5) + 16))
    radiance = renderer.shade(camera, roi.pixels(rendered), int(rng.integers(2**31)))
    return develop(rng, radiance, (size, size)) * _in_photo(camera, roi.pixels(size))[..., None]


def _label_shares(renderer: Renderer, camera: Camera, roi: Roi, size: int) -> np.ndarray:
    """Each label's share of each cell, at four cells to a patch, in 255ths."""
    pixels = roi.pixels(size // 14 * 8)
    label = renderer.see(camera, pixels).label * _in_photo(camera, pixels)
    shares = np.eye(len(Label), dtype=np.uint8)[label] * 255
    return cv2.resize(shares, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).transpose(2, 0, 1)


def _features(dino: DinoPrior, picture: np.ndarray) -> np.ndarray:
    return dino.features(picture)[0].astype(np.float16)


MAKERS: dict[str, Callable[[np.random.Generator, Scans, DinoPrior], Iterator[Example]]] = {
    "regions": region_examples,
    "shapes": shape_examples,
    "dishes": dish_examples,
    "fruit": partial(shape_examples, serve=fruit.serving),
}


def stored_view(example: Example) -> tuple[Camera, Vessel]:
    camera = TypeAdapter(Camera).validate_json(example["camera"].item())
    return camera, Vessel.round(*example["plate_mm"].tolist())


def generator(kind: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([list(MAKERS).index(kind), seed])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=MAKERS)
    parser.add_argument("foods", type=Path, help="folder of the scanned foods")
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    options.out.mkdir(parents=True, exist_ok=True)
    scans, dino = Scans.read(options.foods), PriorSpec().load("cpu")
    for seed in range(options.first, options.first + options.count):
        rng = generator(options.kind, seed)
        for index, example in enumerate(MAKERS[options.kind](rng, scans, dino)):
            np.savez(options.out / f"{seed:06}-{index}.npz", **example)


if __name__ == "__main__":
    main()
