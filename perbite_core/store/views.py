"""The relations that users query, as views over a run folder's journal."""

import re
from contextlib import suppress
from importlib.resources import files

import duckdb

from perbite_core.errors import InputRefused
from perbite_core.store import parquet, rows
from perbite_core.store.folder import RECORD, Damaged, RunFolder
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
_DERIVED_COLUMNS = (
    "before_state after_state before_ml after_ml raw_delta_ml consumed_ml consumed_share "
    "monotonic true_before_ml true_after_ml before_state_id after_state_id "
    "consumed_g consumed_kcal consumed_low_g consumed_high_g consumed_low_kcal consumed_high_kcal "
    "before_time_s after_time_s "
    "missing missing_reason served_g density_g_per_ml kcal_per_100g grams_source kcal_source "
    "plates plates_missing_ml plates_missing_g plates_missing_kcal"
)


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
    label_names = run.record().get("label_names", [])
    types = ", ".join(f"{name}: {rows.literal(kind)}" for name, kind in _RUN_COLUMNS.items())
    record = rows.files_literal(run.path, RECORD)
    options = f"columns = {{{types}}}, hive_partitioning = false"
    database.execute(f"CREATE VIEW run AS FROM read_json({record}, {options})")
    fragments = {
        "labels": "".join(
            f", json_extract_string(labels, {_pointer(name)}) AS {rows.identifier(column)}"
            for name, column in label_columns(label_names).items()
        ),
        "label_names": f"[{', '.join(map(rows.literal, label_names))}]",
        "totals": TOTALS,
    }
    # Creating a view over the journal opens all its files, so an empty table stands in for it.
    columns = ", ".join(f"{name} {kind}" for name, kind in rows.COLUMNS.items())
    database.execute(f"CREATE TABLE _lines ({columns})")
    for script in sorted(files(__package__).joinpath("sql").iterdir(), key=lambda file: file.name):
        database.execute(re.sub(r"\{(\w+)\}", lambda name: fragments[name[1]], script.read_text()))
    database.execute("DROP TABLE _lines")
    database.execute(f"CREATE VIEW _lines AS {_lines_sql(run, folded=folded)}")


def _lines_sql(run: RunFolder, *, folded: bool) -> str:
    if not folded:
        return rows.newest_sql(rows.journal_sql(run.journal))
    # By name, so that a column that an earlier version did not write reads as NULL.
    blank = ", ".join(f"NULL::{kind} AS {name}" for name, kind in rows.COLUMNS.items())
    lines = rows.read_parquet_sql(run.journal, run.folded.name)
    return f"SELECT {blank} WHERE false UNION ALL BY NAME FROM {lines}"


def label_columns(label_names: list[str]) -> dict[str, str]:
    """Each label's column, which is prefixed where PerBite has a column of that name."""
    taken = {*rows.COLUMNS, *_DERIVED_COLUMNS.split()}
    columns = {}
    for name in label_names:
        column = name
        while column in taken or (column != name and column in label_names):
            column = f"label_{column}"
        taken.add(column)
        columns[name] = column
    return columns


def _pointer(key: str) -> str:
    return rows.literal("/" + key.replace("~", "~0").replace("/", "~1"))
