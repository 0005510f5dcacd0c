import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.intake.comparison import compare_states as pair
from perbite_core.models.calibration import Calibration
from perbite_core.models.fast import pair_head
from perbite_core.records.meal import Reconstruction

FITTED = Calibration(0.5, 1e9, 1, 1, shared_error=0.4, shared_error_compared=0.7)
EMBEDDING_SIZE = st.tuples(*[st.floats(-3, 3)] * pair_head.EMBEDDING_SIZE)


def states(*volumes_ml, heights_mm=None, spreads=None):
    return [
        None
        if volume is None
        else Reconstruction(
            None,
            volume,
            (heights_mm[n] if heights_mm else 30.0) * bool(volume),
            "plate_rim",
            log_spread=spreads[n] if spreads else 0.15,
        )
        for n, volume in enumerate(volumes_ml)
    ]


def test_a_height_error_is_taken_mostly_from_the_less_sure_state():
    before, after = pair(states(200, 100, heights_mm=(30, 40), spreads=(0.1, 0.2)), (), FITTED)
    assert before.volume_ml == pytest.approx(200 * (40 / 30) ** (0.5 * 0.2))
    assert after.volume_ml == pytest.approx(100 * (30 / 40) ** (0.5 * 0.8))


@pytest.mark.parametrize(
    "given", [states(150, 150), states(200, 90, heights_mm=(20, 40), spreads=(0, 0))]
)
def test_untouched_food_and_exact_meshes_are_left_as_they_are(given):
    assert [one.volume_ml for one in pair(given, (), FITTED)] == [one.volume_ml for one in given]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(EMBEDDING_SIZE, EMBEDDING_SIZE)
def test_the_pair_head_is_blind_to_order_bounded_and_finds_nothing_eaten_in_twins(one, other):
    forwards, backwards = pair_head.corrections(one, other), pair_head.corrections(other, one)
    assert forwards == pytest.approx(backwards[::-1])
    assert max(map(abs, forwards)) <= 0.4
    before, after = pair([replace(state, embedding=one) for state in states(150, 150)], (), FITTED)
    assert before.volume_ml == pytest.approx(after.volume_ml)


def test_embeddings_take_over_from_height_shrinkage_only_where_both_states_have_them():
    embedding = [tuple(np.linspace(0, end, pair_head.EMBEDDING_SIZE)) for end in (1, -1)]
    plain = states(200, 100, heights_mm=(30, 40))
    both = [replace(state, embedding=own) for state, own in zip(plain, embedding, strict=True)]
    expected = np.exp(pair_head.corrections(*embedding)) * (200, 100)
    assert [one.volume_ml for one in pair(both, (), FITTED)] == pytest.approx(expected)
    shrunk = np.divide([one.volume_ml for one in pair(plain, (), FITTED)], (200, 100))
    with_half = pair(both, (), replace(FITTED, shrinkage_kept=0.5))
    assert [one.volume_ml for one in with_half] == pytest.approx(expected * np.sqrt(shrunk))
    assert pair([both[0], plain[1]], (), FITTED)[1] == pair(plain, (), FITTED)[1]


def test_the_interval_for_untouched_food_allows_for_what_the_errors_share():
    _, after = pair(states(100, 100, spreads=(0.02, 0.02)), (), FITTED)
    shape, setup = math.log(10) * 0.02, 0.12
    apart = math.sqrt(2 * (1 - 0.4) * shape**2 + 2 * (1 - 0.7) * setup**2)
    assert after.consumed_ml.high == pytest.approx(100 * apart, rel=0.05)


def test_a_refill_is_flagged_and_neither_shrunk_nor_flattened():
    paired = pair(states(200, 100, 260, 150, heights_mm=(30, 30, 50, 50)), (), FITTED)
    assert [one.volume_ml for one in paired] == pytest.approx([200, 100, 260, 150])
    assert ["refill" in one.flags for one in paired] == [False, False, True, False]


def test_a_refill_in_small_spoonfuls_is_found():
    paired = pair(states(100, 130, 170, 220, 280), (), FITTED)
    assert any("refill" in one.flags for one in paired)
    assert paired[-1].volume_ml > 1.5 * paired[0].volume_ml


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(100, 400), st.floats(10, 90), EMBEDDING_SIZE, EMBEDDING_SIZE)
def test_no_pair_is_left_sure_that_nothing_was_eaten(after_ml, height_mm, one, other):
    first, second = states(150, after_ml, heights_mm=(30, height_mm))
    _, after = pair([replace(first, embedding=one), replace(second, embedding=other)], (), FITTED)
    assert after.eaten_ml.high > 0 or after.flags == ("refill", "maybe_swapped")


def test_a_small_rise_is_noise_unless_a_video_saw_food_added():
    fitted = [one.volume_ml for one in pair(states(200, 100, 115), (), FITTED)]
    assert fitted[1] == pytest.approx(fitted[2], abs=0.1)
    assert [one.volume_ml for one in pair(states(200, 100, 115), {2}, FITTED)] == [200, 100, 115]


def test_intervals_match_the_log_normal_and_skip_failures():
    before, failed, after, bare = pair(states(200, None, 100, 0), (), FITTED)
    factor = math.exp(math.hypot(math.log(10) * 0.15, 0.12))
    assert before.interval_ml == pytest.approx((200 / factor, 200 * factor))
    assert (failed, after.consumed_ml) == (None, None)
    # All of it was eaten, so the interval is that of what there was.
    assert bare.consumed_ml.low == pytest.approx(100 / factor, rel=0.02)
    assert bare.eaten_share == (1, 1)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(1, 900), st.floats(3, 80)), min_size=2, max_size=6))
def test_every_interval_holds_its_estimate(given):
    paired = pair(states(*(v for v, _ in given), heights_mm=[h for _, h in given]), (), FITTED)
    for before, after in zip(paired, paired[1:], strict=False):  # noqa: RUF007
        assert after.interval_ml.low < after.volume_ml < after.interval_ml.high
        assert (
            after.consumed_ml.low
            <= max(before.volume_ml - after.volume_ml, 0)
            <= after.consumed_ml.high
        )
