"""Freeing the stage files that no kept result needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from perbite_core.errors import PerBiteError
from perbite_core.execution.cache import LOG, files_named, read_entries, write_entries
from perbite_core.store.files import KEPT_FILE, folder_name
from perbite_core.store.folder import RunFolder
from perbite_core.store.relations import connect
from perbite_core.store.sql_text import identifier


@dataclass(frozen=True)
class Surplus:
    """What one state's folder can do without."""

    folder: Path
    files: list[Path]
    kept_entries: dict[bytes, bytes]

    def free(self) -> None:
        write_entries(self.folder / LOG, self.kept_entries)
        for path in self.files:
            path.unlink()
        for folder in (self.folder, self.folder.parent):
            if not any(folder.iterdir()):
                folder.rmdir()


def surplus(run: RunFolder) -> list[Surplus]:
    """A current result needs the stages that it came from, and an unfinished one all of its own."""
    with connect(run) as database:
        needed = set(_paths(database))
        lines = database.execute("SELECT item, state, settled, stage_keys FROM _lines").fetchall()
    for path in run.path.glob("results.*.duckdb"):
        try:
            with duckdb.connect(path, read_only=True) as database:
                needed.update(_paths(database))
        except duckdb.Error as error:
            raise PerBiteError(
                f"What {path} needs is unknown, as it cannot be read: {error}. Move it away first."
            ) from None
    unfinished = {folder_name(item) for item, _, settled, _ in lines if not settled}
    keys = defaultdict(
        list, {(folder_name(item), state): own or [] for item, state, _, own in lines}
    )

    found = []
    for folder in sorted(path for path in run.items.glob("*/*") if path.is_dir()):
        if folder.parent.name not in unfinished:
            entries = read_entries(folder / LOG)
            kept = {k: entries[k] for k in map(str.encode, keys[folder.parts[-2:]]) if k in entries}
            cached = {name for entry in kept.values() for name in files_named(entry)}
            files = [
                path
                for path in sorted(folder.iterdir())
                if KEPT_FILE.fullmatch(path.name)
                and path.name not in cached
                and path.relative_to(run.path).as_posix() not in needed
            ]
            found += [Surplus(folder, files, kept)] * bool(files or kept != entries)
    return found


def _paths(database: duckdb.DuckDBPyConnection) -> Iterator[str]:
    columns = """SELECT table_name, column_name FROM duckdb_columns()
        WHERE table_name IN ('states', 'dishes', 'portions') AND suffix(column_name, '_path')"""
    for relation, column in database.execute(columns).fetchall():
        sql = f"SELECT {identifier(column)} FROM {relation}"
        yield from (path for (path,) in database.execute(sql).fetchall())
