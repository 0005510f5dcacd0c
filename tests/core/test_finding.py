"""What is made of the dish head's maps, which are drawn here."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from perbite_core.geometry.roi import Roi
from perbite_core.records.codec import logits_blob
from perbite_core.segmentation.finding import Found
from perbite_core.segmentation.leftovers import inedible_in, stains_in
from tests import drawn

SIDE = 400
WHITE, GRAVY, TOMATO = (230, 230, 225), (215, 195, 165), (170, 40, 20)


def ellipse(wide, high):
    return cv2.ellipse(np.zeros((SIDE, SIDE)), (200, 200), (wide, high), 0, 0, 360, 1, -1) > 0


def found(food, opening, inedible=-8, **looks):
    nothing = np.full((SIDE, SIDE), -8.0)
    logits = np.array([food, nothing, opening, opening, nothing, nothing + 8 + inedible])
    return Found(
        Roi(0, 0, SIDE, SIDE), logits_blob("a.png", logits), drawn.looks(**looks), (), None
    )


@pytest.mark.parametrize("scale", [1, 3])
@pytest.mark.parametrize(
    ("colour", "lumps", "logit", "is_stain"),
    [
        (GRAVY, 0, 4, True),
        (GRAVY, 0, 6, False),
        (TOMATO, 0, 4, False),
        (GRAVY, 0.3, 2.3, False),
        (GRAVY, 0.3, 1, True),
    ],
)
def test_a_flat_pale_film_must_look_more_like_food_than_a_heap(
    scale, colour, lumps, logit, is_stain
):
    piece, waves = ellipse(70, 50), np.sin(np.arange(SIDE) / 2.5)
    shading = 1 - lumps * (1 + np.outer(waves, waves))
    pixels = np.where(piece[..., None], shading[..., None] * colour, WHITE).astype(np.uint8)
    dish = found(np.where(piece, logit, -8), 16.0 * ellipse(170, 170) - 8)
    dish = replace(dish, roi=Roi(0, 0, scale * SIDE, scale * SIDE))
    pixels, piece = (one.repeat(scale, 0).repeat(scale, 1) for one in (pixels, piece))
    assert np.array_equal(stains_in(pixels, [dish], piece), piece & is_stain)


@pytest.mark.parametrize(("elevation_deg", "is_loose"), [(10, False), (50, True)])
def test_a_blurred_opening_is_a_napkins_unless_it_is_seen_edge_on(elevation_deg, is_loose):
    up = 0, -np.cos(np.radians(elevation_deg)), -np.sin(np.radians(elevation_deg))
    opening = cv2.GaussianBlur(4.0 * ellipse(170, 15) - 2, (0, 0), 8)
    assert found(np.zeros((SIDE, SIDE)), opening, up=up).is_loose == is_loose


def test_only_its_own_dish_can_call_a_piece_inedible():
    bone, beside = ellipse(40, 40), np.roll(ellipse(30, 30), 160, axis=1)
    scraps = 16.0 * (bone | beside) - 8
    dish = found(scraps, 16.0 * ellipse(100, 100) - 8, scraps)
    assert np.array_equal(inedible_in([dish], bone | beside), bone)
