"""What is left on a dish and is not food: stains, and bones, peel, shells and cores."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage
from scipy.special import expit

from perbite_core.arrays import Mask
from perbite_core.geometry.masks import connected_components, dilated
from perbite_core.records.codec import mask_blob, mask_of
from perbite_core.records.observation import Segmentation
from perbite_core.segmentation.finding import Found

_LIKELY, _SURE = 0.4, 0.7
"""Of most of a scrap, and of its likeliest part. Food taken for a scrap is lost as waste."""
_LEAST_SHARE = 0.002
"""Of the dish's crop."""
_SURE_FOOD = 2.7
"""The logit that a tenth of a piece must reach. Food is sure somewhere, and a stain nowhere."""


def stains_in(dishes: Sequence[Found], food: Mask) -> Mask:
    stains = np.zeros_like(food)
    logits = np.full(food.shape, -np.inf, np.float32)
    for dish in dishes:
        logits = np.maximum(logits, dish.roi.paste(dish.maps.food, food.shape, outside=-np.inf))
    pieces, _ = ndimage.label(food, np.ones((3, 3)))
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        piece = pieces[box] == number
        if -np.inf < np.percentile(logits[box][piece], 90, method="lower") < _SURE_FOOD:
            stains[box] |= piece
    return stains


def inedible_in(dishes: Sequence[Found], food: Mask) -> Mask:
    inedible = np.zeros_like(food)
    for dish in (one for one in dishes if one.maps.inedible.max() > 0):
        # Among what is food at all, so that a scrap's edge does not count as edible.
        on_food = dish.roi.crop(food.astype(np.float32), len(dish.maps.food))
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
