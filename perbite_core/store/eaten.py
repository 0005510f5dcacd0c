"""The amount eaten between two states (Eq. 9), defined once for SQL and Python alike."""

from typing import Any

import duckdb

# greatest() skips NULL, and so would turn a failure into 0.
MACRO = """
    CREATE MACRO _eaten(before_ml, after_ml, raw_before_ml, raw_after_ml) AS {
        'raw_delta_ml': raw_before_ml - raw_after_ml,
        'consumed_ml': CASE WHEN before_ml < after_ml THEN 0 ELSE before_ml - after_ml END,
        'consumed_share': CASE WHEN before_ml < after_ml THEN 0 ELSE before_ml - after_ml END
            / nullif(before_ml, 0),
        'monotonic': raw_before_ml >= raw_after_ml
    }"""


def eaten(*volumes_ml: float | None) -> dict[str, Any]:
    """The macro's fields, for its four arguments."""
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute(MACRO)
        numbers = ", ".join(["?::DOUBLE"] * len(volumes_ml))
        return dict(database.execute(f"SELECT _eaten({numbers})", volumes_ml).fetchall()[0][0])
