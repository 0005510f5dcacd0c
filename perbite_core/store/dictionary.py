"""What each column of a run's relations means."""

from collections.abc import Mapping
from typing import Any

import duckdb

from perbite_core.store.nutrients import nutrient_columns
from perbite_core.store.queries import Table, select
from perbite_core.store.relations import label_columns, meanings


def data_dictionary(database: duckdb.DuckDBPyConnection, record: Mapping[str, Any]) -> Table:
    """A row for each column of each public relation. `meaning` is None where none is written."""

    labels = {
        column: f"The manifest's column {name}, as text."
        for name, column in label_columns(record).items()
    }
    nutrients = {}
    for name, column in nutrient_columns(record).items():
        nutrients[column] = f"The {name} eaten: grams eaten times {name}_per_100g, over 100."
        nutrients[f"plates_missing_{name}"] = f"The plates that are not in the sum of {name}."
    views = "SELECT view_name FROM duckdb_views() WHERE NOT internal AND view_name[1] != '_'"
    rows = []
    for (relation,) in select(database, f"{views} ORDER BY ALL").rows:
        own = meanings().get("intake_totals" if relation.endswith("_by") else relation, {})
        known = meanings()["everywhere"] | nutrients | own
        known = labels | known if relation in ("states", "pairs") or "intake" in relation else known
        for column, kind, *_ in database.execute(f"DESCRIBE {relation}").fetchall():
            rows.append((relation, column, kind, known.get(column)))
    return Table(["relation", "column", "type", "meaning"], rows)
