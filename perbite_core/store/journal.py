"""The append-only record of results, which other processes read while it is written.

A launch starts from one Parquet snapshot with a line for each state of its manifest. Lines are
then appended to JSON segments, and each full segment is copied to Parquet.
"""

import errno
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pydantic_core import to_json

from perbite_core.store import parquet, schema
from perbite_core.store.files import is_as_written
from perbite_core.store.folder import RunFolder, partial_path, write_atomically
from perbite_core.store.schema import Line

SEGMENT_LINES = 4000
_LINES_PER_LAUNCH = 10**10
_SYNC_EVERY_S = 0.5
_IDENTITY = ("item", "state", "item_key", "labels", "true_volume_ml", "true_weight_g", "portion")
"""All that a published result follows from."""


class Journal:
    def __init__(
        self,
        run: RunFolder,
        planned: Iterable[Line],
        before_replacing: Callable[[], None] = lambda: None,
    ) -> None:
        """Starts a launch. A planned state keeps its last result if its `item_key` is unchanged.

        `before_replacing` is called if a result is about to change or go, while it is still there.
        """
        self._run, self._folder = run, run.journal
        earlier = [*run.journal_files("parquet"), *run.journal_files("jsonl")]
        self.launch = 1 + max((int(path.name[:6]) for path in earlier), default=0)
        self._sequence = self.launch * _LINES_PER_LAUNCH
        self._segment, self._lines_in_segment, self._synced_at = 1, 0, 0.0
        # Waiting for the disk would leave every worker idle.
        self._background = ThreadPoolExecutor(1)
        self._chore: Future[None] = self._background.submit(lambda: None)
        self._file = self._path(1, "jsonl").open("ab", buffering=0)
        self._snapshot(planned, before_replacing)
        for path in earlier:
            path.unlink()

    def append(self, line: Line, *, durable: bool = False) -> None:
        """Any line outlives the process. `durable` ones reach the disk too, twice a second."""
        data = self._stamped(line)
        if self._file.write(data) != len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self._file.name)
        if durable and time.monotonic() - self._synced_at > _SYNC_EVERY_S and self._chore.done():
            self._in_background(os.fsync, self._file.fileno())
            self._synced_at = time.monotonic()
        self._lines_in_segment += 1
        if self._lines_in_segment >= SEGMENT_LINES:
            self._roll()

    def settled_items(self, trusted_until_s: float) -> set[str]:
        """Items with nothing left to do, whose files are all whole.

        Only a file that was touched after `trusted_until_s` is read through.
        """
        settled: set[str] = set()
        unsettled: set[str] = set()
        with parquet.connect() as database:
            lines = schema.read_parquet_sql(self._folder, self._path(0, "parquet").name)
            database.execute(f"SELECT item, settled, {schema.PATHS} FROM {lines}")
            while batch := database.fetchmany(2000):
                for item, is_settled, files in batch:
                    whole = is_settled and all(
                        self._is_whole(file, trusted_until_s) for file in files if file
                    )
                    (settled if whole else unsettled).add(item)
        return settled - unsettled

    def close(self) -> None:
        with self.closing():
            pass

    @contextmanager
    def closing(self) -> Iterator[None]:
        """Leaves the launch all in Parquet. Queries under way have the block in which to end."""
        self._background.shutdown()
        self._file.close()
        self._chore.result()
        self._copy(self._segment)
        parquet.write(schema.newest_sql(schema.journal_sql(self._folder)), self._run.folded)
        yield
        for segment in range(max(1, self._segment - 1), self._segment + 1):
            self._empty(segment)

    def _snapshot(self, planned: Iterable[Line], before_replacing: Callable[[], None]) -> None:
        plan_path = partial_path(self._folder / "plan")
        with plan_path.open("wb") as file:
            file.writelines(self._stamped(line) for line in planned)
        plan = f"{schema.read_lines_sql(self._folder, plan_path.name)} AS plan"
        query = f"FROM {plan}"
        if self._run.journal_files("parquet"):
            lines = schema.newest_sql(schema.journal_sql(self._folder))
            results = f"(FROM ({lines}) WHERE status IN ('done', 'failed')) AS kept"
            same = " AND ".join(f"kept.{c} IS NOT DISTINCT FROM plan.{c}" for c in _IDENTITY)
            with parquet.connect() as database:
                lost = f"SELECT 1 FROM {results} ANTI JOIN {plan} ON {same} LIMIT 1"
                if database.execute(lost).fetchall():
                    before_replacing()
            columns = ", ".join(
                f"plan.{name}"
                if name in schema.FROM_MANIFEST
                else f"coalesce(kept.{name}, plan.{name}) AS {name}"
                for name in schema.COLUMNS
            )
            query = f"""
                SELECT {columns} FROM {plan} LEFT JOIN {results} USING (item, state, item_key)
                ORDER BY plan.state_id"""
        self._run.folded.unlink(missing_ok=True)
        parquet.write(query, self._path(0, "parquet"))
        plan_path.unlink()

    def _roll(self) -> None:
        self._chore.result()
        self._file.close()
        full = self._segment
        self._segment, self._lines_in_segment = full + 1, 0
        self._file = self._path(self._segment, "jsonl").open("ab", buffering=0)
        self._in_background(self._compact, full)

    def _in_background(self, chore: Callable[[int], None], given: int) -> None:
        self._chore.result()
        self._chore = self._background.submit(chore, given)

    def _compact(self, full: int) -> None:
        self._copy(full)
        if full > 1:
            self._empty(full - 1)

    def _copy(self, segment: int) -> None:
        """A copy takes the next sequence number, so that readers never count both."""
        lines = schema.read_lines_sql(self._folder, self._path(segment, "jsonl").name)
        copies = f"SELECT * REPLACE (sequence + 1 AS sequence) FROM ({schema.newest_sql(lines)})"
        parquet.write(copies, self._path(segment, "parquet"))

    def _empty(self, segment: int) -> None:
        """A query may have listed the file already, so it is not removed, nor emptied at once."""
        write_atomically(self._path(segment, "jsonl"), b"")

    def _stamped(self, line: Line) -> bytes:
        self._sequence += 2
        return (
            to_json(line | {"launch": self.launch, "sequence": self._sequence}, inf_nan_mode="null")
            + b"\n"
        )

    def _path(self, segment: int, suffix: str) -> Path:
        return self._folder / f"{self.launch:06}-{segment:06}.{suffix}"

    def _is_whole(self, relative: str, trusted_until_s: float) -> bool:
        try:
            # Plain strings: pathlib would take longer than the system call.
            changed_s = os.stat(f"{self._run.path}/{relative}").st_ctime  # noqa: PTH116
        except FileNotFoundError:
            return False
        return changed_s < trusted_until_s or is_as_written(self._run.path / relative)


def mend(run: RunFolder) -> list[Path]:
    """Removes the journal's damaged files, and returns them. The stage cache has what they held."""
    packed = [*run.journal_files("parquet"), *run.journal.glob(run.folded.name)]
    damaged = [path for path in packed if not parquet.is_intact(path)]
    # The folded file is the whole of a launch that has ended, so it can stand in for the rest.
    snapshots = [path for path in packed if path.stem.endswith("-000000")]
    is_lacking = damaged or not snapshots
    restores = is_lacking and run.folded in packed and run.folded not in damaged
    for path in packed[:-1] if restores else damaged:
        path.unlink()
    if restores:
        launch = max((path.name[:6] for path in run.journal_files("*")), default="000001")
        write_atomically(run.journal / f"{launch}-000000.parquet", run.folded.read_bytes())
    return damaged


def state_counts(run: RunFolder) -> dict[str, int]:
    """How many states each `item_key` had in the last launch."""
    if not run.journal_files("parquet"):
        return {}
    with parquet.connect() as database:
        lines = schema.newest_sql(schema.journal_sql(run.journal))
        return dict(
            database.execute(
                f"SELECT item_key, max(position) + 1 FROM ({lines}) GROUP BY ALL"
            ).fetchall()
        )
