"""Intake added up by label, such as for each participant and day."""

from collections.abc import Sequence

from perbite_core.errors import InputRefused
from perbite_core.inputs.headings import column_name
from perbite_core.store.sql_text import identifier

UNITS = ("ml", "g", "kcal")
# Bounds are added as they are, which holds even if every plate errs in the same direction.
TOTALS = "count(*) AS plates, " + ", ".join(
    f"sum(consumed_{unit}) AS consumed_{unit}, "
    f"sum(consumed_low_{unit}) AS consumed_low_{unit}, "
    f"sum(consumed_high_{unit}) AS consumed_high_{unit}, "
    f"count(*) - count(consumed_{unit}) AS plates_missing_{unit}"
    for unit in UNITS
)


def grouping(typed: str, label_columns: dict[str, str]) -> list[str]:
    """The columns for labels typed as `participant,day`."""
    names = dict.fromkeys(column_name(name) for name in typed.split(","))
    if unknown := [name for name in names if name not in label_columns]:
        known = ", ".join(label_columns) or "none; add a column to the manifest"
        raise InputRefused(f"There is no label {unknown[0]!r}. This run's labels are: {known}.")
    return [label_columns[name] for name in names]


def totals_sql(columns: Sequence[str]) -> str:
    keys = "".join(f"{identifier(column)}, " for column in columns)
    return f"SELECT {keys}{TOTALS} FROM intake GROUP BY ALL ORDER BY ALL"
