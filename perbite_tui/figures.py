"""The evaluation as titled tables, the same in `score`, the dashboard and the report."""

from dataclasses import dataclass
from numbers import Number
from typing import Any

from perbite_core.evaluation.figures import Figures
from perbite_core.store.queries import Table

Record = dict[str, Any]
NO_TRUTH = (
    "Accuracy needs truth. Add the column true_weight_g, true_volume_ml or reference_mesh to the "
    "manifest, and run the same command again."
)
AS_MEASURED = "These figures count the amounts as measured, and no reviewer's correction."
_HEADINGS = {
    "mape": "MAPE %",
    "median_ape": "median APE %",
    "mae": "MAE ml",
    "rmse": "RMSE ml",
    "mape_with_failed": "MAPE % if failed=100",
    "zero_truth": "truth is 0",
    "coverage": "coverage %",
    "n_intervals": "intervals",
    "violation_rate": "rate %",
    "share_mae": "MAE",
    "share_bias": "bias",
    "n_shares": "n",
    "ape": "APE %",
    "ape_correlation": "r with APE",
    "chamfer_mm": "Chamfer mm",
    "mae_g": "MAE g",
    "mae_percent": "MAE % of mean",
    "within_10_percent": "% within 10%",
    "concordance": "Lin's CCC",
}
_VOLUME_ENDS = {
    "limits_of_agreement_ml": "agreement_{}_ml",
    "MAPE_%": "mape_{}",
    "MAE_ml": "mae_{}",
    "RMSE_ml": "rmse_{}",
    "mean_error_ml": "bias_{}_ml",
}
_WEIGHT_ENDS = {
    "limits_of_agreement_g": "agreement_{}_g",
    "MAE_g": "mae_{}_g",
    "MAE_%": "mae_percent_{}",
    "mean_error_g": "bias_{}_g",
    "CCC": "concordance_{}",
}
_WEIGHED = {"all": "all", "before": "served", "after": "left", "consumed": "eaten"}


@dataclass(frozen=True)
class Section:
    title: str
    columns: list[str]
    rows: list[list[Any]]

    def is_numeric(self, column: int) -> bool:
        return all(isinstance(row[column], Number | None) for row in self.rows)


def has_truth(figures: Figures) -> bool:
    return bool(
        _known(figures.metrics) or _known(figures.weight_metrics) or figures.best_chamfer.rows
    )


def _known(metrics: Table) -> list[Record]:
    """The scopes that have any truth."""
    counts = "n", "failed", "waiting", "no_grams"
    return [one for one in metrics.records() if any(map(one.get, counts))]


def _weight_sections(figures: Figures) -> list[Section]:
    known = _known(figures.weight_metrics)
    metrics: list[Record] = [one | {"scope": _WEIGHED[one["scope"]]} for one in known]
    metrics = metrics[len(metrics) == 2 :]  # Of one side alone, `all` would only repeat it.
    spans = [one | _spans(one, _WEIGHT_ENDS) for one in metrics if one["n"] > 1]
    gaps = "failed", "no_grams", "waiting", "out_of_fold"
    return [
        section_of("Weight error", metrics, "scope n failed mae_g mae_percent within_10_percent"),
        section_of("Weight agreement", spans, "scope bias_g limits_of_agreement_g concordance"),
        section_of(
            "Weight: 95% bootstrap intervals, by item", spans, "scope MAE_g MAE_% mean_error_g CCC"
        ),
        section_of(
            "Weights within their 90% intervals",
            [one for one in metrics if one["n_intervals"]],
            "scope n_intervals coverage",
        ),
        section_of(
            "Weighed plates left out, or estimated by a fit without them",
            [one for one in metrics if any(one[name] for name in gaps)],
            f"scope {' '.join(gaps)}",
        ),
    ]


def sections(figures: Figures) -> list[Section]:
    """Only those that have something to say."""
    metrics = _known(figures.metrics)
    intervals = {one["scope"]: one for one in figures.metric_intervals.records()}
    spans = [
        one | _spans(one | intervals[one["scope"]], _VOLUME_ENDS) for one in metrics if one["n"] > 1
    ]
    covered = [one for one in metrics if one["n_intervals"]]
    pairs = [one for one in figures.pair_metrics.records() if one["n"] + one["failed"]]
    pairs *= bool(metrics or not _known(figures.weight_metrics))
    shares = [one for one in pairs if one["n_shares"]]
    surfaces = [
        one
        for one in figures.chamfer_metrics.records()
        if one["n"] + one["failed"] + one["unscored"]
    ]
    gaps = ("failed", "waiting", "no_truth", "zero_truth")
    left_out = [one for one in metrics if any(one[name] for name in gaps)]
    ranking = "item state chamfer_mm ape"
    candidates = [
        *_weight_sections(figures),
        section_of("Volume error", metrics, "scope n failed mape median_ape mae rmse"),
        section_of(
            "Left out of those errors", left_out, f"scope {' '.join(gaps)} mape_with_failed"
        ),
        section_of(
            "Bias and Bland-Altman limits", spans, "scope n failed bias_ml limits_of_agreement_ml"
        ),
        section_of(
            "95% bootstrap intervals, by item",
            spans,
            "scope failed MAPE_% MAE_ml RMSE_ml mean_error_ml",
        ),
        section_of("Truth within the 90% intervals", covered, "scope n_intervals failed coverage"),
        section_of(
            "Error of the share eaten, in points", shares, "n_shares failed share_mae share_bias"
        ),
        section_of("Pairs that grew", pairs, "n failed waiting violations violation_rate"),
        section_of(
            "Chamfer distance",
            surfaces,
            "scope n failed unscored mean_mm median_mm ape_correlation",
        ),
        section_of("Best Chamfer", figures.best_chamfer.records(), ranking),
        section_of("Worst Chamfer", figures.worst_chamfer.records(), ranking),
    ]
    return [section for section in candidates if section.rows]


def _spans(record: Record, ends: dict[str, str]) -> Record:
    return {
        name: span(record[end.format("low")], record[end.format("high")], 1 + (name == "CCC"))
        for name, end in ends.items()
    }


def span(low: float | None, high: float | None, decimals: int = 1) -> str | None:
    return None if low is None or high is None else f"{low:.{decimals}f} to {high:.{decimals}f}"


def section_of(title: str, records: list[Record], names: str) -> Section:
    """The named columns, less those that are empty."""
    filled = [name for name in names.split() if any(one[name] is not None for one in records)]
    headings = [_HEADINGS.get(name, name.replace("_", " ")) for name in filled]
    return Section(title, headings, [[one[name] for name in filled] for one in records])
