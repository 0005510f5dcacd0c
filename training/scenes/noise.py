"""Smooth random fields over space, for textures and irregular shapes."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np
from numpy.typing import ArrayLike

Field = Callable[[np.ndarray], np.ndarray]

_CELL = 8
_TILE = cv2.resize(
    np.tile(np.random.default_rng(0).standard_normal((64, 64), np.float32), (3, 3)),
    None,
    fx=_CELL,
    fy=_CELL,
    interpolation=cv2.INTER_CUBIC,
)[512:1024, 512:1024].copy()


def lookup(image: np.ndarray, xy: np.ndarray, border: int = cv2.BORDER_WRAP) -> np.ndarray:
    """Bilinear samples of an image at (n, 2) points."""
    # OpenCV takes fewer than 32,768 points a row.
    padded = np.zeros((len(xy) // 1024 + 1, 1024, 2), np.float32)
    padded.reshape(-1, 2)[: len(xy)] = xy
    samples = cv2.remap(image, padded, None, cv2.INTER_LINEAR, borderMode=border)
    return samples.reshape(-1, *image.shape[2:])[: len(xy)]


def noise(rng: np.random.Generator, size_mm: ArrayLike, octaves: int = 3) -> Field:
    """A field of about unit variance whose largest features measure `size_mm` along each axis."""
    count = octaves + 1
    # Each layer is flat noise seen along its own direction, which together look solid.
    views = np.linalg.qr(rng.standard_normal((count, 3, 3)))[0][:, :, :2]
    frequencies = np.array([1, *2.0 ** np.arange(octaves)])
    views = (views / np.reshape(size_mm, (-1, 1)) * _CELL * frequencies[:, None, None]).astype("f")
    offsets = rng.uniform(0, 512, (count, 2)).astype("f")
    weights = frequencies**-0.6 / np.linalg.norm(frequencies**-0.6)

    def field(points: np.ndarray) -> np.ndarray:
        points = points.astype("f", copy=False)
        layers = zip(weights.tolist(), views, offsets, strict=True)
        return np.asarray(sum(w * lookup(_TILE, points @ view + at) for w, view, at in layers))

    return field


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick[Choice](rng: np.random.Generator, weighted: Mapping[Choice, float]) -> Choice:
    weights = np.array(list(weighted.values()), float)
    return list(weighted)[rng.choice(len(weights), p=weights / weights.sum())]
