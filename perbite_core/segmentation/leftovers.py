"""What is left on a dish and is not food: stains, and bones, peel, shells and cores."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage
from scipy.special import expit

from perbite_core.arrays import Mask, Pixels
from perbite_core.geometry.masks import connected_components, dilated
from perbite_core.records.codec import mask_blob, mask_of
from perbite_core.records.observation import Segmentation
from perbite_core.segmentation.finding import Found

_LIKELY, _SURE = 0.4, 0.7
"""Of most of a scrap, and of its likeliest part. Food taken for a scrap is lost as waste."""
_LEAST_SHARE = 0.002
"""Of the dish's crop."""
_SURE_FOOD = (0.04, 0.05, 0.1), (5, 2.7, 2)
"""By a piece's relief, the logit that a tenth of it must reach. A film of gravy is flat."""
_OPAQUE = 70
"""In 8-bit CIELAB, from the dish around it. Soup is flat too, but hides the dish."""
_DISH_PX = 400


def stains_in(pixels: Pixels, dishes: Sequence[Found], food: Mask) -> Mask:
    """The pieces that are nowhere surely food. `dishes` begins with the largest."""
    stains = np.zeros_like(food)
    if not (dishes and food.any()):
        return stains
    logits = np.max([one.roi.paste(one.maps.food, food.shape, -np.inf) for one in dishes], axis=0)
    surface = _Surface(pixels, _DISH_PX / dishes[0].roi.width, food)
    pieces, _ = ndimage.label(food, np.ones((3, 3)))
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        piece = pieces[box] == number
        likeliest = np.percentile(logits[box][piece], 90, method="lower")
        least, most = min(_SURE_FOOD[1]), max(_SURE_FOOD[1])
        if least < likeliest < most:
            least = surface.logit_needed(pieces == number)
        stains[box] |= piece & (-np.inf < likeliest <= least)
    return stains


class _Surface:
    """A photo's colours and shading, at a scale that is the same for every size of photo."""

    def __init__(self, pixels: Pixels, scale: float, food: Mask) -> None:
        small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self._lab = cv2.cvtColor(small, cv2.COLOR_RGB2LAB).astype(np.float32)
        lightness = np.log(self._lab[..., 0] + 10)
        fine, coarse = (cv2.GaussianBlur(lightness, (0, 0), sigma) for sigma in (1, 5))
        self._relief, self._bare = abs(fine - coarse), ~dilated(self._shrunk(food), 7)

    def logit_needed(self, piece: Mask) -> float:
        piece = self._shrunk(piece)
        # Its own edge would pass for relief.
        inside, around = ~dilated(~piece, 9), dilated(piece, 25) & self._bare
        if not (inside.any() and around.any()):
            return _SURE_FOOD[1][1]
        gaps = np.linalg.norm(self._lab[piece] - np.median(self._lab[around], axis=0), axis=1)
        needed = float(np.interp(self._relief[inside].mean(), *_SURE_FOOD))
        return min(needed, _SURE_FOOD[1][1]) if np.percentile(gaps, 75) > _OPAQUE else needed

    def _shrunk(self, mask: Mask) -> Mask:
        return cv2.resize(mask.astype(np.uint8), self._lab.shape[1::-1]) > 0


def inedible_in(dishes: Sequence[Found], food: Mask) -> Mask:
    inedible = np.zeros_like(food)
    for dish in (one for one in dishes if one.maps.inedible.max() > 0):
        # Among what is food at all, so that a scrap's edge does not count as edible.
        on_food = dish.roi.crop(food.astype(np.float32), len(dish.maps.food))
        on_food *= dish.maps.own > 0  # The crop takes in parts of its neighbours.
        scraps, matter = (
            cv2.GaussianBlur(expit(logits) * on_food, (0, 0), 2)
            for logits in (dish.maps.inedible, dish.maps.food + 1)
        )
        probability = scraps / (matter + 0.02)
        # Piece by piece, since a part of a heap of pasta can look like peel.
        for piece in connected_components(on_food > 0.5, 32):
            is_scrap = np.median(probability[piece]) > _LIKELY and probability[piece].max() > _SURE
            if is_scrap and piece.mean() > _LEAST_SHARE:
                inedible |= dish.roi.paste(dilated(piece, 3).astype(np.float32), food.shape) > 0.2
    return inedible & food


def without(dish: Segmentation, stains: Mask, inedible: Mask) -> Segmentation:
    matter = mask_of(dish.food_mask)
    food, scraps = matter & ~stains & ~inedible, matter & inedible
    if np.array_equal(food, matter):
        return dish
    # That it does not look bare is explained.
    looks = replace(dish.detection.appearance, food_probability=0.0)
    share = dish.detection.food_share * float(food.sum() / matter.sum())
    return replace(
        dish,
        detection=replace(dish.detection, appearance=looks, food_share=share),
        food_mask=mask_blob(dish.food_mask.name, food),
        plate_mask=mask_blob(dish.plate_mask.name, mask_of(dish.plate_mask) | matter & stains),
        inedible_mask=mask_blob("inedible_mask.png", scraps) if scraps.any() else None,
    )
