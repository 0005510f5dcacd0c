import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from perbite_core.errors import Unmeasurable
from perbite_core.scale.pca import (
    debug_picture,
    descriptors,
    pca_scale,
    scale_disagreement,
    scale_from_descriptors,
)

BRICK = np.random.default_rng(0).uniform(-0.5, 0.5, (20_000, 3)) * [100, 60, 20]


def test_descriptors_of_a_brick_ignore_strays() -> None:
    strays = np.vstack([np.full((100, 3), 5000.0), np.full((5, 3), np.inf)])
    # 2nd to 98th percentile of a uniform spread is 96% of it.
    assert descriptors(np.vstack([BRICK, strays])) == pytest.approx((96, 57.6, 100, 60), rel=0.02)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), scale=st.floats(0.01, 1000))
def test_the_scale_of_a_turned_copy(seed: int, scale: float) -> None:
    points_m = (BRICK / 1000 + [0, 0, 0.4]).reshape(100, 200, 3)
    vertices = Rotation.random(rng=seed).apply(BRICK) / scale
    cue = pca_scale(points_m, np.ones((100, 200), dtype=bool), vertices)
    assert cue.scale_mm_per_unit == pytest.approx(scale, rel=0.01)
    assert cue.accepted_count == 4
    assert cue.relative_iqr < 0.01


def test_an_outlying_candidate_is_rejected() -> None:
    cue = scale_from_descriptors((98, 100, 104, 300), (1, 1, 1, 1))
    assert (cue.scale_mm_per_unit, cue.accepted_count) == (100, 3)
    assert cue.relative_iqr == pytest.approx((102 - 99) / 100)


def test_invalid_descriptors_propose_nothing() -> None:
    cue = scale_from_descriptors((math.nan, 100, 5, math.inf), (1, 2, 0, 1))
    assert (cue.candidates, cue.scale_mm_per_unit) == ((None, 50, None, None), 50)
    with pytest.raises(Unmeasurable, match="too little depth"):
        pca_scale(np.full((20, 20, 3), np.inf), np.ones((20, 20), dtype=bool), BRICK)


def test_disagreement_is_symmetric() -> None:
    assert scale_disagreement(2, 1) == scale_disagreement(1, 2) == pytest.approx(math.log(2))


def test_the_debug_picture_shows_mask_depth_and_used_pixels() -> None:
    photo = np.full((40, 50, 3), 200, dtype=np.uint8)
    mask = np.zeros((40, 50), dtype=bool)
    mask[10:30, 10:30] = True
    points_m = np.where(mask[..., None], 0.3, np.full((40, 50, 3), 0.4))
    points_m[20, 20] = np.inf
    overlay, depth, used = np.hsplit(debug_picture(photo, points_m, mask), 3)
    assert np.array_equal((overlay != photo).any(axis=2), mask)
    assert depth[15, 15].sum() > depth[0, 0].sum() > depth[20, 20].sum() == 0
    assert used.any(axis=2).sum() == 18 * 18 - 1
