import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.intake.trajectory import monotone_trajectory


@pytest.mark.parametrize("volumes_ml", [(), (80,), (300, 200, 200, 0)])
def test_a_falling_sequence_is_unchanged(volumes_ml: tuple[float, ...]) -> None:
    assert monotone_trajectory(volumes_ml) == list(volumes_ml)


def test_a_small_rise_is_pooled_to_its_mean() -> None:
    fitted = monotone_trajectory([300, 200, 210, 100])
    assert fitted == pytest.approx((300, 205, 205, 100), abs=0.01)


def test_an_outlier_pulls_no_harder_than_the_noise() -> None:
    fitted = monotone_trajectory([200, 200, 200, 200, 290], noise_floor_ml=1e-6)
    # Huber's pull is capped at 20 ml, shared by four states; least squares would give 218.
    assert fitted == pytest.approx((205,) * 5, abs=0.05)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 2000), min_size=1, max_size=12))
def test_volumes_never_rise(volumes_ml: list[float]) -> None:
    fitted = monotone_trajectory(volumes_ml)
    assert np.all(np.diff(fitted) <= 0)
    assert min(volumes_ml) - 1e-9 <= min(fitted)
    assert max(fitted) <= max(volumes_ml) + 1e-9


@pytest.mark.parametrize("bad_ml", [math.nan, math.inf, -1])
def test_impossible_volumes_are_rejected(bad_ml: float) -> None:
    with pytest.raises(ValueError, match="finite"):
        monotone_trajectory([100, bad_ml])
