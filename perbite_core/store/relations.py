"""The relations that users query, as views over a run folder's journal."""

import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

import duckdb

from perbite_core.errors import InputRefused
from perbite_core.store import nutrients, parquet, reviews, schema
from perbite_core.store.eaten import MACRO, PARTING_FLAGS, amount_sql
from perbite_core.store.folder import RECORD, Damaged, RunFolder
from perbite_core.store.migrations import upgraded
from perbite_core.store.sql_text import files_literal, identifier, json_pointer, literal
from perbite_core.store.totals import totals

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
    "calibration": "JSON",
}
_TWINNED = re.compile(r"\b_(?:meals|food_sizes|food_grams|food_intake|intake)\b")
"""Each of these views has a twin, named with `_measured`, that leaves out the reviews."""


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
    database: duckdb.DuckDBPyConnection,
    run: RunFolder,
    *,
    folded: bool = False,
    to_store: bool = False,
) -> None:
    record = run.record()
    types = ", ".join(f"{name}: {literal(kind)}" for name, kind in _RUN_COLUMNS.items())
    options = f"columns = {{{types}}}, hive_partitioning = false"
    database.execute(
        f"CREATE VIEW run AS FROM read_json({files_literal(run.path, RECORD)}, {options})"
    )
    # Creating a view over the journal opens all its files, so an empty table stands in for it.
    define_relations(database, record, to_store=to_store)
    database.execute("DROP TABLE _lines")
    lines = (
        f"FROM {schema.read_parquet_sql(run.journal, run.folded.name)}"
        if folded
        else schema.newest_sql(schema.journal_sql(run.journal))
    )
    database.execute(f"CREATE VIEW _lines AS {upgraded(lines, record['format_version'])}")
    database.execute(f"CREATE OR REPLACE VIEW _log AS {reviews.log_sql(run)}")


def define_relations(
    database: duckdb.DuckDBPyConnection, record: Mapping[str, Any], *, to_store: bool = False
) -> None:
    """Over `_lines`, which it makes as an empty table, and an empty `_log`."""
    labels = {
        name: f", json_extract_string(labels, {json_pointer(name)}) AS {identifier(column)}"
        for name, column in label_columns(record).items()
    }
    fragments = nutrients.fragments(record) | {
        "labels": "".join(labels.values()),
        "labels_but_food": "".join(labels[name] for name in labels if name != "food"),
        "label_names": f"[{', '.join(map(literal, record.get('label_names', [])))}]",
        "totals": totals(record),
        "before": amount_sql("before"),
        "after": amount_sql("after"),
        "parting_flags": str(PARTING_FLAGS),
        **_corrected(schema.COLUMNS),
    }
    columns = ", ".join(f"{name} {kind}" for name, kind in schema.COLUMNS.items())
    database.execute(MACRO)
    database.execute(f"CREATE TABLE _lines ({columns})")
    database.execute(f"CREATE VIEW _log AS {reviews.log_sql(None)}")
    _define(database, _statements().values(), fragments, to_store)


def define_reviews(database: duckdb.DuckDBPyConnection, columns: Collection[str]) -> None:
    """`_reviewed` and `_item_verdicts`, over a `_log` and a `_lines` of only these columns."""
    views = "_verdicts", "_corrections", "_reviewed", "_item_verdicts"
    _define(database, [_statements()[name] for name in views], _corrected(columns), False)


def _corrected(columns: Collection[str]) -> dict[str, str]:
    replaced = (f"own.{one} AS {one}" for one in reviews.CORRECTED if one in columns)
    return {"corrected_columns": ", ".join(replaced)}


def _define(
    database: duckdb.DuckDBPyConnection,
    statements: Iterable[str],
    fragments: dict[str, str],
    to_store: bool,
) -> None:
    """Binding all the views takes half a second, but an old client needs that of a stored one."""
    for statement in statements:
        if not to_store:
            statement = re.sub(r"^CREATE VIEW \w+", r"\g<0> WITH (DEFER_BINDING)", statement)
        database.execute(re.sub(r"\{(\w+)\}", lambda name: fragments[name[1]], statement))


@cache
def _statements() -> dict[str, str]:
    """By the name of the view or macro that each defines."""
    scripts = sorted(files(__package__).joinpath("sql").iterdir(), key=lambda file: file.name)
    text = re.sub(r"--.*", "", "".join(script.read_text() for script in scripts))
    statements = {}
    for found in re.finditer(r"(?s)CREATE \w+ (\w+).*?;\n", text):
        statement, name = found[0], found[1]
        statements[name] = statement
        if _TWINNED.fullmatch(name):
            twin = _TWINNED.sub(r"\g<0>_measured", statement)
            statements[f"{name}_measured"] = twin.replace("_reviewed", "_lines")
    return statements


@cache
def meanings() -> dict[str, dict[str, str]]:
    """Of each column, by relation."""
    return tomllib.loads(files(__package__).joinpath("dictionary.toml").read_text("utf-8"))


def label_columns(record: Mapping[str, Any]) -> dict[str, str]:
    """Each label's column, which is prefixed where PerBite has a column of that name."""
    relations = "states", "pairs", "intake", "intake_totals", "food_intake"
    labelled = (name for one in relations for name in meanings()[one])
    eaten = nutrients.nutrient_columns(record).values()
    totalled = (f"plates_missing_{name}" for name in nutrients.nutrient_columns(record))
    taken = {*schema.COLUMNS, *labelled, *eaten, *totalled} - {"label", "value", "food", "menu"}
    columns, label_names = {}, record.get("label_names", [])
    for name in label_names:
        column = name
        while column in taken or (column != name and column in label_names):
            column = f"label_{column}"
        taken.add(column)
        columns[name] = column
    return columns
