"""The real models on the rendered demo meals."""

import csv
import io
import pickle
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image

import perbite_tui
from perbite_core import measure
from perbite_core.geometry.masks import iou
from perbite_core.reporting import overlay

DEMO = Path(perbite_tui.__file__).with_name("demo")
TRUTH = {
    (r["item"], r["state"]): r
    for r in csv.DictReader(io.StringIO((DEMO / "manifest.csv").read_text()))
}


def pair_of(item):
    photos = [DEMO / TRUTH[item, state]["image"] for state in ("before", "after")]
    return measure(photos, TRUTH[item, "before"]["plate_diameter_mm"])


@pytest.mark.parametrize("item", ["doughnut", "roll"])
def test_a_meal_is_measured_near_its_truth(item):
    result = pair_of(item)
    for state in result.states:
        # About twice the mean error on foods that the prior has not seen.
        assert state.volume_ml == pytest.approx(
            float(TRUTH[item, state.state]["true_volume_ml"]), rel=0.35
        )
    assert result.pairs[0].monotonic


def test_white_food_on_a_white_plate_is_found_and_the_clean_plate_is_bare():
    result = pair_of("mash")
    before, after = result.states
    assert before.volume_ml == pytest.approx(
        float(TRUTH["mash", "before"]["true_volume_ml"]), rel=0.5
    )
    assert (after.volume_ml, result.pairs[0].consumed_share) == (0, 1)


def test_an_overlay_is_drawn_once_and_only_when_it_is_read():
    with patch("perbite_core.reporting.overlay.draw", wraps=overlay.draw) as draw:
        (state,) = measure([DEMO / "roll_before.jpg"], 240).states
        assert draw.call_count == 0
        assert Image.open(io.BytesIO(state.overlay.read())).height == 540
        assert pickle.loads(pickle.dumps(state)).overlay.read() == state.overlay.read()
        assert draw.call_count == 1


def test_an_empty_table_fails_and_two_plates_are_both_measured(tmp_path):
    one, other = (np.array(Image.open(DEMO / f"{name}_before.jpg")) for name in ("roll", "fillet"))
    Image.fromarray(one[:120]).resize((800, 600)).save(tmp_path / "table.jpg")
    Image.fromarray(np.hstack([one[:, 60:740], other[:, 60:740]])).save(tmp_path / "two.jpg")

    table, two = measure([tmp_path / "table.jpg", tmp_path / "two.jpg"], 240).states

    assert "No dish and no food" in table.error
    assert [(dish.kind, dish.volume_ml > 20) for dish in two.dish_results] == [("plate", True)] * 2


@pytest.mark.parametrize("turn_deg", [90, 180, 270])
def test_a_photo_that_lies_on_its_side_is_set_upright(tmp_path, turn_deg):
    image = Image.open(DEMO / "roll_before.jpg")
    image.rotate(turn_deg, expand=True).save(tmp_path / "turned.png", exif=image.getexif())

    upright, turned = measure([DEMO / "roll_before.jpg", tmp_path / "turned.png"], 240).states

    assert turned.evidence["turned_deg"] == 360 - turn_deg
    masks = [Image.open(io.BytesIO(one.food_mask.read())) for one in (upright, turned)]
    assert iou(np.array(masks[0].rotate(turn_deg, expand=True)) > 0, np.array(masks[1]) > 0) > 0.95
    assert turned.raw_volume_ml == pytest.approx(upright.raw_volume_ml, rel=1e-6)


@pytest.mark.parametrize(
    ("item", "kinds"), [("soup", ["bowl"]), ("tray", ["bowl", "cup", "none", "plate"])]
)
def test_a_bowl_and_a_tray_are_measured_dish_by_dish(item, kinds):
    rows = [TRUTH[item, state] for state in ("before", "after")]
    photos, pieces = [DEMO / row["image"] for row in rows], rows[0]["tableware"]

    result = measure(photos, tableware=DEMO / "tableware.csv", pieces=pieces)

    for state, row in zip(result.states, rows, strict=True):
        assert sorted(dish.kind for dish in state.dish_results) == kinds
        assert state.volume_ml == pytest.approx(float(row["true_volume_ml"]), rel=0.2)
    before, after = ([(d.dish, d.tableware) for d in one.dish_results] for one in result.states)
    assert before == after


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import perbite_core.pipeline, perbite_core.api", {"ray", "textual", "torch"}),
        ("import perbite_tui.cli", {"ray", "textual", "torch", "numpy", "duckdb", "pydantic"}),
    ],
)
def test_importing_loads_only_what_it_needs(statement, absent):
    code = f"{statement}; import sys; print(*sys.modules)"
    assert not absent & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
