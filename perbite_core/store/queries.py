"""Users' SQL over a run: reading only."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import duckdb

from perbite_core.errors import InputRefused
from perbite_core.store.folder import RunFolder
from perbite_core.store.views import connect


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[tuple[Any, ...]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def select(
    database: duckdb.DuckDBPyConnection,
    sql: str,
    parameters: Sequence[Any] = (),
    most_rows: int | None = None,
) -> Table:
    """Runs one SELECT. Anything else could write to a file, the journal included."""
    try:
        statements = database.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise InputRefused("Give exactly one SELECT statement: a run's results are read-only.")
        result = database.execute(sql, parameters)
        columns = [column[0] for column in result.description]
        return Table(
            columns, result.fetchall() if most_rows is None else result.fetchmany(most_rows)
        )
    except duckdb.Error as error:
        raise InputRefused(str(error)) from None


def query(run: str | PathLike[str], sql: str, parameters: Sequence[Any] = ()) -> Table:
    """One SELECT over a running, stopped or finished run."""
    with connect(RunFolder(Path(run))) as database:
        return select(database, sql, parameters)
