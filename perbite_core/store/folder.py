"""A run folder: telling one from any other folder, its record, and the lock on it."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from perbite_core.errors import InputRefused, PerBiteError

FORMAT_VERSION = 4
RECORD = "perbite-run.json"
SEGMENTS = "[0-9]*-[0-9]*"
"""The journal's own files, and not those that a sync service or a Mac leaves beside them."""
_LOCK = ".perbite-lock"
_STOP = ".perbite-stop"
_PARTIAL = ".partial"


class Damaged(PerBiteError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. The same `perbite run` command restores it.")
        self.path = path


def write_atomically(path: Path, data: bytes) -> None:
    partial = partial_path(path)
    partial.write_bytes(data)
    partial.replace(path)


def partial_path(path: Path) -> Path:
    """Where a file is written before it is renamed into place."""
    return path.with_name(f".{path.name}{_PARTIAL}")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.journal = self.path / "journal"
        self.folded = self.journal / "last.folded"
        """The last line of each state, in one Parquet file, while no launch is under way."""
        self.items = self.path / "items"
        self.logs = self.path / "logs"
        self.reviews = self.path / "reviews"
        self.review_log = self.reviews / "log.jsonl"
        self.results = self.path / "results.duckdb"

    def record(self) -> dict[str, Any]:
        """What the latest launch was asked to do, and how far it got."""
        try:
            record: dict[str, Any] = json.loads((self.path / RECORD).read_bytes())
        except FileNotFoundError, NotADirectoryError, ValueError:
            record = {}
        except OSError as error:
            raise InputRefused(f"{self.path / RECORD} cannot be read: {error}.") from None
        if not (isinstance(record, dict) and isinstance(record.get("format_version"), int)):
            if self.journal_files("parquet"):
                raise Damaged(self.path / RECORD)
            raise InputRefused(
                f"{self.path} is not a PerBite run. Name the folder given to `perbite run --out`."
            )
        if record["format_version"] > FORMAT_VERSION:
            raise InputRefused(f"{self.path} was made by a newer PerBite. Upgrade to open it.")
        return record

    def journal_files(self, suffix: str) -> list[Path]:
        return sorted(self.journal.glob(f"{SEGMENTS}.{suffix}"))

    def write_record(self, record: dict[str, Any]) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION} | record, indent=2)
        write_atomically(self.path / RECORD, text.encode())

    def phase(self) -> str:
        """`running`, `finished`, or `stopped`: ended early, whether asked to or not."""
        if self.driver_pid() is not None:
            return "running"
        return "finished" if self.record().get("phase") == "finished" else "stopped"

    def driver_pid(self) -> int | None:
        """The process that is carrying out the run, if any is."""
        try:
            with (self.path / _LOCK).open() as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return int(lock.read() or 0)
        except FileNotFoundError, NotADirectoryError:
            pass
        return None

    def ask_to_stop(self) -> None:
        """A file, not a signal, so that it works from any machine that sees the folder."""
        try:
            (self.path / _STOP).touch()
        except OSError as error:
            raise InputRefused(f"{self.path} cannot be written to: {error.strerror}.") from None

    def stop_if_asked(self) -> None:
        if (self.path / _STOP).exists():
            raise KeyboardInterrupt

    def refuse_unless_usable(self) -> None:
        try:
            busy = self.driver_pid() is not None
            is_run = (self.path / RECORD).exists() or self.journal_files("parquet")
            foreign = not is_run and self.path.exists() and not self._is_empty()
        except OSError as error:
            raise InputRefused(
                f"{self.path} cannot be opened: {error.strerror}. Name another folder with --out."
            ) from None
        if busy:
            raise self._busy()
        if is_run:
            with suppress(Damaged):
                self.record()
        elif foreign:
            raise InputRefused(
                f"{self.path} exists and is not a PerBite run, so it is left untouched. "
                "Name a new or empty folder with --out."
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        """Makes the folder ours alone. The system frees the lock however this process ends."""
        try:
            self.refuse_unless_usable()
            self.path.mkdir(parents=True, exist_ok=True)
            lock = (self.path / _LOCK).open("a")
        except OSError as error:
            raise InputRefused(f"{self.path} cannot be written to: {error.strerror}.") from None
        with lock:
            # A reader that asks whether the run is alive holds the lock for an instant.
            for _ in range(20):
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(0.02)
            else:
                raise self._busy()
            (self.path / _STOP).unlink(missing_ok=True)
            lock.truncate(0)
            print(os.getpid(), file=lock, flush=True)
            if not self.journal.exists():
                self.write_record({})
            self.journal.mkdir(exist_ok=True)
            yield

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """Makes a driver and any number of reviewers take turns at the results and the log."""
        with (self.journal / "publishing.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _is_empty(self) -> bool:
        harmless = {_LOCK, _STOP, partial_path(Path(RECORD)).name, ".DS_Store"}
        return self.path.is_dir() and all(entry.name in harmless for entry in self.path.iterdir())

    def _busy(self) -> InputRefused:
        return InputRefused(
            f"Another run is already writing to {self.path}. "
            "Wait for it, end it with `perbite stop`, or name another folder."
        )
