"""`weight_metrics`, against TorchMetrics and SciPy."""

import json

import numpy as np
import pytest
import torch
from scipy import stats
from torchmetrics import functional

from perbite_core import query
from perbite_core.review.desk import Desk
from perbite_core.store.reviews import Decision
from tests.stored_runs import finished_run, meal, pair
from tests.tui.invoking import perbite

DENSITY = {"portion": {"density_g_per_ml": 0.5}}


def weighed(lines, true_g):
    return [line | {"true_weight_g": g} for line, g in zip(lines, true_g, strict=True)]


def by_scope(run):
    return {one["scope"]: one for one in query(run.path, "FROM weight_metrics").records()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng = np.random.default_rng(0)
    true_g = rng.uniform(200, 600, (150, 1)) * np.c_[np.ones(150), rng.uniform(0.1, 0.4, 150)]
    found_g = true_g * rng.lognormal(0.05, 0.15, true_g.shape)
    lines = [
        line
        for n, (found, true) in enumerate(zip(found_g.tolist(), true_g.tolist(), strict=True))
        for line in weighed(meal(f"m{n}", {"rice": [2 * g for g in found]}, **DENSITY), true)
    ]
    return finished_run(tmp_path_factory.mktemp("weighed"), lines), found_g, true_g


@pytest.mark.parametrize(
    ("scope", "weights"), [("before", [1, 0]), ("after", [0, 1]), ("consumed", [1, -1])]
)
def test_the_figures_are_those_of_other_libraries(study, scope, weights):
    run, found, true = study[0], study[1] @ weights, study[2] @ weights
    row, tensors = by_scope(run)[scope], (torch.tensor(found), torch.tensor(true))

    assert row["mae_g"] == pytest.approx(functional.mean_absolute_error(*tensors).item())
    wmape = functional.weighted_mean_absolute_percentage_error(*tensors).item()
    assert row["mae_percent"] == pytest.approx(100 * wmape)
    # TorchMetrics divides variances by n - 1, and Lin by n.
    assert row["concordance"] == pytest.approx(functional.concordance_corrcoef(*tensors), abs=5e-4)
    limits = stats.norm.interval(0.95, np.mean(found - true), stats.tstd(found - true))
    assert (row["agreement_low_g"], row["agreement_high_g"]) == pytest.approx(limits, abs=0.01)
    assert row["within_10_percent"] == pytest.approx(100 * np.mean(abs(found / true - 1) <= 0.1))
    for name, values in (("mae", abs(found - true)), ("bias", found - true)):
        low, high = stats.bootstrap(
            [values], np.mean, method="percentile", rng=0
        ).confidence_interval
        ends = row[f"{name}_low_g"], row[f"{name}_high_g"]
        assert ends == pytest.approx((low, high), abs=(high - low) / 10)
    assert row["concordance_low"] < row["concordance"] < row["concordance_high"]


def test_coverage_is_of_the_intervals_that_are_shown(study):
    run, found, true = study
    assert by_scope(run)["all"]["coverage"] == pytest.approx(
        100 * np.mean(abs(np.log(found / true)) <= np.log(1.25))
    )


def test_what_has_no_grams_is_counted_and_a_review_changes_no_figure(tmp_path):
    lines = weighed(meal("a", {"rice": (200, 100)}, **DENSITY), (110, 40))
    lines += weighed(meal("no density", {"rice": (200, 100)}), (100, 50))
    lines += weighed(pair("failed", (None, None)), (100, 50))
    run = finished_run(tmp_path, lines)
    measured = by_scope(run)
    assert [measured["consumed"][one] for one in ("n", "no_grams", "failed", "bias_g")] == [
        1,
        1,
        1,
        -20,
    ]

    Desk(run).decide("a", Decision("all_eaten"))

    assert by_scope(run) == measured
    assert query(run.path, "SELECT weight_g FROM states LIMIT 2").rows == [(100,), (50,)]


def test_score_gives_the_same_from_a_run_and_from_a_table(study, tmp_path):
    sql = "SELECT item, state, weight_g, true_weight_g FROM states"
    (table := tmp_path / "grams.csv").write_text(
        perbite("sql", study[0].path, sql, "--format", "csv").out
    )
    scores = [json.loads(perbite("score", one, "--json").out) for one in (study[0].path, table)]
    for own, other in zip(*(one["weight_metrics"] for one in scores), strict=True):
        names = "n", "mae_g", "concordance", "bias_low_g"
        assert [other[name] for name in names] == pytest.approx([own[name] for name in names])
    shown = perbite("score", table)
    assert (shown.status, "Lin's CCC" in shown.out, "Volume" in shown.out) == (0, True, False)
