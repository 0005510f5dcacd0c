"""Examples for the thickness head: the food on one plate, before and after."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from pydantic import TypeAdapter
from pydantic_core import to_json

from perbite_core.geometry.camera import Camera
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast import labels
from perbite_core.models.fast.heads import detail_of
from perbite_core.models.fast.labels import Label
from perbite_core.reconstruction.prior.rays import cast_rays
from perbite_core.records.codec import mask_blob
from perbite_core.vessels.vessel import Vessel
from training.fit.dish_examples import Example, in_photo
from training.scenes import foods, plates
from training.scenes.noise import log_uniform
from training.scenes.parts import joined
from training.scenes.rays import RayScene
from training.scenes.render import Renderer, degraded, develop
from training.scenes.scans import Scans

Features = Callable[[np.ndarray], np.ndarray]


def shape_examples(
    rng: np.random.Generator, scans: Scans, dino: Features, serve: plates.Server = foods.serving
) -> Iterator[Example]:
    """One meal before and after, each from a viewpoint of its own."""
    seed = rng.integers(2**31)
    for eater in (None, rng):
        meal = plates.meal(np.random.default_rng(seed), scans, eater=eater, serve=serve)
        yield from _shape_example(rng, meal, dino)


def _shape_example(
    rng: np.random.Generator, meal: plates.Scene, dino: Features
) -> Iterator[Example]:
    renderer = Renderer(meal.parts)
    served = RayScene(*joined([part for part in meal.parts if part.label == Label.FOOD]))
    camera = plates.handheld(
        rng, meal.plate, plates.any_elevation_deg(rng), log_uniform(rng, 0.55, 1.3)
    )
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
    changed, mirror = _changed(rng, picture), slice(None, None, rng.choice([-1, 1]))
    yield {
        "picture": detail_of(picture),
        "features": dino(picture),
        "changed_picture": detail_of(changed),
        "changed_features": dino(changed[:, mirror])[..., mirror],
        "input_channels": outline.input_channels.astype(np.float16),
        "known": cell_mean(np.ones(met.shape)) > 0,
        "thickness": cell_mean(thickness) / outline.size_mm,
        "front": cell_mean(seen.depth_mm) / outline.size_mm,
        "support": (outline.support_depth_mm / outline.size_mm).astype("f"),
        "camera": to_json(camera),
        "plate_mm": (meal.plate.length_mm, meal.plate.depth_mm),
        "food": np.frombuffer(mask_blob("", food).read(), np.uint8),
    }


def mask(
    renderer: Renderer, camera: Camera, roi: Roi, *wanted: Label, size: int = 128
) -> np.ndarray:
    seen = renderer.see(camera, roi.pixels(size))
    found = np.isin(seen.label, wanted) & (seen.dish == 1)
    return roi.paste(found, (camera.intrinsics.height, camera.intrinsics.width)) > 0.5


def _picture(
    rng: np.random.Generator, renderer: Renderer, camera: Camera, roi: Roi, size: int
) -> np.ndarray:
    rendered = int(min(size * 1.1, roi.width * log_uniform(rng, 0.7, 1.5) + 16))
    radiance = renderer.shade(renderer.see(camera, roi.pixels(rendered)), int(rng.integers(2**31)))
    return develop(rng, radiance, (size, size)) * in_photo(camera, roi.pixels(size))[..., None]


def _changed(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """Saved again at another size and in other colours, and cropped by a slightly other mask."""
    side, saved_side = len(picture), int(len(picture) * log_uniform(rng, 0.45, 1.4))
    saved = degraded(rng, cv2.resize(picture, (saved_side,) * 2, interpolation=cv2.INTER_AREA))
    centre = (side / 2 + rng.normal(0, 40, 2)).tolist()
    zoom = cv2.getRotationMatrix2D(centre, 0, rng.normal(1, 0.012))
    zoom[:, 2] = zoom[:, 2] + rng.normal(0, 0.8, 2)
    restored = cv2.resize(saved, (side, side))
    return np.asarray(cv2.warpAffine(restored, zoom, (side, side), borderMode=cv2.BORDER_REPLICATE))


def stored_view(example: Example) -> tuple[Camera, Vessel]:
    camera = TypeAdapter(Camera).validate_json(example["camera"].item())
    return camera, Vessel.round(*example["plate_mm"].tolist())
