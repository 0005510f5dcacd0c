"""The journal's one kind of line: everything known of one state at one moment."""

from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from pydantic_core import to_json

from perbite_core.records.blobs import Blob
from perbite_core.records.results import StateResult
from perbite_core.records.study import Serving
from perbite_core.store.folder import SEGMENTS
from perbite_core.store.sql_text import files_literal, literal

Line = dict[str, Any]

_SCALARS = {bool: "BOOLEAN", int: "INTEGER", float: "DOUBLE", datetime: "TIMESTAMP"}


@dataclass(frozen=True)
class StageRun:
    stage: str
    node: str
    device: str | None
    attempts: int
    seconds: float


@dataclass(frozen=True)
class InputFile:
    name: str
    sha256: str


@dataclass(frozen=True)
class Planned:
    """The columns that a line has from the start of a launch."""

    state_id: int
    item_key: str
    item: str
    state: str
    position: int
    labels: dict[str, str]
    true_volume_ml: float | None
    portion: Serving | None
    inputs: tuple[InputFile, ...]
    true_weight_g: float | None = None
    menu: tuple[str, ...] = ()
    """The foods that the manifest lists."""
    status: str = "queued"
    stage: str | None = None
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Worked:
    """Those that it gains beside its result."""

    status: str
    settled: bool
    """Whether its item has nothing left to do."""
    node: str | None
    seconds: float
    finished_at: datetime
    stages: tuple[StageRun, ...]
    stage_keys: tuple[str, ...]


def now() -> datetime:
    """UTC, without a zone, which DuckDB's clients read with no further package."""
    return datetime.now(UTC).replace(tzinfo=None)


def line_of(record: Any, keep: Callable[[Blob], str] = str) -> Line:
    """A record's columns. `keep` stores a blob, and returns its path."""
    kind: type = type(record)
    return {column: _cell(getattr(record, name), keep) for name, column, _ in _columns(kind)}


def _cell(value: Any, keep: Callable[[Blob], str]) -> Any:
    if value is None or type(value) in (str, float):
        return value
    if isinstance(value, tuple):
        return [_cell(one, keep) for one in value]
    if isinstance(value, dict):
        return to_json(value, inf_nan_mode="null").decode()
    if isinstance(value, Blob):
        return keep(value)
    return line_of(value, keep) if is_dataclass(value) else value


@cache
def _columns(record: type) -> list[tuple[str, str, str]]:
    """Each field's name, its column's name and its column's type."""
    hints = get_type_hints(record).items()
    return [(name, name + "_path" * (hint == Blob | None), _sql_type(hint)) for name, hint in hints]


def _sql_type(hint: Any) -> str:
    if get_origin(hint) in (UnionType, tuple):
        return _sql_type(get_args(hint)[0]) + "[]" * (get_origin(hint) is tuple)
    if isinstance(hint, type) and is_dataclass(hint):
        return f"STRUCT({', '.join(f'{column} {kind}' for _, column, kind in _columns(hint))})"
    return _SCALARS.get(hint, "VARCHAR")


def columns_of(*records: type) -> dict[str, str]:
    return {column: kind for record in records for _, column, kind in _columns(record)}


COLUMNS = {"launch": "INTEGER", "sequence": "BIGINT"} | columns_of(Planned, StateResult, Worked)
FROM_MANIFEST = (
    "launch",
    "sequence",
    "state_id",
    "labels",
    "true_volume_ml",
    "true_weight_g",
    "portion",
    "menu",
)
"""Columns that a new launch sets afresh, even for a state whose result it keeps."""
PATHS = (
    f"list_concat([{', '.join(name for name in COLUMNS if name.endswith('_path'))}], "
    "[dish.mask_path FOR dish IN dish_results], "
    "flatten([[part.mask_path FOR part IN dish.portions] FOR dish IN dish_results]), "
    "flatten([[part.mesh_path FOR part IN dish.portions] FOR dish IN dish_results]))"
)
"""Every file that a line names."""


def no_rows_sql(columns: dict[str, str]) -> str:
    blanks = ", ".join(f"NULL::{kind} AS {name}" for name, kind in columns.items())
    return f"SELECT {blanks} WHERE false"


def read_lines_sql(folder: Path, pattern: str, columns: dict[str, str] = COLUMNS) -> str:
    """A line torn by a crash, or still being written, reads as all NULL."""
    types = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
    return (
        f"read_json({files_literal(folder, pattern)}, columns = {{{types}}}, "
        "format = 'newline_delimited', ignore_errors = true, hive_partitioning = false)"
    )


def read_parquet_sql(folder: Path, pattern: str) -> str:
    return f"read_parquet({files_literal(folder, pattern)}, hive_partitioning = false)"


def newest_sql(lines: str) -> str:
    """The last line of each state of the last launch. `sequence` grows across launches too.

    Files are listed in the order in which a query names them. The search for the newest comes
    first, so that it cannot find a copy that was written after the lines were listed.
    """
    return f"""
        SELECT _every.* FROM (
            SELECT newest FROM (
                SELECT launch, max(sequence) AS newest FROM {lines} GROUP BY launch, state_id
            ) QUALIFY launch = max(launch) OVER ()
        ) JOIN {lines} AS _every ON sequence = newest"""


def journal_sql(journal: Path) -> str:
    """Every line in a journal folder."""
    settled = read_parquet_sql(journal, f"{SEGMENTS}.parquet")
    return f"(FROM {read_lines_sql(journal, f'{SEGMENTS}.jsonl')} UNION ALL BY NAME FROM {settled})"
