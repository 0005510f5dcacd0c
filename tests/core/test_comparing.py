"""Two photos of one food, or of two meals; on stand-in models."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import perbite_ray
from perbite_core import measure, query
from perbite_core.geometry.footprints import footprint_misfit
from perbite_core.geometry.roi import Roi
from perbite_core.records.codec import features_blob
from perbite_core.records.observation import Patches
from perbite_core.segmentation.foods.matching import unmatched_share
from tests import drawn


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.floats(0, 6.28), st.floats(0.5, 2))
def test_a_footprint_fits_itself_however_it_lies_and_however_tall(turn, taller):
    ell = trimesh.creation.box((90, 30, 20)) + trimesh.creation.box(
        bounds=[(15, 15, 0), (45, 50, 9)]
    )
    moved = ell.copy().apply_scale([1, 1, taller]).apply_translation([70, -20, 0])
    moved.apply_transform(trimesh.transformations.rotation_matrix(turn, [0, 0, 1]))
    assert footprint_misfit(ell, moved).share < 0.04


def test_a_hole_is_a_lobe_of_its_own_radius():
    disc, ring = trimesh.creation.cylinder(50, 10), trimesh.creation.annulus(10, 50, 10)
    assert footprint_misfit(disc, ring).lobe == pytest.approx(10 / (50 * np.pi**0.5), rel=0.15)


@pytest.fixture
def photo(tmp_path):
    def photo(radius_mm, food=drawn.FOOD, plate=drawn.PLATE, distance_mm=380):
        path = tmp_path / f"{len([*tmp_path.iterdir()])}.png"
        pixels = np.array(Image.open(drawn.draw(path, radius_mm, drawn.camera_at(80, distance_mm))))
        for old, new in ((drawn.FOOD, food), (drawn.PLATE, plate)):
            pixels[(pixels == old).all(axis=2)] = new
        Image.fromarray(pixels).save(path)
        return path

    return photo


def test_a_topping_that_is_gone_is_the_share_without_a_match():
    def heap(*looks):
        features = np.zeros((12, 12, 3))
        features[1:-1, 1:-1] = np.repeat(looks, 10 // len(looks), axis=0)
        return Patches(Roi(0, 0, 12, 12), features_blob("", features))

    rice, dimmer_rice, sauce = (1, 0, 0), (1, 0, 0.5), (0, 1, 0)
    assert unmatched_share(heap(rice, rice, sauce, rice, rice), heap(dimmer_rice)) == 2 / 8
    assert unmatched_share(heap(rice), heap(dimmer_rice, sauce)) == 0


def measured(*photos):
    return measure(photos, drawn.DIAMETER_MM, settings=drawn.stand_in_settings())


def test_untouched_food_reads_exactly_nothing_eaten_and_raw_stays_raw(photo):
    (pair,) = (result := measured(photo(40), photo(39.5, distance_mm=430))).pairs
    assert pair.raw_delta_ml > 0.5
    assert (pair.consumed_ml, result.foods[0]["consumed_ml"]) == (0, 0)
    assert pair.consumed_low_ml == 0 < pair.consumed_high_ml


def test_nibbles_add_up(photo):
    first, *_, last = measured(*map(photo, range(40, 29, -1))).states
    assert last.volume_ml / first.volume_ml == pytest.approx((30 / 40) ** 2, abs=0.12)


@pytest.mark.parametrize(
    ("after", "is_other"),
    [
        ((25, drawn.FOODS[2]), True),
        ((0, drawn.FOOD, (240, 240, 135)), True),
        ((25, drawn.FOOD, (240, 240, 135)), False),
        ((0,), False),
    ],
)
def test_other_food_or_a_bare_other_plate_is_another_meal(photo, after, is_other):
    result = measured(photo(40), photo(*after))
    assert (result.intake["missing"] == "different_meal") == is_other
    assert (result.pairs[0].consumed_ml is None) == is_other


def test_nothing_is_eaten_between_two_meals_in_any_relation(photo, tmp_path):
    names = photo(25).name, photo(40, drawn.FOODS[2]).name
    (tmp_path / "study.csv").write_text("item,before,after,served_g\nx,{},{},100\n".format(*names))
    run = tmp_path / "run"
    perbite_ray.run(tmp_path / "study.csv", run, 240, settings=drawn.stand_in_settings())

    ((flags, monotonic),) = query(run, "SELECT flags, monotonic FROM pairs").rows
    assert ({*flags} & {"different_meal", "refill"}, monotonic) == ({"different_meal"}, None)
    for relation in ("pairs", "intake", "food_intake", "dish_intake"):
        sql = f"SELECT DISTINCT consumed_ml, consumed_share FROM {relation}"
        assert query(run, sql).rows == [(None, None)]
    for relation in ("intake", "food_intake"):
        sql = f"SELECT DISTINCT missing, consumed_g, wasted_g FROM {relation}"
        assert query(run, sql).rows == [("different_meal", None, None)]
