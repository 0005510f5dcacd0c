"""The parts of the views that depend on a study's foods and nutrients."""

import json
from collections.abc import Mapping
from typing import Any

from perbite_core.records.study import PER_100G
from perbite_core.store.sql_text import identifier, json_pointer, literal

_FACT = {"name": "VARCHAR", "value": "DOUBLE", "source": "VARCHAR"}
_FOODS = json.dumps([{"food": "VARCHAR", "food_code": "VARCHAR", "facts": [_FACT]}])
_FOR_EACH = {
    "nutrient_facts": "max(value) FILTER (name = {fact}) AS {short}",
    "nutrient_values": "coalesce({given}, own.{short}) AS {short}",
    "nutrients_eaten": "consumed_g * {short} / 100 AS {column}",
    "nutrient_sums": (
        "_if_known(sum({column}), bool_and({column} IS NOT NULL OR is_untouched)) AS {short}"
    ),
    "nutrients_of_meal": "coalesce(consumed_g * {given} / 100, {short}) AS {column}",
}


def nutrient_columns(record: Mapping[str, Any]) -> dict[str, str]:
    """Of a run's record: each nutrient's column."""
    return {name: f"consumed_{name}" for name in record.get("nutrient_names", [])}


def fragments(record: Mapping[str, Any]) -> dict[str, str]:
    each = [
        {
            "short": f"n{number}",
            "fact": literal(name + PER_100G),
            "given": f"json_extract(portion.per_100g, {json_pointer(name)})::DOUBLE",
            "column": identifier(column),
        }
        for number, (name, column) in enumerate(nutrient_columns(record).items())
    ]
    foods = f"from_json({literal(json.dumps(record.get('foods', [])))}, {literal(_FOODS)})"
    return {"foods": foods} | {
        name: "".join(f", {template.format_map(one)}" for one in each)
        for name, template in _FOR_EACH.items()
    }
