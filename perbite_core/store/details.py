"""Everything that a run holds about one item."""

import difflib
from typing import Any

import duckdb

from perbite_core.errors import InputRefused
from perbite_core.store.queries import select

StateRecord = dict[str, Any]
"""A state's newest journal line, by the columns of `schema.COLUMNS`."""


def item_states(database: duckdb.DuckDBPyConnection, item: str) -> list[StateRecord]:
    """In order of position."""
    sql = "FROM _lines WHERE item = ? ORDER BY state_id"
    if states := select(database, sql, [item]).records():
        return states
    items = [
        name for (name,) in select(database, "SELECT item FROM _lines WHERE position = 0").rows
    ]
    alike = difflib.get_close_matches(item, items, n=3)
    raise InputRefused(
        f"This run has no item {item!r}. "
        + (
            f"Did you mean {' or '.join(map(repr, alike))}?"
            if alike
            else "`perbite watch` lists them."
        )
    )


def freeze(database: duckdb.DuckDBPyConnection) -> None:
    """Fixes a private connection's relations at this moment, so that they agree with each other."""
    for name in ("_lines", "_log"):
        database.execute(f"CREATE TABLE _frozen{name} AS FROM {name}")
        database.execute(f"CREATE OR REPLACE VIEW {name} AS FROM _frozen{name}")
