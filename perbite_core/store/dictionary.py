"""What each column of a run's relations means."""

import duckdb

from perbite_core.store.queries import Table, select
from perbite_core.store.relations import label_columns, meanings


def data_dictionary(database: duckdb.DuckDBPyConnection, label_names: list[str]) -> Table:
    """A row for each column of each public relation. `meaning` is None where none is written."""

    labels = {
        column: f"The manifest's column {name}, as text."
        for name, column in label_columns(label_names).items()
    }
    views = "SELECT view_name FROM duckdb_views() WHERE NOT internal AND view_name[1] != '_'"
    rows = []
    for (relation,) in select(database, f"{views} ORDER BY ALL").rows:
        known = meanings()["everywhere"] | meanings().get(
            relation.replace("intake_by", "intake_totals"), {}
        )
        known |= labels if relation in ("states", "pairs", "intake", "intake_by") else {}
        for column, kind, *_ in database.execute(f"DESCRIBE {relation}").fetchall():
            rows.append((relation, column, kind, known.get(column)))
    return Table(["relation", "column", "type", "meaning"], rows)
