"""The regression, on kitchens whose foods' densities are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.intake.calibration.design import Meal, Plate
from perbite_core.intake.calibration.fitting import Weighed, fit_plates
from perbite_core.intake.calibration.predicting import Predictor
from perbite_core.records.features import LOOK_SIZE, PortionFeatures

DENSITIES = np.array([0.2, 0.5, 0.8, 1.0, 1.2, 0.6])
LOOKS = np.random.default_rng(0).normal(size=(len(DENSITIES) + 1, LOOK_SIZE))
LOOKS[:-1] += np.random.default_rng(1).normal(size=LOOK_SIZE)


def portion(rng, food, volume_ml):
    look = (20 * (LOOKS[food] + rng.normal(0, 0.4, LOOK_SIZE))).astype(np.int8).tobytes()
    return PortionFeatures(1, f"food {food}", volume_ml, volume_ml / rng.uniform(1, 2), look)


def kitchen(plates, seed=0, known=False):
    """Three foods a plate, each measured with 10% error. Only whole plates are weighed."""
    rng, meals, truths = np.random.default_rng(seed), [], []
    densities = {f"food {n}": one for n, one in enumerate(DENSITIES)} if known else {}
    for _ in range(plates):
        foods, true_ml = rng.permutation(len(DENSITIES))[:3], rng.uniform(50, 300, 3)
        seen = zip(foods, true_ml * rng.lognormal(0, 0.1, 3), strict=True)
        meals.append(Meal([Plate([portion(rng, *one) for one in seen], False)], None, densities))
        truths.append(true_ml @ DENSITIES[foods])
    photos = [f"{seed:04}{n:012}" for n in range(plates)]
    return Weighed(meals, np.array(truths), np.arange(plates), photos)


def predictions(fit, weighed):
    predictor = Predictor(fit, in_grams=True)
    own = zip(weighed.meals, weighed.photos, strict=True)
    return [predictor.predict(meal, [[photo]])[0] for meal, photo in own]


def error(estimates, truths):
    return np.mean(abs(np.array(estimates) - truths)) / np.mean(truths)


@pytest.fixture(scope="module")
def fitted():
    return fit_plates(kitchen(120), in_grams=True)


def test_each_foods_density_is_learned_from_whole_plates(fitted):
    rng = np.random.default_rng(5)
    meal = Meal([Plate([portion(rng, n, 100) for n in range(len(DENSITIES))], False)], None, {})
    (found,) = Predictor(fitted.fit, in_grams=True).predict(meal, [[]])
    assert found.amounts == pytest.approx(100 * DENSITIES, abs=15)


def test_the_stated_error_and_interval_hold_on_new_plates(fitted):
    new, truths = kitchen(400, seed=1), kitchen(120).truths
    found = predictions(fitted.fit, new)
    assert error([sum(one.amounts) for one in found], new.truths) == pytest.approx(
        error(fitted.held_out, truths), abs=0.015
    )
    covered = [one.low < true < one.high for one, true in zip(found, new.truths, strict=True)]
    assert 0.82 < np.mean(covered) < 0.97
    curve = [error(one, truths) for one in (*fitted.curve.values(), fitted.held_out)]
    assert curve == sorted(curve, reverse=True)


def test_a_weighed_plate_is_estimated_without_its_weight(fitted):
    weighed = kitchen(120)
    found = predictions(fitted.fit, weighed)
    assert all(one.is_fitted_on for one in found)
    assert [sum(one.amounts) for one in found] == pytest.approx(fitted.held_out, rel=1e-4)

    weighed.truths[7] *= 1.3
    assert predictions(fit_plates(weighed, True).fit, weighed)[7].amounts == found[7].amounts


@settings(max_examples=12)
@given(st.integers(2, 9000))
def test_ten_plates_do_no_harm_where_the_densities_were_right(seed):
    new, fit = kitchen(100, known=True), fit_plates(kitchen(10, seed, known=True), True).fit
    densities = new.meals[0].densities
    plain = [sum(p.volume_ml * densities[p.food] for p in m.plates[0].portions) for m in new.meals]
    calibrated = [sum(one.amounts) for one in predictions(fit, new)]
    assert error(calibrated, new.truths) < error(plain, new.truths) + 0.025


def test_mistyped_weights_hardly_move_the_fit(fitted):
    weighed, new = kitchen(120), kitchen(100, seed=1)
    weighed.truths[:6] *= [10, 10, 0.1, 0.001, 0, 3]
    found = (predictions(fit, new) for fit in (fitted.fit, fit_plates(weighed, True).fit))
    clean, mistyped = ([sum(one.amounts) for one in own] for own in found)
    assert error(mistyped, clean) < 0.015


def test_a_food_unlike_any_weighed_keeps_its_own_density_and_a_wide_interval(fitted):
    strange = portion(np.random.default_rng(0), len(DENSITIES), 100)
    meal = Meal([Plate([strange], False)], None, {strange.food: 0.9})
    (found,) = Predictor(fitted.fit, in_grams=True).predict(meal, [[]])
    assert (found.amounts, found.is_familiar) == ([pytest.approx(90)], [False])
    assert found.high > 160


def test_untouched_food_weighs_the_same_however_it_looks(fitted):
    rng = np.random.default_rng(0)
    meal = Meal([Plate([portion(rng, 2, 100)], left) for left in (False, True)], None, {})
    before, after = Predictor(fitted.fit, in_grams=True).predict(meal, [[], []])
    assert before.amounts == after.amounts
