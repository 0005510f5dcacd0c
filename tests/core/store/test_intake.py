import csv
import json
import re
from dataclasses import asdict
from pathlib import Path

import pytest

from perbite_core import query
from perbite_core.records.study import Serving
from tests.stored_runs import finished_run, pair
from tests.tui.invoking import perbite


def plate(item, volumes_ml, who, day, food, portion, **more):
    labels = json.dumps({"participant": who, "day": day, "food": food})
    before, after = pair(item, volumes_ml, labels=labels, portion=asdict(portion))
    if None not in volumes_ml:
        eaten_ml = max(volumes_ml[0] - volumes_ml[1], 0)
        after |= {"eaten_low_ml": eaten_ml / 2, "eaten_high_ml": eaten_ml * 2}
        after |= {"eaten_share_low": 0.25, "eaten_share_high": 1.0}
    for one in (before, after):
        own = {name: one.get(name) for name in ("volume_ml", "eaten_share_high")}
        one |= {"menu": [food], "food_results": [own]}
    return [before, after | more]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rice = Serving(None, 0.8, 150, ("density_g_per_ml", "kcal_per_100g"))
    lines = [
        *plate("weighed", (200.0, 50.0), "P1", "1", "stew", Serving(400, 9.0, 100)),
        *plate("by density", (100.0, 50.0), "P1", "1", "rice", rice),
        *plate("failed", (100.0, None), "P1", "2", "rice", rice),
        *plate("refilled", (50.0, 200.0), "P2", "1", "rice", rice, flags=["refill"]),
        *plate("untouched", (100.0, 104.0), "P2", "2", "rice", rice),
        *plate("unknown", (100.0, 0.0), "P2", "3", "soup", Serving()),
    ]
    return finished_run(tmp_path_factory.mktemp("intake") / "run", lines).path


def test_grams_and_energy_say_where_they_come_from_and_are_never_guessed(run):
    sql = "SELECT consumed_ml, consumed_g, consumed_kcal, grams_source, kcal_source FROM intake"
    assert query(run, sql).rows == [
        (150, 300, 300, "served_g", "manifest"),
        (50, 40, 60, "food_table_density", "food_table"),
        (None, None, None, "food_table_density", "food_table"),
        (None, None, None, "food_table_density", "food_table"),
        (0, 0, 0, "food_table_density", "food_table"),
        (100, None, None, None, None),
    ]


def test_each_worked_query_in_the_manual_gives_its_answer(run):
    page = (Path(__file__).parents[3] / "docs/reference/study.md").read_text()
    nothing = (None, None, None, 1)
    assert [query(run, sql).rows for sql in re.findall(r"```sql\n(.*?)```", page, re.S)] == [
        [("P1", 360, 1), ("P2", 0, 2)],
        [
            ("P1", "1", 340, 120, 480, 0),
            ("P1", "2", *nothing),
            ("P2", "1", *nothing),
            ("P2", "2", 0, 0, 0, 0),
            ("P2", "3", *nothing),
        ],
        [("P1", 360, 1), ("P2", 0, 1)],
        [("rice", 0.75), ("soup", 0), ("stew", 0.25)],
        [("failed", "failed"), ("refilled", "refill")],
    ]


def test_export_and_report_total_by_several_labels(run, tmp_path):
    assert perbite("export", run, "--to", tmp_path, "--by", "Participant, day").status == 0
    first, second, *_ = csv.DictReader(
        (tmp_path / "intake_by.csv").read_text("utf-8-sig").splitlines()
    )
    assert (first["day"], first["consumed_kcal"], first["plates_missing_kcal"]) == (
        "1",
        "360.0",
        "0",
    )
    assert (second["consumed_kcal"], second["plates_missing_kcal"]) == ("", "1")
    assert (
        perbite("report", run, "--to", tmp_path / "r.html", "--by", "participant,day").status == 0
    )
    assert (
        "<td>P1</td><td>1</td><td>2</td><td>480 g</td><td>340 g</td>"
        in (tmp_path / "r.html").read_text()
    )
    refused = perbite("report", run, "--by", "ward")
    assert (refused.status, "participant, day, food" in refused.err) == (2, True)


def test_a_query_finds_every_relation_alone_and_in_the_catalogue(run):
    names = "SELECT view_name FROM duckdb_views() WHERE NOT internal"
    relations = [name for (name,) in query(run, names).rows]

    assert {"states", "food_intake", "metrics"} < set(relations)
    assert all(query(run, f"FROM {name.upper()}").columns for name in relations)
