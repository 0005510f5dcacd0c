"""Finished stages, kept as files in the run folder so that none is done twice."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from perbite_core.blobs import Blob
from perbite_core.store.folder import RunFolder, write_atomically

Output = TypeVar("Output")


@dataclass(frozen=True)
class Finished(Generic[Output]):
    """A stage's output, or its reason for giving none, and how it was obtained."""

    output: Output | None
    refusal: str | None
    node: str
    device: str | None
    attempts: int
    seconds: float
    at: datetime


def now() -> datetime:
    """UTC, without a zone, which DuckDB's clients read with no further package."""
    return datetime.now(UTC).replace(tzinfo=None)


def key_of(*parts: Any) -> str:
    """A digest of records, settings and blobs, by their content."""
    text = to_json(parts, fallback=lambda blob: (blob.name, blob.sha256))
    return hashlib.sha256(text).hexdigest()[:24]


def folder_name(item: str) -> str:
    """Recognisable, and safe and distinct on any file system whatever the name holds."""
    readable = re.sub(r"[^\w-]+", "_", item).strip("_-")[:40]
    return f"{readable}-{key_of(item)[:10]}".lstrip("-")


class StateCache:
    def __init__(self, run: RunFolder, item: str, state: str) -> None:
        self._folder = run.items / folder_name(item) / state

    def get(self, stage: Callable[..., Output], key: str) -> Finished[Output] | None:
        try:
            text = self._entry(stage, key).read_bytes()
            return _adapter(stage).validate_json(text, context=self._checked)
        except (FileNotFoundError, ValidationError):
            return None

    def put(
        self, stage: Callable[..., Output], key: str, finished: Finished[Output]
    ) -> Finished[Output]:
        """Returns the same, with its blobs now on disk and no longer in memory."""
        self._folder.mkdir(parents=True, exist_ok=True)
        text = _adapter(stage).dump_json(finished, context=self._written)
        write_atomically(self._entry(stage, key), text)
        return _adapter(stage).validate_json(text, context=self._stored)

    def keep(self, blob: Blob) -> Path:
        """Where the blob is in this state's folder, once it is there."""
        path = self._path(blob.name, blob.sha256)
        if blob.content != path:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(path, blob.read())
        return path

    def _entry(self, stage: Callable[..., Any], key: str) -> Path:
        return self._folder / f"{stage.__name__}-{key}.json"

    def _path(self, name: str, sha256: str) -> Path:
        return self._folder / f"{Path(name).stem}-{sha256[:12]}{Path(name).suffix}"

    def _written(self, blob: Blob) -> list[str]:
        self.keep(blob)
        return [blob.name, blob.sha256]

    def _stored(self, entry: list[str]) -> Blob:
        return Blob(entry[0], self._path(*entry), entry[1])

    def _checked(self, entry: list[str]) -> Blob:
        blob = Blob(entry[0], self._path(*entry))
        if blob.sha256 != entry[1]:
            raise ValueError("The file is not as it was written.")
        return blob


@cache
def _adapter(stage: Callable[..., Any]) -> TypeAdapter[Finished[Any]]:
    return TypeAdapter(Finished[get_type_hints(stage)["return"]])  # type: ignore[misc, index]
