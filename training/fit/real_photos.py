"""Real photos as examples. They are model-labelled: by an earlier dish head, checked against SAM.

Whatever the two disagree on is left out of the loss.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from perbite_core.geometry.camera import Intrinsics
from perbite_core.geometry.masks import convex_hull, dilated, hull_points, iou
from perbite_core.geometry.roi import Roi
from perbite_core.inputs.photos import read_photo
from perbite_core.models.fast import labels, snapping
from perbite_core.models.fast.labels import Extent, Kind, Label, Proposal
from perbite_core.models.fast.networks.backbones import SamDecoder, SamEncoder
from perbite_core.models.fast.prior import DinoPrior
from perbite_core.models.fast.specs import Sam2Spec
from perbite_core.models.fast.torch_runtime import TorchNetwork
from perbite_core.scale.pose import Shape, Tilt, fit_table
from perbite_core.segmentation.finding import Found, find_dishes
from training.fit.dish_examples import SIDE, UNKNOWN, Example, jittered, packed
from training.scenes.render import degraded
from training.scenes.scans import Cutout

_INEDIBLE = {1, 2, 3, 4, 6, 10, 13}
"""Of the plate waste set's classes: cores, peel, bones and shells."""
_LEAST_MERIT = -1.0
_FROM_ABOVE = Tilt(np.array([0, 0, -1.0]), 0.3)


@dataclass(frozen=True)
class Labelled:
    pixels: np.ndarray
    label: np.ndarray
    instance: np.ndarray
    kinds: list[int]
    """Of each instance, from 1."""


class Sam:
    """At twice the product's size, so that it draws a rim finely."""

    SIDE = 448

    def __init__(self) -> None:
        folder = Sam2Spec().weight_sources()[0].fetch()
        self._encoder, self._decoder = (
            TorchNetwork(part(folder, self.SIDE).eval(), "cpu", batched=False)
            for part in (SamEncoder, SamDecoder)
        )

    def answers(self, picture: np.ndarray, masks: list[np.ndarray]) -> np.ndarray:
        return self._decoder(*self._encoder(picture[None]), *snapping.prompts_for(masks))[0]


def photos_in(data: Path) -> list[Path]:
    return [*sorted(data.glob("nutrition5k/photos/*")), *sorted(data.glob("plate_waste/images/*"))]


def labelled(path: Path, prior: DinoPrior, sam: Sam) -> Labelled:
    pixels = read_photo(path.read_bytes(), path.name).pixels
    shape, whole = pixels.shape[:2], Roi(0, 0, *pixels.shape[1::-1])
    proposals = prior.survey(pixels).proposals
    rois = [one.roi for one in proposals if not one.is_tray] or [one.roi for one in proposals]
    dishes = find_dishes(prior, pixels, rois, len(rois) == 1)
    label, instance = np.zeros((2, *shape), np.uint8)
    overview = prior.label_probabilities(whole.crop(pixels, labels.DISH_PX), shape[1] / shape[0])
    background, foreign = (whole.paste(overview[..., n], shape) for n in (0, Label.FOREIGN))
    label[background < 0.5], label[foreign > 0.85] = UNKNOWN, Label.FOREIGN
    instance[background + foreign < 0.5] = UNKNOWN
    boxes = list(_boxes(path, shape))
    for number, dish in enumerate(dishes, 1):
        extent = dish.extent(shape)
        drawn = _drawn(dish, pixels, sam, [one for one in boxes if extent[one[0]].mean() > 0.5])
        if drawn is None:
            label[dilated(extent, 15)] = instance[dilated(extent, 15)] = UNKNOWN
            continue
        own = drawn != Label.BACKGROUND
        fringe = dilated(own | extent, 25) & ((instance == 0) | (instance == UNKNOWN))
        label[fringe & (foreign < 0.3)], instance[fringe] = Label.BACKGROUND, 0
        label[own], instance[own] = drawn[own], number
    sure = (one.appearance for one in dishes)
    kinds = [Kind[one.kind.upper()] if one.kinds[one.kind] > 0.75 else UNKNOWN for one in sure]
    kinds = [kind if kind in (Kind.PLATE, Kind.BOWL, Kind.CUP) else UNKNOWN for kind in kinds]
    return Labelled(pixels, label, instance, kinds)


def examples_of(rng: np.random.Generator, photo: Labelled) -> Iterator[Example]:
    height, width = photo.label.shape
    proposals = np.array([Proposal.NOTHING] + [Proposal.VESSEL] * len(photo.kinds))

    def cut(roi: Roi) -> Example:
        def nearest(ids: np.ndarray) -> np.ndarray:
            where = roi.pixels(SIDE).astype("f")
            return cv2.remap(ids, where, None, cv2.INTER_NEAREST)

        picture = roi.crop(degraded(rng, photo.pixels), SIDE)
        grids = {
            "picture": picture,
            "label": nearest(photo.label),
            "instance": nearest(photo.instance),
        }
        return grids | {
            "proposals": proposals,
            "stretch": np.log(roi.width / roi.height),
        }

    numbers = [n for n in range(1, len(photo.kinds) + 1) if (photo.instance == n).sum() > 2000]
    if numbers:
        yield packed(cut(Roi(0, 0, width, height)))
    for number in rng.permutation(numbers)[:2].tolist():
        truth = cut(jittered(rng, Roi.around(photo.instance == number, labels.DISH_MARGIN)))
        own, kind = truth["instance"] == number, photo.kinds[number - 1]
        extents = np.zeros((len(Extent), SIDE, SIDE), bool)
        extents[Extent.OWN] = own & (truth["label"] != Label.FOREIGN)
        extents[Extent.OPENING] = convex_hull(own)
        # Only a flat dish's outline is its rim, and only where the frame does not cut it.
        is_whole = not (photo.instance[[0, -1]] == number).any()
        is_whole &= not (photo.instance[:, [0, -1]] == number).any()
        known = [True, kind == Kind.PLATE and is_whole, True]
        yield packed(truth | {"extents": extents, "known_extents": known, "kind": kind})


def cutout_of(photo: Labelled) -> Cutout | None:
    food = photo.label == Label.FOOD
    food = cv2.morphologyEx(food.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0
    if food.sum() < 6000 or food.sum() < 3 * (dilated(food, 9) & (photo.label == UNKNOWN)).sum():
        return None
    roi = Roi.around(food, 0.03)
    return Cutout(
        roi.crop(photo.pixels, 256) / np.float32(255), roi.crop(food.astype("f"), 256) > 0.6
    )


def _drawn(
    dish: Found, pixels: np.ndarray, sam: Sam, boxes: list[tuple[np.ndarray, int]]
) -> np.ndarray | None:
    """The labels of one dish, or None if SAM finds no outline that a rim could have.

    SAM is asked for the bare surface. Its hull is the dish, and what is left within is food.
    """
    roi, size = dish.roi, Sam.SIDE
    maps = dish.maps.food, dish.maps.foreign, dish.maps.own
    food, foreign, own = (expit(cv2.resize(one, (size, size))) for one in maps)
    surface, extent = (own > 0.6) & (food + foreign < 0.2), convex_hull(own > 0.5)
    if dish.appearance.kind in ("loose", "covered") or surface.mean() < 0.02:
        return None
    near = surface & ~dilated(~extent, size // 7)
    asked = [surface, near if near.mean() > 0.02 else surface]
    asked += [roi.crop(box.astype("f"), size) > 0.5 for box, _ in boxes]
    answers = sam.answers(roi.crop(pixels, size), asked)
    in_photo = ~dilated(roi.crop(np.ones(pixels.shape[:2], "f"), size) < 0.5, 9)

    def merit(bare: np.ndarray) -> float:
        hull, rim = convex_hull(bare), hull_points(bare, 64)
        rim = rim[in_photo[tuple(np.rint(rim).astype(int).T[::-1])]]
        if len(rim) < 30 or iou(hull, extent) < 0.45 or food[~hull].sum() > 0.1 * food.sum() + 50:
            return -np.inf
        outline = rim, Shape(1.1, 0.3, 2.5, 0.7)
        misfit = fit_table(Intrinsics(size, size, 1e3), [outline], _FROM_ABOVE).cost
        return float(
            2 * iou(hull, extent) - misfit / 3 - 2 * (food * bare).sum() / (food.sum() + 1e3)
        )

    offers = (_largest(cv2.resize(one, (size, size)) > 0) for one in np.concatenate(answers[:2]))
    score, bare = max(((merit(one), one) for one in offers if one.any()), key=lambda one: one[0])
    if score < _LEAST_MERIT:
        return None
    hull = convex_hull(bare)
    inner = ~dilated(~hull, 13) | (food > 0.5)
    sure = [
        (foreign > 0.7) & hull,
        (~bare & inner & (hull | (food > 0.5)) & (food > 0.1) & (foreign < 0.4)) | (food > 0.93),
        (bare & (food < 0.6) & (foreign < 0.4)) | (hull & (food + foreign < 0.03)),
        hull,
    ]
    label = np.select(sure, [Label.FOREIGN, Label.FOOD, Label.PLATE, UNKNOWN]).astype(np.uint8)
    for box, (_, kind), candidates in zip(asked[2:], boxes, answers[2:], strict=True):
        thing = box & (snapping.best_answer(candidates, box)[0] > 0)
        label[thing] = Label.INEDIBLE if kind in _INEDIBLE else Label.FOOD
    to_photo = np.array([[roi.width / size, 0, roi.left], [0, roi.height / size, roi.top]])
    return cv2.warpAffine(label, to_photo, pixels.shape[1::-1], flags=cv2.INTER_NEAREST)


def _boxes(photo: Path, shape: tuple[int, ...]) -> Iterator[tuple[np.ndarray, int]]:
    """The set's own YOLO boxes and polygons, as masks with their classes."""
    path = photo.parents[1] / "labels" / f"{photo.stem}.txt"
    for kind, *numbers in map(str.split, path.read_text().splitlines() if path.exists() else []):
        points = np.array(numbers, float).reshape(-1, 2) * shape[::-1]
        if len(points) == 2:
            points = points[0] + points[1] * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
        mask = cv2.fillPoly(np.zeros(shape, np.uint8), [np.rint(points).astype(np.int32)], 1) > 0
        if mask.sum() > 60:
            yield mask, int(kind)


def _largest(mask: np.ndarray) -> np.ndarray:
    """Without its specks."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return mask & (stats[:, cv2.CC_STAT_AREA] > 0.03 * mask.sum())[parts]
