import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.geometry.trajectory import Trajectory, monotone_trajectory


@pytest.mark.parametrize("volumes_ml", [(), (80,), (300, 200, 200, 0)])
def test_a_falling_sequence_is_unchanged(volumes_ml: tuple[float, ...]) -> None:
    assert monotone_trajectory(volumes_ml) == Trajectory(volumes_ml, ())


def test_a_small_rise_is_pooled_to_its_mean() -> None:
    fitted = monotone_trajectory([300, 200, 210, 100])
    assert fitted.volumes_ml == pytest.approx((300, 205, 205, 100), abs=0.01)
    assert fitted.refills == ()


def test_an_outlier_pulls_no_harder_than_the_noise() -> None:
    fitted = monotone_trajectory([200, 200, 200, 200, 290], noise_floor_ml=1e-6)
    # Huber's pull is capped at 20 ml, shared by four states; least squares would give 218.
    assert fitted.volumes_ml == pytest.approx((205,) * 5, abs=0.05)


def test_a_second_helping_starts_a_new_descent() -> None:
    fitted = monotone_trajectory([300, 100, 104, 280, 150])
    assert fitted.refills == (3,)
    assert fitted.volumes_ml == pytest.approx((300, 102, 102, 280, 150), abs=0.01)


def test_a_refill_in_small_spoonfuls_is_still_found() -> None:
    fitted = monotone_trajectory([100, 130, 170, 220])
    assert fitted.refills
    assert fitted.volumes_ml[-1] > 1.5 * fitted.volumes_ml[0]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 2000), min_size=1, max_size=12))
def test_volumes_rise_only_at_refills(volumes_ml: list[float]) -> None:
    fitted = monotone_trajectory(volumes_ml)
    rises = np.flatnonzero(np.diff(fitted.volumes_ml) > 0) + 1
    assert set(rises) <= set(fitted.refills)
    assert min(volumes_ml) - 1e-9 <= min(fitted.volumes_ml)
    assert max(fitted.volumes_ml) <= max(volumes_ml) + 1e-9


@pytest.mark.parametrize("bad_ml", [math.nan, math.inf, -1])
def test_impossible_volumes_are_rejected(bad_ml: float) -> None:
    with pytest.raises(ValueError, match="finite"):
        monotone_trajectory([100, bad_ml])
