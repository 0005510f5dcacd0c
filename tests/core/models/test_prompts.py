"""The default segmenter's own logic, with exact answers in place of its two networks."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.errors import Unmeasurable
from perbite_core.geometry.masks import iou
from perbite_core.models.fast.labels import Label
from perbite_core.models.fast.prompts import CoarseMasks, dishes

SIDE = 448


def disc(x, y, radius, shape=(SIDE, SIDE)):
    return cv2.circle(np.zeros(shape, np.uint8), (x, y), radius, 1, -1) > 0


def probabilities(plate, food=False, foreign=False):
    """At a quarter of the size and a little unsure, as the region head gives them."""
    label = np.where(foreign, Label.FOREIGN, np.where(food, Label.FOOD, plate * Label.PLATE))
    sure = np.eye(len(Label), dtype=np.float32)[label] * 0.92 + 0.02
    return cv2.resize(sure, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)


def picture(plate, food):
    return np.array([(20, 20, 120), (240, 240, 240), (200, 60, 30)], np.uint8)[plate * 1 + food]


def logits(*masks):
    return np.where(masks, 12, -12).astype(np.float32)


PLATE, FOOD, CRUMB = disc(224, 224, 200), disc(180, 220, 70), disc(330, 260, 6)
NOTHING = np.zeros_like(PLATE)


def test_touching_plates_are_parted_and_each_keeps_its_food_and_cutlery():
    left, right = (disc(x, 240, 150, (480, 640)) for x in (172, 468))
    fork = disc(172, 300, 25, (480, 640))
    found = dishes(probabilities(left | right, disc(460, 240, 70, (480, 640)), fork), (480, 640))
    found.sort(key=lambda dish: np.nonzero(dish)[1].mean())
    # They are parted on a grid of five pixels.
    assert [iou(*both) for both in zip(found, (left, right), strict=True)] == pytest.approx(
        [1, 1], abs=0.05
    )


def test_food_on_the_bare_table_is_no_dish():
    assert dishes(probabilities(NOTHING, FOOD), PLATE.shape) == []
    with pytest.raises(Unmeasurable, match="No plate"):
        CoarseMasks.of(probabilities(NOTHING, FOOD), FOOD.astype(np.float32))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(150, 300), st.integers(150, 300), st.integers(20, 70))
def test_each_prompt_boxes_its_region_and_points_into_it(x, y, radius):
    food = disc(x, y, radius)
    boxes, points = CoarseMasks.of(probabilities(PLATE, food), PLATE.astype(np.float32)).prompts()
    expected = [[24, 24, 425, 425], [x - radius, y - radius, x + radius + 1, y + radius + 1]]
    assert boxes * SIDE == pytest.approx(np.array(expected), abs=3)
    for region, own in zip((PLATE & ~food, food), (points * SIDE).astype(int), strict=True):
        assert region[own[:, 1], own[:, 0]].all()


def refined(seen_food, plate_offers, food_offers):
    coarse = CoarseMasks.of(probabilities(PLATE, seen_food), PLATE.astype(np.float32))
    offers = np.array([logits(*plate_offers), logits(*food_offers)])
    plates, food = coarse.refined(offers, picture(PLATE, seen_food))
    return [one > 0 for one in plates], food > 0


def test_the_nearest_of_sams_masks_draws_the_edge_and_a_crumb_that_it_missed_stays():
    edge = disc(180, 220, 66)
    plates, food = refined(FOOD | CRUMB, (PLATE, FOOD, NOTHING), (PLATE, edge, CRUMB))
    assert [iou(one, PLATE) for one in plates] == [1]
    assert np.array_equal(food & ~disc(330, 260, 12), edge)
    assert iou(food & ~edge, CRUMB) > 0.7


def test_where_sam_has_no_fitting_mask_the_colours_draw_the_edge():
    _, food = refined(FOOD, (PLATE,) * 3, (PLATE, NOTHING, disc(180, 220, 30)))
    assert iou(food, FOOD) > 0.98
