"""The evaluation as titled tables, the same in `score`, the dashboard and the report."""

from dataclasses import dataclass
from typing import Any

from perbite_core.evaluation.figures import Figures

Record = dict[str, Any]
NO_TRUTH = (
    "Accuracy needs truth. Add the column true_volume_ml or reference_mesh to the manifest, "
    "and run the same command again."
)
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
}


@dataclass(frozen=True)
class Section:
    title: str
    columns: list[str]
    rows: list[list[Any]]

    def is_numeric(self, column: int) -> bool:
        return all(isinstance(row[column], int | float | None) for row in self.rows)


def has_truth(figures: Figures) -> bool:
    volumes = any(one["n"] + one["failed"] + one["waiting"] for one in figures.metrics.records())
    return volumes or bool(figures.best_chamfer.rows)


def sections(figures: Figures) -> list[Section]:
    """Only those that have something to say."""
    metrics = [
        one for one in figures.metrics.records() if one["n"] + one["failed"] + one["waiting"]
    ]
    intervals = {one["scope"]: one for one in figures.metric_intervals.records()}
    spans = [one | _spans(one | intervals[one["scope"]]) for one in metrics if one["n"] > 1]
    covered = [one for one in metrics if one["n_intervals"]]
    pairs = [one for one in figures.pair_metrics.records() if one["n"] + one["failed"]]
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


def _spans(record: Record) -> Record:
    ends = {
        "limits_of_agreement_ml": "agreement_{}_ml",
        "MAPE_%": "mape_{}",
        "MAE_ml": "mae_{}",
        "RMSE_ml": "rmse_{}",
        "mean_error_ml": "bias_{}_ml",
    }
    return {
        name: span(record[end.format("low")], record[end.format("high")])
        for name, end in ends.items()
    }


def span(low: float | None, high: float | None) -> str | None:
    return None if low is None or high is None else f"{low:.1f} to {high:.1f}"


def section_of(title: str, records: list[Record], names: str) -> Section:
    """The named columns, less those that are empty."""
    filled = [name for name in names.split() if any(one[name] is not None for one in records)]
    headings = [_HEADINGS.get(name, name.replace("_", " ")) for name in filled]
    return Section(title, headings, [[one[name] for name in filled] for one in records])
