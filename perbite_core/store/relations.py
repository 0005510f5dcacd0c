"""The relations that users query, as views over a run folder's journal."""

import re
import tomllib
from contextlib import suppress
from functools import cache
from importlib.resources import files

import duckdb

from perbite_core.errors import InputRefused
from perbite_core.store import parquet, schema
from perbite_core.store.eaten import MACRO, amount_sql
from perbite_core.store.folder import RECORD, Damaged, RunFolder
from perbite_core.store.migrations import upgraded
from perbite_core.store.sql_text import files_literal, identifier, literal
from perbite_core.store.totals import TOTALS

_RUN_COLUMNS = {
    "format_version": "INTEGER",
    "phase": "VARCHAR",
    "launch": "INTEGER",
    "started_at": "TIMESTAMP",
    "ended_at": "TIMESTAMP",
    "input": "VARCHAR",
    "settings": "JSON",
    "code_sha256": "VARCHAR",
    "versions": "JSON",
    "model_revisions": "JSON",
    "workers": "STRUCT(node VARCHAR, pool VARCHAR, device VARCHAR)[]",
}


def connect(run: RunFolder, *, lasting: bool = False) -> duckdb.DuckDBPyConnection:
    """A private view of the run, wherever it now is. It takes no lock.

    Only a `lasting` one goes on working if a run that had ended is resumed.
    """
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    run.record()
    folded = not lasting and run.folded.exists() and parquet.is_intact(run.folded)
    if not folded:
        refuse_unless_readable(run)
    create_views(database, run, folded=folded)
    return database


def refuse_unless_readable(run: RunFolder) -> None:
    if not (packed := run.journal_files("parquet")):
        raise InputRefused(f"The run in {run.path} has not begun. Try again once it has.")
    if not run.journal_files("jsonl"):
        raise Damaged(run.journal)
    for path in packed:
        with suppress(FileNotFoundError):  # A new launch has just taken it over.
            if not parquet.is_intact(path):
                raise Damaged(path)


def create_views(
    database: duckdb.DuckDBPyConnection, run: RunFolder, *, folded: bool = False
) -> None:
    record = run.record()
    label_names = record.get("label_names", [])
    types = ", ".join(f"{name}: {literal(kind)}" for name, kind in _RUN_COLUMNS.items())
    options = f"columns = {{{types}}}, hive_partitioning = false"
    database.execute(
        f"CREATE VIEW run AS FROM read_json({files_literal(run.path, RECORD)}, {options})"
    )
    fragments = {
        "labels": "".join(
            f", json_extract_string(labels, {_pointer(name)}) AS {identifier(column)}"
            for name, column in label_columns(label_names).items()
        ),
        "label_names": f"[{', '.join(map(literal, label_names))}]",
        "totals": TOTALS,
        "before": amount_sql("before"),
        "after": amount_sql("after"),
    }
    # Creating a view over the journal opens all its files, so an empty table stands in for it.
    columns = ", ".join(f"{name} {kind}" for name, kind in schema.COLUMNS.items())
    database.execute(MACRO)
    database.execute(f"CREATE TABLE _lines ({columns})")
    for script in sorted(files(__package__).joinpath("sql").iterdir(), key=lambda file: file.name):
        database.execute(re.sub(r"\{(\w+)\}", lambda name: fragments[name[1]], script.read_text()))
    database.execute("DROP TABLE _lines")
    lines = (
        f"FROM {schema.read_parquet_sql(run.journal, run.folded.name)}"
        if folded
        else schema.newest_sql(schema.journal_sql(run.journal))
    )
    database.execute(f"CREATE VIEW _lines AS {upgraded(lines, record['format_version'])}")


@cache
def meanings() -> dict[str, dict[str, str]]:
    """Of each column, by relation."""
    return tomllib.loads(files(__package__).joinpath("dictionary.toml").read_text("utf-8"))


def label_columns(label_names: list[str]) -> dict[str, str]:
    """Each label's column, which is prefixed where PerBite has a column of that name."""
    labelled = (name for one in ("pairs", "intake", "intake_totals") for name in meanings()[one])
    taken = {*schema.COLUMNS, *labelled} - {"label", "value"}
    columns = {}
    for name in label_names:
        column = name
        while column in taken or (column != name and column in label_names):
            column = f"label_{column}"
        taken.add(column)
        columns[name] = column
    return columns


def _pointer(key: str) -> str:
    return literal("/" + key.replace("~", "~0").replace("/", "~1"))
