"""What DINOv2 and the fitted heads tell of a photo: its dishes, and how thick their food is."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit, softmax

from perbite_core.arrays import Floats, Pixels
from perbite_core.geometry.camera import Vector
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast import labels
from perbite_core.models.fast.heads import DishGrids, Heads
from perbite_core.models.fast.labels import Extent, Kind, Label, Outline, Scalar
from perbite_core.models.fast.proposals import (
    boxes_of_other_food,
    boxes_voted,
    proposal,
    without_slivers,
)
from perbite_core.models.fast.runtime import network, precision_on
from perbite_core.records.predictions import Appearance, DishMaps, Inspection, Survey, Thickness
from perbite_core.vessels.rim import wells

_PROJECTION = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (768, 128))
"""Shortens a mean of features, and nearly keeps the angle between two."""
_FOOD_BIAS = 1.0
"""In logits. A smear taken for food costs more than a crumb that is missed."""
_DEEP = 0.08, 0.11
"""Depths over the width, between which the mirror image's say grows to a half."""


class DinoPrior:
    def __init__(self, dino: Path, device: str, precision: str) -> None:
        self.precision = precision_on(device, precision)
        self._dino = network("dino", dino / "model.safetensors", device)
        self._heads = Heads(device)

    def survey(self, pixels: Pixels) -> Survey:
        height, width, _ = pixels.shape
        picture = Roi(0, 0, width, height).crop(pixels, labels.DISH_PX)
        found = self._heads.dishes(self._outlining(picture), picture, False, width / height)
        shares = _per_patch(softmax(found.proposals, axis=0), found.boxes.shape[-1])
        votes = shares, found.boxes.reshape(4, -1), expit(found.box_quality).ravel()
        boxes = boxes_voted(*votes)
        boxes += boxes_of_other_food(softmax(found.labels, axis=0)[Label.FOOD], boxes)
        up = _up(found)
        boxes = without_slivers(boxes, width / height * -up[2])
        return Survey(tuple(proposal(box, kind, pixels.shape) for box, kind in boxes), up)

    def inspect(self, pixels: Pixels, roi: Roi) -> Inspection:
        picture = roi.crop(pixels, labels.DISH_PX)
        features = self._outlining(picture)
        found = self._with_mirror_image(self._heads.dishes(features, picture, True, 1), picture)
        shares, own = softmax(found.labels, axis=0), found.extents[Extent.OWN]
        food = _logit(shares[Label.FOOD] + shares[Label.INEDIBLE]) - _FOOD_BIAS
        others = *found.extents[[Extent.OPENING, Extent.WELLS]], _logit(shares[Label.INEDIBLE])
        maps = DishMaps(np.minimum(food, own + 1), _logit(shares[Label.FOREIGN]), own, *others)
        whole = _appearance(found)
        # A dish looks bare if no spot on it looks like food, whatever it looks like as a whole.
        likeliest = float(cv2.blur(expit(maps.food), (5, 5)).max())
        whole = replace(whole, food_probability=min(whole.food_probability, likeliest))

        def within(part: Floats) -> Appearance:
            on_food, on_dish = (part * one for one in (expit(maps.food), shares[Label.PLATE]))
            weights = _per_patch(np.array([on_food**2, on_dish]), features.shape[-1]) ** 2 + 1e-9
            fills, level, rise = np.average(found.filling.reshape(3, -1), 1, weights[0]).tolist()
            means = weights @ features.reshape(len(_PROJECTION), -1).T @ _PROJECTION
            means = (means / np.linalg.norm(means, axis=1, keepdims=True)).astype(float).round(3)
            return replace(
                whole,
                fills_probability=float(expit(fills)),
                level=level,
                rise=rise,
                food_embedding=tuple(means[0].tolist()),
                surface_embedding=tuple(means[1].tolist()),
            )

        hollows = wells(maps.wells) if whole.kind == "compartments" else []
        parts = (within(one.astype(np.float32)) for one in hollows)
        return Inspection(maps, within(expit(own)), _last_layer(features), tuple(parts))

    def label_probabilities(self, picture: Pixels, stretch: float) -> Floats:
        found = self._heads.dishes(self._outlining(picture), picture, True, stretch)
        return np.asarray(softmax(found.labels, axis=0).transpose(1, 2, 0))

    def thickness(self, crop: Pixels, input_channels: Floats) -> Thickness:
        features = self.features(crop)
        found = self._heads.thickness(features, crop, input_channels)
        return replace(found, features=_last_layer(features))

    def features(self, picture: Pixels) -> Floats:
        return self._dino(picture[None], precision=self.precision)[0]

    def _with_mirror_image(self, found: DishGrids, picture: Pixels) -> DishGrids:
        """A deep dish's volume hangs on its guessed depth, which a second look steadies."""
        looks = _appearance(found)
        weight = float(np.interp(looks.depth_per_width, _DEEP, [0, 0.5]))
        if not (weight and looks.kind in ("plate", "bowl", "cup")):
            return found
        mirrored = np.ascontiguousarray(picture[:, ::-1])
        other = self._heads.dishes(self._outlining(mirrored), mirrored, True, 1).mirrored()
        return DishGrids(*(a + weight * (b - a) for a, b in zip(found, other, strict=True)))

    def _outlining(self, picture: Pixels) -> Floats:
        """Always in full precision, since dishes and a video's frames are chosen by it."""
        return self._dino(picture[None])[0]


def _last_layer(features: Floats) -> Floats:
    """Only that one tells one food from another."""
    return features[0, : features.shape[1] // 2].transpose(1, 2, 0)


def _appearance(found: DishGrids) -> Appearance:
    def named(names: type[Kind | Outline], logits: Floats) -> dict[str, float]:
        shares = softmax(logits).tolist()
        return {one.name.lower(): round(shares[one], 4) for one in names}

    scalars = found.scalars.tolist()
    return Appearance(
        named(Kind, found.kind),
        named(Outline, found.outline),
        depth_per_width=math.exp(scalars[Scalar.LOG_DEPTH]),
        fullness=math.exp(scalars[Scalar.LOG_FULLNESS]),
        aspect=math.exp(max(scalars[Scalar.LOG_ASPECT], 0)),
        food_probability=float(expit(scalars[Scalar.SERVED])),
        up=_up(found),
        clear_probability=float(expit(scalars[Scalar.CLEAR])),
    )


def _up(found: DishGrids) -> Vector:
    """Where the direction of the tilt is unsure, the vector leans less, and is shorter than 1."""
    x, y, _ = found.up.tolist()
    return x, y, -math.sin(min(found.elevation.item(), math.pi / 2))


def _logit(probability: Floats) -> Floats:
    return np.asarray(np.log((probability + 1e-5) / (1 + 1e-5 - probability.clip(max=1))))


def _per_patch(grids: Floats, patches: int) -> Floats:
    """(n, patches squared) means."""
    size = patches, patches
    return np.array([cv2.resize(one, size, interpolation=cv2.INTER_AREA).ravel() for one in grids])
