"""Intake added up by label, such as for each participant and day."""

from collections.abc import Mapping, Sequence
from typing import Any

from perbite_core.errors import InputRefused
from perbite_core.inputs.headings import column_name
from perbite_core.records.study import NUMBERED_FOOD
from perbite_core.store.nutrients import nutrient_columns
from perbite_core.store.sql_text import identifier

UNITS = ("ml", "g", "kcal")
UNNAMED_FOODS = (
    f"SELECT * REPLACE (regexp_replace(food, '{NUMBERED_FOOD.pattern}', 'unnamed', 'g') AS food)"
)
"""A number tells foods apart only within one item."""


def totals(record: Mapping[str, Any]) -> str:
    """The columns of a total, for the nutrients in a run's record."""
    # Bounds are added as they are, which holds even if every plate errs in the same direction.
    summed = {f"consumed_{unit}": unit for unit in UNITS} | {
        "served_g": "served_g",
        "wasted_g": "wasted_g",
    }
    summed |= {column: name for name, column in nutrient_columns(record).items()}
    columns = ["count(*) AS plates"]
    for column, name in summed.items():
        bounds = [f"consumed_{end}_{name}" for end in ("low", "high") if name in UNITS]
        columns += [f"sum({one}) AS {one}" for one in map(identifier, [column, *bounds])]
        columns += [
            f"count(*) - count({identifier(column)}) AS {identifier('plates_missing_' + name)}"
        ]
    return ", ".join(columns)


def grouping(typed: str, label_columns: dict[str, str]) -> list[str]:
    """The columns for labels typed as `participant,day`."""
    names = dict.fromkeys(column_name(name) for name in typed.split(","))
    if unknown := [name for name in names if name not in label_columns]:
        known = ", ".join(label_columns) or "none; add a column to the manifest"
        raise InputRefused(f"There is no label {unknown[0]!r}. This run's labels are: {known}.")
    return [label_columns[name] for name in names]


def totals_sql(record: Mapping[str, Any], columns: Sequence[str], by_food: bool = False) -> str:
    keys = "".join(f"{identifier(one)}, " for one in dict.fromkeys([*columns, *["food"] * by_food]))
    source = f"({UNNAMED_FOODS} FROM food_intake)" if by_food else "intake"
    return f"SELECT {keys}{totals(record)} FROM {source} GROUP BY ALL ORDER BY ALL"
