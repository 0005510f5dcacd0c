"""`export` and `view`."""

import csv
import json
import re
import sys
from contextlib import nullcontext
from pathlib import Path

import duckdb
import openpyxl
import pytest
import trimesh

from perbite_tui.export import tables
from tests.stored_runs import add_files, files_of, finished_run, pair, state
from tests.tui.invoking import perbite

FORMULA, MARKUP = "=1+1", "../<script>alert(1)</script>\x1b[2J"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    labels = json.dumps({"day": "@monday", "seconds": "yes"})
    lines = [
        state("rice", "before", 100, 100, labels=labels, frame_time_s=1.25, **files_of(100)),
        state("rice", "after", 40, 80, volume_low_ml=30, volume_high_ml=55, **files_of(40)),
        *pair(FORMULA, (100, None), (110, 20), **files_of(100)),
        state(MARKUP, "before", 40, 50, **files_of(40)),
    ]
    folder = finished_run(tmp_path_factory.mktemp("run"), lines)
    add_files(folder, 100)
    add_files(folder, 40)
    return folder.path


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_dictionary_describes_every_exported_column(run, tmp_path):
    assert perbite("export", run, "--to", tmp_path).status == 0
    meanings = {
        (r["relation"], r["column"]): r["meaning"] for r in read_csv(tmp_path / "dictionary.csv")
    }
    exported = {
        (path.stem, column)
        for path in tmp_path.glob("*.csv")
        for column in path.read_text("utf-8-sig").splitlines()[0].split(",")
        if path.stem != "dictionary"
    }
    assert {("states", "label_seconds"), ("pairs", "day"), ("metrics", "mape")} <= exported
    assert [column for column in sorted(exported) if not meanings.get(column)] == []


def test_no_csv_cell_is_a_formula_and_numbers_stay_numbers(run, tmp_path):
    perbite("export", run, "--to", tmp_path)
    rice, formula = read_csv(tmp_path / "pairs.csv")
    assert (rice["consumed_ml"], rice["day"]) == ("60.0", "'@monday")
    assert (formula["item"], formula["consumed_ml"]) == ("'=1+1", "")
    assert read_csv(tmp_path / "metrics.csv")[2]["bias_ml"] == "-40.0"


def test_a_workbook_keeps_text_as_text_and_overflows_into_more_sheets(run, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SHEET_ROWS", 3)
    perbite("export", run, "--to", tmp_path, "--format", "xlsx")
    book = openpyxl.load_workbook(tmp_path / "results.xlsx")
    assert (book["pairs"]["A3"].value, book["pairs"]["A3"].data_type) == (FORMULA, "s")
    assert book["pairs"]["D2"].value == 100
    assert [cell.value for cell in book["states 2"]["B"]] == ["state", "after", "before"]
    assert "dictionary" in book


def test_parquet_keeps_names_exactly(run, tmp_path):
    perbite("export", run, "--to", tmp_path, "--format", "parquet")
    items = duckdb.read_parquet(str(tmp_path / "states.parquet")).select("item").fetchall()
    assert items[-2:] == [(FORMULA,), (MARKUP,)]


def test_export_replaces_only_its_own_untouched_files(run, tmp_path):
    (tmp_path / "states.csv").write_text("mine")
    refused = perbite("export", run, "--to", tmp_path)
    assert (refused.status, "states.csv is not as PerBite wrote it" in refused.err) == (2, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("states.csv", "mine")
    ]

    (tmp_path / "states.csv").unlink()
    assert [perbite("export", run, "--to", tmp_path).status for _ in range(2)] == [0, 0]
    (tmp_path / "pairs.csv").write_text("edited")
    assert perbite("export", run, "--to", tmp_path).status == 2
    assert "cannot be written to" in perbite("export", run, "--to", tmp_path / "pairs.csv").err
    assert (tmp_path / "pairs.csv").read_text() == "edited"


def test_a_challenge_entry_has_meshes_in_mm_and_names_the_missing(run, tmp_path):
    outcome = perbite("export", run, "--to", tmp_path, "--format", "challenge")
    assert outcome.status == 3
    assert "=1+1_after.obj is missing. No plate was found." in outcome.err
    assert trimesh.load(tmp_path / "rice_after.obj").volume == pytest.approx(40_000)
    assert len(list(tmp_path.glob("*.obj"))) == 4
    assert (tmp_path / read_csv(tmp_path / "volumes.csv")[-1]["file"]).parent == tmp_path
    rescored = json.loads(perbite("score", tmp_path / "volumes.csv", "--json").out)["metrics"]
    assert [(one["n"], one["failed"]) for one in rescored] == [(4, 1), (3, 0), (1, 1), (1, 1)]


def test_a_second_challenge_entry_leaves_none_of_the_first(run, tmp_path):
    to = tmp_path / "entry"
    perbite("export", run, "--to", to, "--format", "challenge")
    (to / "mine.obj").write_text("mine")
    lines = [state(name, "before", 100, **files_of(100)) for name in ("Pie", "pie")]
    add_files(other := finished_run(tmp_path / "run", lines), 100)
    assert perbite("export", other.path, "--to", to, "--format", "challenge").status == 0
    names = sorted(re.sub(r"-\w{10}", "-HASH", path.name) for path in to.glob("*.obj"))
    assert names == ["Pie_before.obj", "mine.obj", "pie-HASH_before.obj"]


def test_without_a_display_view_writes_a_glb_in_metres(run, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    outcome = perbite("view", run, "rice")
    assert "There is no display." in outcome.err
    meshes = trimesh.load(outcome.out.strip()).geometry
    assert list(meshes) == ["before", "before reference", "after", "after reference"]
    assert meshes["after"].extents == pytest.approx([0.1, 0.008, 0.05])
    assert meshes["after"].volume == pytest.approx(40e-6, rel=1e-4)
    assert meshes["after"].bounds[0, 0] > meshes["before"].bounds[1, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full.")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "name", ["results.xlsx", "pairs.parquet", "pairs.csv"], ids=lambda name: name.split(".")[1]
)
def test_a_full_disk_is_named_as_the_cause(run, tmp_path, monkeypatch, name):
    (staging := tmp_path / "staging").mkdir()
    (staging / name).symlink_to("/dev/full")
    monkeypatch.setattr(
        "perbite_tui.safe_write.TemporaryDirectory", lambda **_: nullcontext(staging)
    )
    outcome = perbite("export", run, "--to", tmp_path / "out", "--format", name.split(".")[1])
    assert (outcome.status, "No space left on device" in outcome.err) == (1, True)


def test_view_says_what_is_missing(run, tmp_path):
    assert "Did you mean 'rice'?" in perbite("view", run, "ricee").err
    failed = finished_run(tmp_path, pair("pie", (None, 0)))
    outcome = perbite("view", failed.path, "pie")
    assert outcome.status == 1
    assert "before: No plate was found" in outcome.err
    assert "after: The plate is bare" in outcome.err


@pytest.mark.parametrize("command", [["watch"], ["report"], ["view", "x"], ["export", "--to", "x"]])
def test_a_folder_that_is_no_run_is_refused_and_left_alone(tmp_path, command):
    outcome = perbite(command[0], tmp_path, *command[1:])
    assert (outcome.status, "is not a PerBite run" in outcome.err) == (2, True)
    assert list(tmp_path.iterdir()) == []
