"""The amount eaten between two states (Eq. 9), defined once for SQL and Python alike."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import duckdb

from perbite_core.records.results import MOST_INEDIBLE

AMOUNT = (
    "volume_ml",
    "raw_volume_ml",
    "nominal_ml",
    "raw_nominal_ml",
    "inedible_ml",
    "nominal_inedible_ml",
    "flags",
)
"""The columns of a state that `_amount` takes."""

PARTING_FLAGS = ["dish_missing", "dish_added", "different_meal", "excluded"]
"""A state with one of these cannot be compared with the one before."""

# greatest() skips NULL, and so would turn a failure into 0.
MACRO = f"""
    CREATE MACRO _parted(flags) AS
        coalesce(list_has_any(flags, {PARTING_FLAGS}), false);
    CREATE MACRO _amount(ml, raw_ml, nominal, raw_nominal, inedible, nominal_inedible, flags,
        raw_flags := NULL) AS {{
        'ml': ml, 'raw_ml': raw_ml, 'size': coalesce(ml, nominal),
        'raw_size': coalesce(raw_ml, raw_nominal), 'comparable': NOT _parted(flags),
        'raw_comparable': NOT _parted(coalesce(raw_flags, flags)),
        'inedible': coalesce(inedible, nominal_inedible, 0)
    }};
    CREATE MACRO _fall(earlier, later) AS CASE WHEN earlier < later THEN 0 ELSE earlier - later END;
    CREATE MACRO _edible(served, inedible) AS
        served - least(greatest(inedible, 0), {MOST_INEDIBLE}::DOUBLE * served);
    CREATE MACRO _offered(b, a) AS _edible(b['size'], a['inedible'] - b['inedible']);
    CREATE MACRO _eaten(b, a) AS {{
        'raw_delta_ml': CASE WHEN a['raw_comparable'] THEN b['raw_ml'] - a['raw_ml'] END,
        'consumed_ml':
            CASE WHEN a['comparable'] AND b['ml'] >= 0 THEN _fall(_offered(b, a), a['ml']) END,
        'consumed_share': CASE WHEN a['comparable']
            THEN _fall(_offered(b, a), a['size']) / nullif(_offered(b, a), 0) END,
        'monotonic': CASE WHEN a['raw_comparable'] THEN b['raw_size'] >= a['raw_size'] END
    }}"""


def amount_sql(table: str) -> str:
    """Of a row of `_reviewed`."""
    columns = ", ".join(f"{table}.{column}" for column in AMOUNT)
    return f"_amount({columns}, raw_flags := {table}.raw_flags)"


def eaten(states: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The macro's fields, for each two consecutive states."""
    if len(states) < 2:
        return []
    amount = f"_amount({'?::DOUBLE, ' * (len(AMOUNT) - 1)}?::VARCHAR[])"
    sql = f"SELECT _eaten(b, a) FROM (SELECT {amount} AS b, {amount} AS a)"
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute(MACRO)
        pairs = ([one[name] for one in pair for name in AMOUNT] for pair in pairwise(states))
        return [database.execute(sql, pair).fetchall()[0][0] for pair in pairs]
