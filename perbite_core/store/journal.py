"""The append-only record of results, which other processes read while it is written.

A launch starts from one Parquet snapshot with a line for each state of its manifest. Lines are
then appended to JSON segments, and each full segment is copied to Parquet.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb
from pydantic_core import to_json

from perbite_core.store import rows
from perbite_core.store.folder import RunFolder, partial_path, write_atomically

Line = dict[str, Any]
SEGMENT_LINES = 4000
_LINES_PER_LAUNCH = 10**10


class Journal:
    def __init__(self, run: RunFolder, planned: Iterable[Line]) -> None:
        """Starts a launch. A planned state keeps its last result if its `item_key` is unchanged."""
        self._run, self._folder = run, run.journal
        earlier = [*self._folder.glob("*.parquet"), *self._folder.glob("*.jsonl")]
        self.launch = 1 + max((int(path.name[:6]) for path in earlier), default=0)
        self._sequence = self.launch * _LINES_PER_LAUNCH
        self._segment, self._lines_in_segment = 1, 0
        self._file = self._path(1, "jsonl").open("ab", buffering=0)
        self._snapshot(planned)
        for path in earlier:
            path.unlink()

    def append(self, line: Line, *, durable: bool = False) -> None:
        data = self._stamped(line)
        if self._file.write(data) != len(data):
            raise OSError(28, os.strerror(28), self._file.name)
        if durable:
            os.fsync(self._file.fileno())
        self._lines_in_segment += 1
        if self._lines_in_segment >= SEGMENT_LINES:
            self._roll()

    def settled_items(self) -> set[str]:
        """Items with nothing left to do, whose files are all still there."""
        paths = ", ".join(name for name in rows.COLUMNS if name.endswith("_path"))
        settled, unsettled = set(), set()
        with _connect() as database:
            lines = rows.read_parquet_sql(self._folder, self._path(0, "parquet").name)
            database.execute(f"SELECT item, settled, {paths} FROM {lines}")
            while batch := database.fetchmany(2000):
                for item, is_settled, *files in batch:
                    whole = is_settled and all(self._is_whole(file) for file in files if file)
                    (settled if whole else unsettled).add(item)
        return settled - unsettled

    def close(self) -> None:
        """Folds the launch into its snapshot, which is the quickest form to read."""
        self._file.close()
        newest = rows.newest_sql(rows.journal_sql(self._folder))
        _write_parquet(f"{newest} ORDER BY state_id", self._path(0, "parquet"))
        # A view fails if no file matches its pattern, so one empty segment stays.
        write_atomically(self._path(1, "jsonl"), b"")
        for path in {*self._folder.glob("*-*.*")} - {
            self._path(0, "parquet"),
            self._path(1, "jsonl"),
        }:
            path.unlink()

    def _snapshot(self, planned: Iterable[Line]) -> None:
        plan_path = partial_path(self._folder / "plan")
        with plan_path.open("wb") as plan:
            plan.writelines(self._stamped(line) for line in planned)
        query = f"FROM {rows.read_lines_sql(self._folder, plan_path.name)} AS plan"
        if any(self._folder.glob("*.parquet")):
            columns = ", ".join(
                f"plan.{name}"
                if name in rows.FROM_MANIFEST
                else f"coalesce(kept.{name}, plan.{name}) AS {name}"
                for name in rows.COLUMNS
            )
            query = f"""
                SELECT {columns} {query} LEFT JOIN (
                    FROM ({rows.newest_sql(rows.journal_sql(self._folder))})
                    WHERE status IN ('done', 'failed')
                ) AS kept USING (item, state, item_key) ORDER BY plan.state_id"""
        _write_parquet(query, self._path(0, "parquet"))
        plan_path.unlink()

    def _roll(self) -> None:
        self._file.close()
        full = self._segment
        self._segment, self._lines_in_segment = full + 1, 0
        self._file = self._path(self._segment, "jsonl").open("ab", buffering=0)
        lines = rows.read_lines_sql(self._folder, self._path(full, "jsonl").name)
        _write_parquet(rows.newest_sql(lines), self._path(full, "parquet"))
        # A query under way may have listed the files already. So a segment is emptied, never
        # removed, and only a whole segment after its copy appeared.
        if full > 1:
            write_atomically(self._path(full - 1, "jsonl"), b"")

    def _stamped(self, line: Line) -> bytes:
        self._sequence += 1
        return (
            to_json(line | {"launch": self.launch, "sequence": self._sequence}, inf_nan_mode="null")
            + b"\n"
        )

    def _path(self, segment: int, suffix: str) -> Path:
        return self._folder / f"{self.launch:06}-{segment:06}.{suffix}"

    def _is_whole(self, relative: str) -> bool:
        path = self._run.path / relative
        return path.exists() and path.stat().st_size > 0


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def _write_parquet(query: str, path: Path) -> None:
    partial = partial_path(path)
    with _connect() as database:
        database.execute(
            f"COPY ({query}) TO {rows.literal(partial)} (FORMAT parquet, ROW_GROUP_SIZE 20000)"
        )
    with partial.open("rb") as written:
        os.fsync(written.fileno())
    partial.replace(path)
