"""The default profile's own logic, with exact answers in place of its networks."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.geometry.masks import iou
from perbite_core.models.fast import snapping
from perbite_core.models.fast.proposals import boxes_voted

SIDE = 224


def disc(x, y, radius):
    return cv2.circle(np.zeros((SIDE, SIDE), np.uint8), (x, y), radius, 1, -1) > 0


def logits(*masks, sure=12):
    return np.where(masks, sure, -sure).astype(np.float32)


FOOD, CRUMB, NOTHING = disc(90, 110, 50), disc(190, 130, 4), disc(0, 0, 0) & False


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(75, 150), st.integers(75, 150), st.integers(10, 60))
def test_a_prompt_boxes_its_piece_and_points_into_it(x, y, radius):
    food = disc(x, y, radius)

    (box,), (points,) = snapping.prompts_for([food])

    assert box * SIDE == pytest.approx([x - radius, y - radius, x + radius + 1, y + radius + 1])
    assert food[tuple((points * SIDE).astype(int).T[::-1])].all()


def snapped(seen, *offers):
    (coarse,) = logits(seen, sure=3)
    return snapping.snapped(coarse, snapping.pieces_of(coarse), logits(*offers)[None]) > 0


def test_the_nearest_of_sams_masks_draws_the_edge_and_a_crumb_that_it_missed_stays():
    edge = disc(90, 110, 48)
    assert np.array_equal(snapped(FOOD | CRUMB, ~NOTHING, edge, CRUMB), edge | CRUMB)


def test_where_sam_has_no_fitting_mask_it_has_no_say():
    assert iou(snapped(FOOD, ~NOTHING, NOTHING, disc(90, 110, 20)), FOOD) == 1


def test_touching_and_nested_dishes_each_get_their_box_and_a_stray_vote_gets_none():
    true = np.array([[0, 0.2, 0.5, 0.8], [0.5, 0.2, 1, 0.8], [0.6, 0.4, 0.8, 0.6]])
    x, y = (np.indices((20, 20))[::-1].reshape(2, -1) + 0.5) / 20
    boxes, shares = np.tile([0, 0, 0.3, 0.1], (400, 1)), np.zeros((4, 400))
    for box in true:
        within = (box[0] < x) & (x < box[2]) & (box[1] < y) & (y < box[3])
        boxes[within], shares[1, within] = box, 1
    shares[1, 0] = 1
    shares[0] = 1 - shares[1]
    boxes += np.random.default_rng(0).normal(0, 0.008, boxes.shape)

    found = boxes_voted(shares, boxes.T, np.ones(400))

    assert np.array(sorted(box.tolist() for box, _ in found)) == pytest.approx(true, abs=0.01)
