"""The evaluation relations, read for showing."""

from dataclasses import dataclass

import duckdb

from perbite_core.store.queries import Table, select

RANKED_STATES = 5


@dataclass(frozen=True)
class Figures:
    metrics: Table
    metric_intervals: Table
    pair_metrics: Table
    chamfer_metrics: Table
    best_chamfer: Table
    worst_chamfer: Table


@dataclass(frozen=True)
class Point:
    scope: str
    true_ml: float
    predicted_ml: float


def read_figures(database: duckdb.DuckDBPyConnection) -> Figures:
    relations = ("metrics", "metric_intervals", "pair_metrics", "chamfer_metrics")
    ranked = "SELECT rank, item, state, chamfer_mm, ape FROM chamfer_ranking ORDER BY rank"
    return Figures(
        *(select(database, f"FROM {name}") for name in relations),
        *(select(database, f"{ranked} {way} LIMIT {RANKED_STATES}") for way in ("ASC", "DESC")),
    )


def agreement_points(database: duckdb.DuckDBPyConnection, resolution: int) -> list[Point]:
    """One comparison from each cell of a grid, so that a plot stays small and loses no outlier."""
    sql = """
        SELECT scope, arg_min(true_ml, state_id), arg_min(predicted_ml, state_id) FROM (
            SELECT scope, state_id, true_ml, predicted_ml,
                max(greatest(abs(true_ml), abs(predicted_ml), 1))
                    OVER (PARTITION BY eaten) / ? AS cell
            FROM _errors WHERE error_ml IS NOT NULL
        ) GROUP BY scope, round(true_ml / cell), round(predicted_ml / cell) ORDER BY ALL"""
    return [Point(*row) for row in select(database, sql, [resolution]).rows]
