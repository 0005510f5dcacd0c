"""From weighed plates to a calibrated run, on stand-in models."""

import json
import shutil

import pytest
import trimesh

import perbite_ray
from perbite_core import InputRefused, measure, query
from tests import drawn
from tests.ray.lab import Lab, volumes_without_ray
from tests.tui.invoking import perbite

G_PER_ML, TRUE_ML_PER_ML = 1.4, 1.5


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Its last meal is not weighed, and its first is weighed with a digit too many."""
    lab = Lab(tmp_path_factory.mktemp("weighed")).serve(12)
    for (item, state), row in lab.rows.items():
        photos = (lab.photo(item, one).read_bytes() for one in ("before", "after"))
        volume_ml = volumes_without_ray(*photos)[state == "after"]
        slip = 10 if (item, state) == (0, "before") else 1
        truths = slip * G_PER_ML * volume_ml, TRUE_ML_PER_ML * volume_ml
        row |= dict(
            zip(("true_weight_g", "true_volume_ml"), truths * (item < 11) or ("", ""), strict=True)
        )
        row["day"] = item // 2
    lab.write_manifest()
    lab.run()
    lab.raw = query(lab.out, "SELECT raw_volume_ml, volume_ml FROM states").rows
    lab.file = lab.folder / "kitchen.json"
    lab.account = json.loads(
        perbite("calibrate", lab.out, "--to", lab.file, "--group", "Day", "--json").out
    )
    lab.forget_events()
    lab.run(calibration=lab.file)
    return lab


def test_the_account_shows_the_gain_and_the_mistyped_weight(lab):
    left = {one["scope"]: one for one in lab.account["g"]["errors"]}["left"]
    assert left["percent_before"] == pytest.approx(100 * (1 - 0.75 / G_PER_ML))
    assert left["percent_after"] < 3
    (odd,) = lab.account["g"]["odd"]
    assert (odd["item"], odd["perhaps"]) == ("meal0", "a digit too many")


def test_applying_it_runs_no_network_and_leaves_raw_volumes(lab):
    assert lab.segmented() == []
    rows = query(
        lab.out, "SELECT raw_volume_ml, volume_ml, weight_g, fitted_on, mesh_path FROM states"
    ).rows
    for n, ((raw_ml, plain_ml), row) in enumerate(zip(lab.raw, rows, strict=True)):
        assert (row[0], row[3]) == (raw_ml, n < 22)
        assert row[1:3] == pytest.approx((TRUE_ML_PER_ML * plain_ml, G_PER_ML * plain_ml), rel=0.05)
        assert trimesh.load(lab.out / row[4]).volume / 1000 == pytest.approx(row[1], rel=1e-3)
    assert query(lab.out, "SELECT calibration ->> 'weighed_plates' FROM run").rows == [("22",)]


def test_grams_eaten_are_the_fall_in_weight_and_held_out_in_the_metrics(lab):
    sql = """SELECT consumed_g, fall_g, consumed_low_g < consumed_high_g, grams_source FROM intake
        JOIN (SELECT item, max(weight_g) - min(weight_g) AS fall_g FROM states GROUP BY item)
        USING (item)"""
    for eaten_g, fall_g, *rest in query(lab.out, sql).rows:
        assert (eaten_g, rest) == (pytest.approx(fall_g), [True, "calibration"])
    left = next(one for one in lab.account["g"]["errors"] if one["scope"] == "left")
    sql = "SELECT n, out_of_fold, mae_g FROM weight_metrics WHERE scope = 'after'"
    assert query(lab.out, sql).rows == [(11, 11, pytest.approx(left["mae_after"], abs=0.01))]


def test_a_calibrated_run_gives_the_same_calibration_again(lab, tmp_path):
    assert (
        "look mistyped"
        in perbite("calibrate", lab.out, "--to", tmp_path / "c", "--group", "day").out
    )
    fits = (json.loads(one.read_text())["volumes"] for one in (lab.file, tmp_path / "c"))
    assert next(fits)["coefficients"] == next(fits)["coefficients"]


def test_measure_takes_it_too(lab):
    photos = [lab.photo(11, one) for one in ("before", "after")]
    found = measure(photos, 240, calibration=lab.file, settings=drawn.stand_in_settings())
    (expected,) = query(lab.out, "SELECT consumed_g FROM intake WHERE item = 'meal11'").rows[0]
    assert found.intake["consumed_g"] == pytest.approx(expected)
    assert found.states[0].weight_g - found.states[1].weight_g == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda own: own | {"networks": "other"}, "perbite calibrate RUN --to .* --group day"),
        (lambda own: {"perbite_calibration": 2}, "newer PerBite"),
        (lambda own: own | {"grams": own["grams"] | {"names": ["x"]}}, "damaged"),
        (lambda own: [own], "not a calibration"),
    ],
)
def test_an_unfit_file_is_refused_before_anything_starts(lab, tmp_path, change, cause):
    (file := tmp_path / "c.json").write_text(json.dumps(change(json.loads(lab.file.read_text()))))
    with pytest.raises(InputRefused, match=cause):
        perbite_ray.run(
            lab.manifest, tmp_path / "run", settings=drawn.stand_in_settings(), calibration=file
        )
    assert not (tmp_path / "run").exists()


def test_calibrate_says_what_it_lacks(lab, tmp_path):
    assert (
        "no label 'ward'"
        in perbite("calibrate", lab.out, "--to", tmp_path / "c", "--group", "ward").err
    )
    shutil.copytree(lab.out, tmp_path / "run")
    next((tmp_path / "run").glob("items/meal1-*/after/features-*")).write_text("{")
    assert "is damaged" in perbite("calibrate", tmp_path / "run", "--to", tmp_path / "c").err
    assert not (tmp_path / "c").exists()
