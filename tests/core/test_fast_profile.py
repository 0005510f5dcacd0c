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


def test_no_plate_and_two_plates_fail_with_the_cause(tmp_path):
    one, other = (np.array(Image.open(DEMO / f"{name}_before.jpg")) for name in ("roll", "fillet"))
    Image.fromarray(one[:120]).resize((800, 600)).save(tmp_path / "table.jpg")
    Image.fromarray(np.hstack([one[:, 120:680], other[:, 120:680]])).save(tmp_path / "two.jpg")
    table, two = measure([tmp_path / "table.jpg", tmp_path / "two.jpg"], 240).states
    assert "No plate" in table.error
    assert "Several plates" in two.error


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
