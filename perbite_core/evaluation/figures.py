"""The evaluation relations, read for showing."""

from dataclasses import dataclass

import duckdb

from perbite_core.store.queries import Table, select

RANKED_STATES = 5
_RELATIONS = ("metrics", "metric_intervals", "pair_metrics", "chamfer_metrics", "weight_metrics")
_COMPARED = {
    "ml": "SELECT scope, state_id, true_ml AS truth, predicted_ml AS found FROM _errors",
    "g": "SELECT scope, state_id, true_g AS truth, predicted_g AS found FROM weight_comparisons",
}


@dataclass(frozen=True)
class Figures:
    metrics: Table
    metric_intervals: Table
    pair_metrics: Table
    chamfer_metrics: Table
    weight_metrics: Table
    best_chamfer: Table
    worst_chamfer: Table


@dataclass(frozen=True)
class Point:
    scope: str
    true: float
    predicted: float


def read_figures(database: duckdb.DuckDBPyConnection) -> Figures:
    ranked = "SELECT rank, item, state, chamfer_mm, ape FROM chamfer_ranking ORDER BY rank"
    return Figures(
        *(select(database, f"FROM {name}") for name in _RELATIONS),
        *(select(database, f"{ranked} {way} LIMIT {RANKED_STATES}") for way in ("ASC", "DESC")),
    )


def agreement_points(
    database: duckdb.DuckDBPyConnection, figures: Figures, resolution: int
) -> dict[str, list[Point]]:
    """By unit. One from each cell of a grid, so that a plot stays small and loses no outlier."""
    sql = """
        SELECT scope, arg_min(truth, state_id), arg_min(found, state_id) FROM (
            SELECT *,
                max(greatest(abs(truth), abs(found), 1)) OVER (PARTITION BY scope = 'consumed') / ?
                    AS cell
            FROM ({}) WHERE truth + found IS NOT NULL
        ) GROUP BY scope, round(truth / cell), round(found / cell) ORDER BY ALL"""
    return {
        unit: [
            Point(*row) for row in select(database, sql.format(_COMPARED[unit]), [resolution]).rows
        ]
        for unit, metrics in (("g", figures.weight_metrics), ("ml", figures.metrics))
        if any(one["n"] for one in metrics.records())
    }
