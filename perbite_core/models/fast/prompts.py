"""From a coarse map of labels to prompts for SAM, and from SAM's answers to final outlines."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from skimage.morphology import isotropic_dilation, local_maxima, reconstruction, remove_small_holes
from skimage.segmentation import watershed

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.masks import connected_components, convex_hull, dilated, iou
from perbite_core.models.fast.labels import PROMPT_POINTS, Label
from perbite_core.vessels.rim import NO_PLATE

_MOST_PIECES = 7


def dishes(probabilities: Floats, photo_shape: tuple[int, ...]) -> list[Mask]:
    """Each dish with what is on it, from a whole photo's (rows, columns, labels) map."""
    height, width = photo_shape[:2]
    scale = 128 / max(height, width)
    label = cv2.resize(
        probabilities, (max(round(width * scale), 1), max(round(height * scale), 1))
    ).argmax(axis=2)
    laid = np.isin(label, [Label.PLATE, Label.FOOD])
    enclosed = ndimage.binary_fill_holes(ndimage.binary_closing(laid, iterations=4))
    laid |= enclosed & (label == Label.FOREIGN)
    laid |= remove_small_holes(laid, max_size=12)
    if not laid.any() or laid.all():
        return [np.ones((height, width), bool)] * bool(laid.any())
    # Dishes that touch are parted by a watershed of the distance transform, from its h-maxima.
    inwards = ndimage.distance_transform_edt(laid)
    flattened = reconstruction(inwards - 0.15 * inwards.max(), inwards)
    seeds, count = ndimage.label(local_maxima(flattened), np.ones((3, 3)))
    parted = watershed(-inwards, seeds, mask=laid)
    found = sorted((parted == seed for seed in range(1, count + 1)), key=np.count_nonzero)
    return [
        cv2.resize(_opened(dish).astype(np.float32), (width, height)) > 0.5
        for dish in found[-6:]
        if (label[dish] == Label.PLATE).mean() > 0.1
    ]


def _opened(dish: Mask) -> Mask:
    """An opening that drops slivers of neighbours. An edge-on plate is all sliver, and stays."""
    inwards = ndimage.distance_transform_edt(dish)
    radius = 0.55 * inwards.max()
    body = dish & isotropic_dilation(inwards >= radius, radius + 1)
    return np.asarray(body if body.sum() > 0.75 * dish.sum() else dish)


@dataclass(frozen=True)
class CoarseMasks:
    """The region head's masks over a crop of one dish."""

    food_probability: Floats
    plate: Mask
    foods: list[Mask]

    @classmethod
    def of(cls, probabilities: Floats, dish: Floats) -> "CoarseMasks":
        probabilities = np.asarray(cv2.resize(probabilities, dish.shape[::-1]), np.float32)
        near = dilated(convex_hull(dish > 0.5), 15)
        plate = (probabilities.argmax(axis=2) == Label.PLATE) & near
        if not plate.any():
            raise Unmeasurable(NO_PLATE)
        food_probability = probabilities[..., Label.FOOD]
        foods = [
            one
            for one in connected_components(food_probability > 0.5, _MOST_PIECES)
            if one.sum() > 150
        ]
        return cls(food_probability, plate, foods)

    def prompts(self) -> tuple[Floats, Floats]:
        """A box and some inner points for the plate, then for each piece of food, from 0 to 1."""
        masks, size = [self.plate, *self.foods], len(self.plate)
        boxes = np.array([cv2.boundingRect(mask.astype(np.uint8)) for mask in masks], float)
        boxes[:, 2:] += boxes[:, :2]
        return boxes / size, np.array([_inner_points(mask) for mask in masks]) / size

    def refined(self, outlines: Floats, picture: Pixels) -> tuple[list[Floats], Floats]:
        """The plate's possible outlines and the food's, positive inside, from SAM's candidates."""
        plates, *offers = (
            [cv2.resize(one, self.plate.shape) for one in three] for three in outlines
        )
        plates = [one for one in plates if self._could_be_plate(one > 0)]
        food = _snapped_to_colour(self.food_probability, picture) - 0.5
        drawn = np.full_like(food, -1)
        for piece, three in zip(self.foods, offers, strict=True):
            best = max(three, key=lambda one: iou(one > 0, piece))
            if iou(best > 0, piece) > 0.75:
                drawn = np.maximum(drawn, np.tanh(best / 4) / 2)
                # Along SAM's edge its word stands. Whole morsels that it missed are kept.
                fringe = dilated(best > 0, 13)
                food[fringe] = -0.5
        return plates, np.maximum(food, drawn)

    def _could_be_plate(self, outline: Mask) -> bool:
        """SAM answers every prompt, even one on a shadow."""
        return iou(outline & (self.food_probability < 0.5), self.plate) > 0.4


def _inner_points(mask: Mask) -> Floats:
    """(PROMPT_POINTS, 2) as x, y, by farthest-point sampling of the mask's interior."""
    inwards = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 3)[
        1:-1:2, 1:-1:2
    ]
    deep = np.argwhere(inwards >= 0.5 * inwards.max())
    chosen = [deep[inwards[tuple(deep.T)].argmax()]]
    while len(chosen) < PROMPT_POINTS:
        gaps = np.min([np.linalg.norm(deep - point, axis=1) for point in chosen], axis=0)
        chosen.append(deep[gaps.argmax()])
    return np.asarray(np.array(chosen)[:, ::-1] * 2 + 0.5)


def _snapped_to_colour(probability: Floats, picture: Pixels) -> Floats:
    """A blurred probability of food, sharpened by the crop's own Lab colour histograms."""
    near = dilated(probability > 0.3, 31)
    cells = np.moveaxis(cv2.cvtColor(picture, cv2.COLOR_RGB2Lab) // [16, 4, 4], 2, 0)
    bins = np.ravel_multi_index(tuple(cells), (16, 64, 64))

    def density(weights: Floats) -> Floats:
        counts = np.bincount(bins[near], weights[near], 16 * 64 * 64).reshape(16, 64, 64)
        return np.asarray(
            ndimage.gaussian_filter(counts / (counts.sum() + 1e-9), 0.7).ravel() + 1e-5
        )

    colour_odds = np.log(density(probability**2) / density((1 - probability) ** 2)).astype(
        np.float32
    )[bins]
    # A smear taken for food is given a thickness, which costs more than a crumb left out.
    odds = np.log((probability + 1e-3) / (1 - probability + 1e-3)) - 1
    odds += cv2.GaussianBlur(np.clip(colour_odds, -3, 3), (0, 0), 1.2) * near
    return np.asarray(1 / (1 + np.exp(-odds)))
