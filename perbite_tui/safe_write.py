"""Writing into a folder that may hold other people's files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from perbite_core.errors import InputRefused, PerBiteError
from perbite_core.records.blobs import Blob
from perbite_core.store.folder import write_atomically

LEDGER = ".perbite-files.json"


@contextmanager
def staged_into(folder: Path, *, replaces: str | None = None) -> Iterator[Path]:
    """Yields an empty folder, whose files then move into `folder`: all of them, or none.

    A file is overwritten only if PerBite wrote it and nobody has changed it since. Such files
    that match the pattern `replaces` are removed, so that none lingers from an earlier export.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".perbite-") as staging:
            yield Path(staging)
            _move_in(sorted(Path(staging).iterdir()), folder, replaces)
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", error)
        raise PerBiteError(
            f"{folder} cannot be written to: {cause}. Name another place with --to."
        ) from None


def write_file(path: Path, content: bytes) -> None:
    if path.is_dir():
        raise InputRefused(f"{path} is a folder. Name a file with --to.")
    with staged_into(path.parent) as staging:
        (staging / path.name).write_bytes(content)


def _move_in(new: list[Path], folder: Path, replaces: str | None) -> None:
    ledger = _ledger(folder)

    def is_ours(path: Path) -> bool:
        written = path.name in ledger and path.is_file() and not path.is_symlink()
        return written and Blob.of_file(path).sha256 == ledger[path.name]

    for target in (folder / path.name for path in new):
        if (target.exists() or target.is_symlink()) and not is_ours(target):
            raise InputRefused(
                f"{target} is not as PerBite wrote it, so nothing was written. "
                "Move it away, or name another place with --to."
            )
    for old in filter(is_ours, list(folder.glob(replaces)) if replaces else []):
        old.unlink()
        del ledger[old.name]
    try:
        for path in new:
            ledger[path.name] = Blob.of_file(path.replace(folder / path.name)).sha256
    finally:
        write_atomically(folder / LEDGER, json.dumps(ledger, indent=0).encode())


def _ledger(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / LEDGER).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:  # Then no file counts as ours.
        return {}
