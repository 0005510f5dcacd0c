"""Finished stages, kept as files in the run folder so that none is done twice."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic_core import to_json

from perbite_core.blobs import Blob
from perbite_core.store.folder import RunFolder

Output = TypeVar("Output")
_KEPT_IN_MEMORY_BYTES = 64_000
"""Masks pass from stage to stage, and cost more to read again than to hold."""


@with_config(ConfigDict(ser_json_inf_nan="constants"))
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
    """One line for each finished stage, appended after the files that it names are written.

    Files are named by their content and checked when they are next used, so one that a crash
    left half written costs only its stage.
    """

    def __init__(self, run: RunFolder, item: str, state: str) -> None:
        self._relative = f"{run.items.name}/{folder_name(item)}/{state}"
        self._folder = run.path / self._relative
        self._log = self._folder / "stages.log"
        self._whole: dict[str, Path | bytes] = {}
        """Files known to be as they should, by name: where they are, or what they hold."""

    def get(self, stage: Callable[..., Output], key: str) -> Finished[Output] | None:
        text = self._entries.get(f"{stage.__name__}-{key}".encode())
        try:
            return _adapter(stage).validate_json(text, context=self._checked) if text else None
        except (FileNotFoundError, ValidationError):
            return None

    def put(
        self, stage: Callable[..., Output], key: str, finished: Finished[Output]
    ) -> Finished[Output]:
        """Returns the same as `get` will, with its large blobs no longer in memory."""
        name = f"{stage.__name__}-{key}".encode()
        blobs: list[Blob] = []

        def named(blob: Blob) -> list[str]:
            blobs.append(blob)
            return [blob.name, blob.sha256]

        text = _adapter(stage).dump_json(finished, context=named)
        for blob in blobs:  # Not within the dump, which would hide a full disk in its own error.
            self.keep(blob)
        with self._log.open("ab", buffering=0) as log:
            # The line break comes first, to end any line that a crash has torn.
            log.write(b"\n%s %s" % (name, text))
        self._entries[name] = text
        return _adapter(stage).validate_json(text, context=self._checked)

    def keep(self, blob: Blob) -> str:
        """Where the blob is, relative to the run folder, once it is there."""
        name = _file_name(blob.name, blob.sha256)
        if name not in self._whole:
            path = self._folder / name
            if not (self._entries and path.exists() and Blob.of_file(path).sha256 == blob.sha256):
                path.write_bytes(blob.read())
            small = isinstance(blob.content, bytes) and len(blob.content) < _KEPT_IN_MEMORY_BYTES
            self._whole[name] = blob.content if small else path
        return f"{self._relative}/{name}"

    @cached_property
    def _entries(self) -> dict[bytes, bytes]:
        try:
            lines = self._log.read_bytes().split(b"\n")
        except FileNotFoundError:
            self._folder.mkdir(parents=True, exist_ok=True)
            return {}
        return {name: text for name, _, text in (line.partition(b" ") for line in lines)}

    def _checked(self, entry: list[str]) -> Blob:
        name = _file_name(*entry)
        if name not in self._whole:
            if Blob.of_file(self._folder / name).sha256 != entry[1]:
                raise ValueError("The file is not as it was written.")
            self._whole[name] = self._folder / name
        return Blob(entry[0], self._whole[name], entry[1])


def _file_name(name: str, sha256: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return f"{stem}-{sha256[:12]}{dot}{suffix}"


def is_as_written(path: Path) -> bool:
    """Whether a kept file still has the content that it is named for."""
    return Blob.of_file(path).sha256.startswith(path.stem.rpartition("-")[2])


@cache
def _adapter(stage: Callable[..., Any]) -> TypeAdapter[Finished[Any]]:
    generic: Any = Finished
    return TypeAdapter(generic[get_type_hints(stage)["return"]])
