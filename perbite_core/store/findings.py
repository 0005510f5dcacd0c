"""The rows that a report lists."""

from collections.abc import Mapping
from typing import Any

import duckdb

from perbite_core.store.queries import Table, select
from perbite_core.store.totals import totals_sql


def all_pairs(database: duckdb.DuckDBPyConnection) -> Table:
    return select(
        database,
        """SELECT item, before_state, after_state, status, before_ml, after_ml, consumed_ml,
            consumed_low_ml, consumed_high_ml, 100 * consumed_share AS percent_eaten,
            true_before_ml, true_after_ml, true_before_ml - true_after_ml AS true_consumed_ml,
            abs(before_ml - after_ml - true_consumed_ml) AS miss_ml,
            if(NOT monotonic, list_prepend('grew', flags), flags) AS flags
        FROM _pairs ORDER BY before_state_id""",
    )


def measured_states(database: duckdb.DuckDBPyConnection) -> Table:
    return select(
        database,
        """SELECT item, state, frame_time_s, volume_ml, volume_low_ml, volume_high_ml,
            true_volume_ml, chamfer_mm, flags
        FROM _lines WHERE status = 'done' ORDER BY state_id""",
    )


def excluded_states(database: duckdb.DuckDBPyConnection) -> Table:
    """The states that are missing from some figure, and why."""
    return select(
        database,
        """SELECT item, state, CASE
                WHEN status = 'failed' THEN error
                WHEN status != 'done' THEN 'Not measured yet.'
                WHEN true_volume_ml IS NULL AND count(true_volume_ml) OVER () > 0
                    THEN 'It has no true volume, so it is left out of the volume errors.'
                WHEN true_volume_ml = 0
                    THEN 'Its true volume is 0, so it is left out of the percentage errors.'
                WHEN list_contains(flags, 'not_scored')
                    THEN 'Its reference mesh was not scored. ' || (evidence::JSON ->> 'not_scored')
                WHEN settled AND reference_mesh_path IS NOT NULL AND chamfer_mm IS NULL
                    THEN 'No food was found, so it has no Chamfer distance.'
            END AS reason
        FROM _lines QUALIFY reason IS NOT NULL ORDER BY status != 'failed', state_id""",
    )


def worst_pictured_states(database: duckdb.DuckDBPyConnection, count: int) -> Table:
    """Failures, in up to a third of the places; then by error, by Chamfer distance and by flags."""
    return select(
        database,
        """SELECT item, state, frame_time_s, volume_ml, volume_low_ml, volume_high_ml,
            true_volume_ml, chamfer_mm, flags, error, overlay_path,
            100 * abs(volume_ml - true_volume_ml) / nullif(true_volume_ml, 0) AS ape
        FROM _lines WHERE overlay_path IS NOT NULL
        QUALIFY status != 'failed' OR count(*) OVER () <= $1
            OR row_number() OVER (PARTITION BY status ORDER BY state_id) <= $1 / 3
        ORDER BY status != 'failed', (true_volume_ml = 0 AND volume_ml > 0) IS NOT TRUE,
            ape DESC NULLS LAST, chamfer_mm DESC NULLS LAST, len(flags) DESC, state_id
        LIMIT $1""",
        [count],
    )


def intake(database: duckdb.DuckDBPyConnection) -> Table:
    return select(
        database, "FROM _intake WHERE missing IS DISTINCT FROM 'single_state' ORDER BY state_id"
    )


def food_totals(
    database: duckdb.DuckDBPyConnection, record: Mapping[str, Any], by: list[str]
) -> Table:
    return select(database, totals_sql(record, by, by_food=True))


def intake_totals(
    database: duckdb.DuckDBPyConnection, record: Mapping[str, Any], by: list[str]
) -> Table:
    """By the given label columns together, or else by each label that groups any plates."""
    grouping = "FROM intake_totals QUALIFY max(plates) OVER (PARTITION BY label) > 1 ORDER BY ALL"
    return select(database, totals_sql(record, by) if by else grouping)
