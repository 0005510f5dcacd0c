"""Users' SQL over a run: reading only."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import duckdb

from perbite_core.errors import InputRefused
from perbite_core.store.folder import RunFolder
from perbite_core.store.relations import connect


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
        if not (len(statements) == 1 and _only_reads(statements[0])):
            raise InputRefused("Give exactly one SELECT statement: a run's results are read-only.")
        result = database.execute(sql, parameters)
        columns = [column[0] for column in result.description]
        return Table(
            columns, result.fetchall() if most_rows is None else result.fetchmany(most_rows)
        )
    except duckdb.Error as error:
        raise InputRefused(str(error)) from None


def query(run: str | PathLike[str], sql: str, parameters: Sequence[Any] = ()) -> Table:
    """One SELECT over a running, stopped or finished run, or over results that it kept aside."""
    path = Path(run)
    is_kept = path.suffix == ".duckdb" and path.is_file()
    config: dict[str, Any] = {"autoinstall_known_extensions": False}
    with duckdb.connect(path, True, config) if is_kept else connect(RunFolder(path)) as database:
        return select(database, sql, parameters)


def _only_reads(statement: duckdb.Statement) -> bool:
    """A PIVOT counts as several statements, since it first makes a type of the values it finds."""
    if statement.type != duckdb.StatementType.MULTI:
        return bool(statement.type == duckdb.StatementType.SELECT)
    start = next(at for at, kind in duckdb.tokenize(statement.query) if kind.name != "comment")
    return bool(re.match(rb"(?i)\(|select|from|with|pivot", statement.query.encode()[start:]))
