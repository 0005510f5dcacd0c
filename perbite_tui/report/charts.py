"""Where the marks of the report's plots go. The template draws them as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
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


def agreement_charts(points: dict[str, list[Point]], figures: Figures) -> list[Scatter]:
    """Predicted against true, and Bland-Altman, for the states and for what was eaten."""
    kinds = {"g": ("Weight", figures.weight_metrics), "ml": ("Volume", figures.metrics)}
    charts = []
    for unit, scope in product(points, ("all", "consumed")):
        noun, metrics = kinds[unit]
        if own := [p for p in points[unit] if (p.scope == "consumed") == (scope == "consumed")]:
            title = f"{noun} {'eaten' if scope == 'consumed' else 'on the plate'}"
            (row,) = (one for one in metrics.records() if one["scope"] == scope)
            charts += _agreement(title, unit, own, row)
    return charts


def _agreement(title: str, unit: str, points: list[Point], row: dict[str, Any]) -> list[Scatter]:
    marks = [(one.scope, one.true, one.predicted) for one in points]
    both = Axis.over(size for _, *sizes in marks for size in sizes)
    gaps = [(name, (true + found) / 2, found - true) for name, true, found in marks]
    names = {"bias": "bias", "lower limit": "agreement_low", "upper limit": "agreement_high"}
    levels = {n: level for n, one in names.items() if (level := row[f"{one}_{unit}"]) is not None}
    x = Axis.over(mark[1] for mark in gaps)
    y = Axis.over([*levels.values(), *(mark[2] for mark in gaps)])
    axes = f"mean of predicted and true {unit}", f"predicted less true {unit}"
    return [
        Scatter(title, f"true {unit}", f"predicted {unit}", both, both, marks),
        Scatter("Its Bland-Altman plot", *axes, x, y, gaps, levels),
    ]


def pair_bars(pairs: list[dict[str, Any]]) -> PairBars:
    """The paper's Figure 5."""
    columns = ("before_ml", "after_ml", "true_before_ml", "true_after_ml")
    axis = Axis.over(one[column] for one in pairs for column in columns)
    return PairBars(axis, pairs, pairs[0]["out_of"] if pairs else 0)
