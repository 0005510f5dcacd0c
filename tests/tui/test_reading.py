import csv
import json

import pytest

from tests.stored_runs import finished_run, live_run, pair
from tests.tui.invoking import perbite

NAMES = ["=1+1", "rice [/b]", "\x1b[2Jgone"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    volumes_ml = [(200.0, 50.0), (80.0, 90.0), (60.0, None)]
    lines = [line for name, two in zip(NAMES, volumes_ml, strict=True) for line in pair(name, two)]
    return finished_run(tmp_path_factory.mktemp("reading"), lines).path


def test_status_shows_volumes_and_failures_as_text(run):
    shown = perbite("status", run).out
    rows = [line.split() for line in shown.splitlines()]
    assert ["=1+1", "before", ">", "after", "200.00", "50.00", "150.00", "75%"] in rows
    assert ["rice", "[/b]", "before", ">", "after", "80.00", "90.00", "0.00", "0%"] in rows
    assert "\\x1b[2Jgone  after  No plate was found" in shown
    assert "Finished: 5 of 6 states done (0 flagged), 1 failed." in shown


def test_a_run_whose_driver_died_is_stopped(tmp_path):
    with live_run(tmp_path, pair("a", (2.0, 1.0))):
        assert json.loads(perbite("status", tmp_path, "--json").out)["phase"] == "running"
    assert "Stopped: 0 of 2 states done" in perbite("status", tmp_path).out


def test_json_is_exact_and_csv_holds_no_formula(run):
    sql = "SELECT item, raw_delta_ml FROM pairs"
    records = json.loads(perbite("sql", run, sql, "--format", "json").out)
    assert [(one["item"], one["raw_delta_ml"]) for one in records] == list(
        zip(NAMES, [150, -10, None], strict=True)
    )
    _, *rows = csv.reader(perbite("sql", run, sql, "--format", "CSV").out.splitlines())
    assert rows == [["'=1+1", "150.0"], ["rice [/b]", "-10.0"], ["\\x1b[2Jgone", ""]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sql", "{run}", "SELECT volume FROM states"], "volume_ml"),
        (["status", "{run}/journal"], "not a PerBite run"),
        (["measure", "{run}/none.jpg", "--plate-diameter", "24cm"], "no file"),
        (["measure", "{run}/none.jpg", "--plate-diameter", "24"], "write 24cm"),
        (["measure", "{run}/none.jpg", "--profile", "best"], "no profile"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(run, arguments, cause):
    refused = perbite(*(argument.format(run=run) for argument in arguments))
    assert (refused.status, refused.out) == (2, "")
    assert cause in refused.err
