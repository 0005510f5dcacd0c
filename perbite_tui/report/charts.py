"""Where the marks of the report's plots go. The template draws them as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from perbite_core.evaluation.figures import Figures, Point
from perbite_tui.axes import Axis

MOST_FIGURE_PAIRS = 40


@dataclass(frozen=True)
class Scatter:
    title: str
    x_name: str
    y_name: str
    x: Axis
    y: Axis
    marks: Sequence[tuple[str, float, float]]
    """Scope, x and y."""
    levels: dict[str, float] = field(default_factory=dict)
    """Level lines by name. A plot without any has the line of equality."""


@dataclass(frozen=True)
class PairBars:
    axis: Axis
    pairs: list[dict[str, Any]]
    out_of: int


def agreement_charts(points: list[Point], figures: Figures) -> list[Scatter]:
    """Predicted against true, and Bland-Altman, for the states and for what was eaten."""
    metrics = {one["scope"]: one for one in figures.metrics.records()}
    charts = []
    for scope, title in (("all", "Volume on the plate"), ("consumed", "Volume eaten")):
        own = [one for one in points if (one.scope == "consumed") == (scope == "consumed")]
        if not own:
            continue
        marks = [(one.scope, one.true_ml, one.predicted_ml) for one in own]
        both = Axis.over(ml for _, *volumes_ml in marks for ml in volumes_ml)
        charts.append(Scatter(title, "true ml", "predicted ml", both, both, marks))

        marks = [(name, (true + found) / 2, found - true) for name, true, found in marks]
        names = {
            "bias": "bias_ml",
            "lower limit": "agreement_low_ml",
            "upper limit": "agreement_high_ml",
        }
        levels = {
            n: ml for n, column in names.items() if (ml := metrics[scope][column]) is not None
        }
        x = Axis.over(mark[1] for mark in marks)
        y = Axis.over([*levels.values(), *(mark[2] for mark in marks)])
        axes = "mean of predicted and true ml", "predicted less true ml"
        charts.append(Scatter("Its Bland-Altman plot", *axes, x, y, marks, levels))
    return charts


def pair_bars(pairs: list[dict[str, Any]]) -> PairBars:
    """The paper's Figure 5. Of many pairs, it shows those whose eaten volume is furthest off."""
    measured = [one for one in pairs if one["status"] == "done" and one["before_ml"] is not None]
    chosen = measured
    if len(measured) > MOST_FIGURE_PAIRS:
        chosen = sorted(measured, key=lambda one: -(one["miss_ml"] or 0))[:MOST_FIGURE_PAIRS]
    columns = ("before_ml", "after_ml", "true_before_ml", "true_after_ml")
    axis = Axis.over(one[column] or 0 for one in chosen for column in columns)
    return PairBars(axis, chosen, len(measured))
