"""The journal's Parquet files, each of which carries a checksum of itself."""

import os
import zlib
from pathlib import Path

import duckdb

from perbite_core.store import schema
from perbite_core.store.folder import partial_path
from perbite_core.store.sql_text import literal

_MARK, _BLANK = b"perbite-crc32:", b"0" * 8


def connect() -> duckdb.DuckDBPyConnection:
    """On one thread, to leave the cores to the workers."""
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def write(query: str, path: Path) -> None:
    partial = partial_path(path)
    options = f"ROW_GROUP_SIZE 20000, KV_METADATA {{checksum: '{(_MARK + _BLANK).decode()}'}}"
    with connect() as database:
        database.execute(f"COPY ({query}) TO {literal(partial)} (FORMAT parquet, {options})")
    with partial.open("r+b") as file:
        data = file.read()
        file.seek(start := data.rindex(_MARK) + len(_MARK))
        file.write(_checksum(data, start))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def is_intact(path: Path) -> bool:
    data = path.read_bytes()
    if (start := data.rfind(_MARK) + len(_MARK)) >= len(_MARK):
        return data[start : start + len(_BLANK)] == _checksum(data, start)
    try:  # Up to version 0.2.0 there was no checksum.
        with connect() as database:
            lines = schema.read_parquet_sql(path.parent, path.name)
            database.execute(f"SELECT max(hash(*COLUMNS(*))), max(sequence) FROM {lines}")
    except duckdb.Error, UnicodeDecodeError:
        return False
    return True


def _checksum(data: bytes, start: int) -> bytes:
    view = memoryview(data)
    return b"%08x" % zlib.crc32(view[start + len(_BLANK) :], zlib.crc32(view[:start]))
