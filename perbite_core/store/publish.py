"""`results.duckdb`: views over the journal while a run or a review goes, and then real tables.

Each function is called within `RunFolder.publishing`.
"""

import itertools
import shutil
from pathlib import Path

import duckdb

from perbite_core.records.blobs import Blob
from perbite_core.store.folder import RunFolder, partial_path, write_atomically
from perbite_core.store.relations import connect, create_views
from perbite_core.store.sql_text import literal

# A file in DuckDB 2's own format cannot be opened by a 1.x client.
_STORAGE = "v1.0.0"
_LEDGER = "published.sha256"


def publish_views(run: RunFolder) -> Path | None:
    """Returns where the previous file was kept, if a user had changed it."""
    partial = _cleared(run)
    with duckdb.connect(partial, config={"storage_compatibility_version": _STORAGE}) as database:
        create_views(database, run, to_store=True)
    return _install(run, partial)


def publish_tables(run: RunFolder) -> Path | None:
    """Returns where the previous file was kept, if a user had changed it."""
    return _install(run, _tables(run))


def keep_earlier(run: RunFolder) -> Path:
    """Copies the results as they stand. Their paths go on holding, as no file is overwritten."""
    kept = _unused_name(run, "earlier")
    if _holds_our_tables(run):
        shutil.copyfile(run.results, partial_path(kept))
        return partial_path(kept).replace(kept)
    return _tables(run).replace(kept)


def _holds_our_tables(run: RunFolder) -> bool:
    """A driver that was killed leaves views."""
    if not (run.results.exists() and _untouched(run.results, _ours(run))):
        return False
    with duckdb.connect(run.results, read_only=True) as database:
        return bool(database.execute("FROM duckdb_tables() LIMIT 1").fetchall())


def _tables(run: RunFolder) -> Path:
    partial = _cleared(run)
    with connect(run) as database:
        names = "SELECT view_name FROM duckdb_views() WHERE NOT internal AND view_name[1] != '_'"
        views = database.execute(names).fetchall()
        database.execute(f"ATTACH {literal(partial)} AS published (STORAGE_VERSION '{_STORAGE}')")
        for (name,) in views:
            database.execute(f"CREATE TABLE published.{name} AS FROM {name}")
        database.execute("DETACH published")
    return partial


def _cleared(run: RunFolder) -> Path:
    partial = partial_path(run.results)
    for path in (partial, _log_of(partial)):
        path.unlink(missing_ok=True)
    return partial


def _install(run: RunFolder, new: Path) -> Path | None:
    ledger, ours = run.journal / _LEDGER, _ours(run)
    kept = _set_aside(run) if run.results.exists() and not _untouched(run.results, ours) else None
    # Both are listed, so that a crash between this and the rename leaves either file known.
    write_atomically(ledger, "\n".join([*ours[-1:], Blob.of_file(new).sha256]).encode())
    # DuckDB cannot open a file beside another file's log.
    if _log_of(run.results).exists():
        kept = _set_aside(run)
    new.replace(run.results)
    return kept


def _ours(run: RunFolder) -> list[str]:
    ledger = run.journal / _LEDGER
    return ledger.read_text(errors="replace").split() if ledger.exists() else []


def _unused_name(run: RunFolder, kind: str) -> Path:
    names = (run.path / f"results.{kind}-{number}.duckdb" for number in itertools.count(1))
    return next(path for path in names if not (path.exists() or _log_of(path).exists()))


def _untouched(results: Path, ours: list[str]) -> bool:
    if _log_of(results).exists() or Blob.of_file(results).sha256 not in ours:
        return False
    try:
        duckdb.connect(results, read_only=True).close()
    except duckdb.Error:  # Someone has it open for writing, and may yet add to it.
        return False
    return True


def _set_aside(run: RunFolder) -> Path:
    kept = _unused_name(run, "edited")
    for old, new in ((_log_of(run.results), _log_of(kept)), (run.results, kept)):
        if old.exists():
            old.replace(new)
    return kept if kept.exists() else _log_of(kept)


def _log_of(database: Path) -> Path:
    return database.with_name(database.name + ".wal")
