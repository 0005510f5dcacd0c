import json
import os
import subprocess

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.evaluation.external_results import Entry, evaluate
from perbite_core.store.queries import query
from tests.stored_runs import finished_run, live_run, numbered, pair, state, study


def by_scope(run, relation="metrics"):
    return {one["scope"]: one for one in query(run.path, f"FROM {relation}").records()}


def picked(record, names):
    return tuple(record[name] for name in names.split())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    scored = {"reference_mesh_path": "reference.ply"}
    lines = [
        state(
            "a", "before", 110, 100, chamfer_mm=2, volume_low_ml=90, volume_high_ml=130, **scored
        ),
        state("a", "after", 30, 50, chamfer_mm=8, volume_low_ml=20, volume_high_ml=40, **scored)
        | {"consumed_low_ml": 45, "consumed_high_ml": 100},
        *pair("grew", (100, 120), (200, 100)),
        state("failed", "before", 100, 100, chamfer_mm=0, **scored),
        state("failed", "after", None, 40, **scored),
        state("all eaten", "before", 50, 50),
        state("all eaten", "after", 10, 0),
        *pair("no truth", (70, 60)),
    ]
    return finished_run(tmp_path_factory.mktemp("run"), lines)


def test_errors_are_those_worked_by_hand(run):
    metrics = by_scope(run)
    assert list(metrics) == ["all", "before", "after", "consumed"]
    assert picked(metrics["before"], "n mape median_ape mae rmse bias_ml") == pytest.approx(
        (4, 15, 5, 27.5, np.sqrt(10100 / 4), -22.5)
    )
    reach_ml = 1.96 * np.std([10, -100, 0, 0], ddof=1)
    limits_ml = picked(metrics["before"], "agreement_low_ml agreement_high_ml")
    assert limits_ml == pytest.approx((-22.5 - reach_ml, -22.5 + reach_ml))


def test_consumed_volume_is_not_clipped(run):
    # Errors of 30, -120 and -10 ml on 50, 100 and 50 ml.
    assert picked(by_scope(run)["consumed"], "n mape mae") == pytest.approx((3, 200 / 3, 160 / 3))


def test_what_is_left_out_is_counted(run):
    after = by_scope(run)["after"]
    assert picked(after, "n failed no_truth zero_truth waiting") == (3, 1, 1, 1, 0)
    assert picked(after, "mape mape_with_failed mae") == pytest.approx((30, 160 / 3, 50 / 3))
    assert picked(by_scope(run)["consumed"], "failed no_truth") == (1, 1)


def test_coverage_counts_only_states_with_an_interval(run):
    metrics = by_scope(run)
    assert picked(metrics["all"], "n_intervals coverage") == (2, 50)
    assert picked(metrics["consumed"], "n_intervals coverage") == (1, 100)


def test_pair_metrics_agree_with_the_pairs(run):
    (found,) = query(run.path, "FROM pair_metrics").records()
    assert picked(found, "n failed violations violation_rate n_shares") == (4, 1, 1, 25, 3)
    points = "100 * (consumed_share - 1 + true_after_ml / true_before_ml)"
    expected = query(run.path, f"SELECT avg(abs({points})), avg({points}) FROM pairs").rows[0]
    assert picked(found, "share_mae share_bias") == pytest.approx(expected)


def test_a_correction_cannot_hide_a_violation(tmp_path):
    lines = [state("a", "before", 100), state("a", "after", 100, raw_volume_ml=120)]
    run = finished_run(tmp_path, lines)
    assert query(run.path, "SELECT violations FROM pair_metrics").rows == [(1,)]
    assert picked(by_scope(run)["all"], "n mape no_truth") == (0, None, 2)


def test_chamfer_by_split_and_rank(run):
    chamfer = by_scope(run, "chamfer_metrics")
    assert picked(chamfer["all"], "n failed mean_mm median_mm ape_correlation") == pytest.approx(
        (3, 1, 10 / 3, 2, np.corrcoef([2, 8, 0], [10, 40, 0])[0, 1])
    )
    assert picked(chamfer["after"], "n failed mean_mm ape_correlation") == (1, 1, 8, None)
    ranking = query(run.path, "SELECT item, state FROM chamfer_ranking").rows
    assert ranking == [("failed", "before"), ("a", "before"), ("a", "after")]


def test_the_finished_file_holds_the_same_figures(run):
    with duckdb.connect(run.results, read_only=True) as database:
        published = database.execute("SELECT mape FROM metrics").fetchall()
    assert published == query(run.path, "SELECT mape FROM metrics").rows


def test_a_live_run_counts_what_is_waiting(tmp_path):
    lines = pair("a", (110, 40), (100, 50))
    with live_run(tmp_path, lines) as (run, journal):
        journal.append(numbered(lines)[0])
        with duckdb.connect(run.results, read_only=True) as database:
            found = database.execute("SELECT n, waiting, mape FROM metrics").fetchall()
    assert found == [(1, 1, 10), (1, 0, 10), (0, 1, None), (0, 1, None)]


@pytest.mark.optional
@pytest.mark.skipif(
    "PERBITE_OLD_DUCKDB_PYTHON" not in os.environ, reason="needs a Python with DuckDB 1.1"
)
def test_an_old_client_reads_the_same_live_figures(tmp_path):
    relations = "comparisons metrics metric_intervals pair_metrics chamfer_metrics chamfer_ranking"
    script = (
        "import duckdb, json, sys; old = duckdb.connect(sys.argv[1], read_only=True); "
        "print(json.dumps([r for v in sys.argv[2:] for r in old.sql(f'FROM {v}').fetchall()]))"
    )
    lines = numbered(study(20))
    with live_run(tmp_path, lines) as (run, journal):
        for line in lines[:-5]:
            journal.append(line)
    python = os.environ["PERBITE_OLD_DUCKDB_PYTHON"]
    old = subprocess.check_output([python, "-c", script, run.results, *relations.split()])
    new = [row for name in relations.split() for row in query(tmp_path, f"FROM {name}").rows]
    assert json.loads(old) == [pytest.approx(list(row)) for row in new]


def test_a_sequence_has_one_before_and_a_pair_for_each_step(tmp_path):
    lines = [state("soup", str(n), 100 - 30 * n, 100 - 20 * n) for n in range(3)]
    metrics = by_scope(finished_run(tmp_path, [*lines, state("scraps", "after", 5, 5)]))
    assert [one["n"] for one in metrics.values()] == [4, 1, 3, 2]


@pytest.mark.parametrize("items", [60, 1500])
def test_the_bootstrap_resamples_items(tmp_path, items):
    # Both states of an item err alike, so resampling states would be too narrow by root two.
    errors_ml = np.random.default_rng(0).normal(0, 20, items)
    lines = [
        s for n, e in enumerate(errors_ml) for s in pair(f"m{n}", (300 + e, 200 + e), (300, 200))
    ]
    found = by_scope(finished_run(tmp_path, lines), "metric_intervals")["all"]
    width_ml = 2 * 1.96 * errors_ml.std() / np.sqrt(items)
    assert found["bias_high_ml"] - found["bias_low_ml"] == pytest.approx(width_ml, rel=0.15)
    assert found["mae_low"] < abs(errors_ml).mean() < found["mae_high"]


def test_one_item_has_no_interval(tmp_path):
    intervals = by_scope(finished_run(tmp_path, study(1)), "metric_intervals")
    assert [one["mape_low"] for one in intervals.values()] == [None] * 4


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.floats(0, 2000), st.floats(1, 2000)), min_size=1, max_size=12))
def test_state_metrics_match_numpy(volumes_ml):
    entries = [Entry(f"m{n // 2}", str(n % 2), *both) for n, both in enumerate(volumes_ml)]
    found = evaluate(reversed(entries)).metrics.records()[0]
    predicted, true = np.transpose(volumes_ml)
    error = abs(predicted - true)
    expected = (
        100 * np.mean(error / true),
        100 * np.median(error / true),
        np.sqrt(np.mean(error**2)),
    )
    assert picked(found, "mape median_ape rmse") == pytest.approx(expected)
