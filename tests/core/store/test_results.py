import json
import shutil

import duckdb
import pytest

from perbite_core import InputRefused, query
from tests.stored_runs import finished_run, pair, state


def test_pairs_follow_equation_9_and_a_failure_is_null(tmp_path):
    grew = [state("grew", "before", 100.0), state("grew", "after", 95.0, raw_volume_ml=130.0)]
    lines = [*pair("ate", (200.0, 50.0)), *pair("more", (50.0, 80.0)), *grew]
    finished_run(tmp_path, [*lines, *pair("lost", (90.0, None)), state("alone", "before", 5.0)])
    sql = "SELECT item, raw_delta_ml, consumed_ml, consumed_share, monotonic FROM pairs"
    assert query(tmp_path, sql).rows == [
        ("ate", 150, 150, 0.75, True),
        ("more", -30, 0, 0, False),
        ("grew", -30, 5, 0.05, False),
        ("lost", None, None, None, None),
    ]


def test_labels_are_columns_whatever_they_are_called(tmp_path):
    labels = {
        "participant": "007",
        "a\"b/c~'": "=1+1",
        "status": "mine",
        "{labels}": "x",
        "missing": "y",
    }
    finished_run(
        tmp_path, pair("a'); DROP TABLE states; --", (2.0, 1.0), labels=json.dumps(labels))
    )
    for relation in ("states", "pairs", "intake"):
        row = query(tmp_path, f"FROM {relation}").records()[0]
        assert row["item"] == "a'); DROP TABLE states; --"
        named = ("participant", "a\"b/c~'", "label_status", "{labels}", "label_missing")
        assert [row[name] for name in named] == list(labels.values())


def test_a_moved_run_and_its_lone_database_both_answer(tmp_path):
    finished_run(tmp_path / "run", pair("a", (3.0, 1.0)))
    moved = shutil.move(tmp_path / "run", tmp_path / "it's [here] x=1")
    assert query(moved, "SELECT consumed_ml FROM pairs").rows == [(2,)]
    copy = shutil.copy(f"{moved}/results.duckdb", tmp_path / "copy.duckdb")
    shutil.rmtree(moved)
    with duckdb.connect(copy, read_only=True) as database:
        assert database.execute(
            "SELECT consumed_ml, format_version FROM pairs, run"
        ).fetchall() == [(2, 4)]


@pytest.mark.parametrize(
    "sql",
    [
        "COPY states TO 'x.csv'",
        "DROP VIEW states",
        "SELECT 1; SELECT 2",
        "SELEC",
        "",
        "COPY (PIVOT states ON state) TO 'x.csv'",
    ],
)
def test_only_one_select_is_run(tmp_path, sql):
    finished_run(tmp_path, pair("a", (3.0, 1.0)))
    with pytest.raises(InputRefused):
        query(tmp_path, sql)


def test_a_pivot_is_a_select(tmp_path):
    finished_run(tmp_path, pair("a", (3.0, 1.0)))
    sql = "-- wide\nPIVOT states ON state USING sum(volume_ml) GROUP BY item;"
    assert query(tmp_path, sql).records() == [{"item": "a", "after": 1, "before": 3}]


def test_a_run_from_a_later_version_is_refused(tmp_path):
    run = finished_run(tmp_path, pair("a", (3.0, 1.0)))
    run.write_record(run.record() | {"format_version": 99})
    with pytest.raises(InputRefused, match="newer PerBite"):
        query(tmp_path, "FROM states")
