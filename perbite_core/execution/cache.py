"""Finished stages, kept as files in the run folder so that none is done twice."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from perbite_core.records.blobs import Blob
from perbite_core.store.files import file_name, folder_name
from perbite_core.store.folder import RunFolder, write_atomically

LOG = "stages.log"
_KEPT_IN_MEMORY_BYTES = 64_000
"""Masks pass from stage to stage, and cost more to read again than to hold."""


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass(frozen=True)
class Finished[Output]:
    """A stage's output, or its reason for giving none, and how it was obtained."""

    output: Output | None
    refusal: str | None
    node: str
    device: str | None
    attempts: int
    seconds: float
    at: datetime


def read_entries(log: Path) -> dict[bytes, bytes]:
    """Each stage's key, and what it gave as JSON."""
    lines = log.read_bytes().split(b"\n") if log.exists() else []
    return {key: text for key, _, text in (line.partition(b" ") for line in lines if line)}


def write_entries(log: Path, entries: dict[bytes, bytes]) -> None:
    if entries:
        write_atomically(log, b"".join(b"\n%s %s" % entry for entry in entries.items()))
    else:
        log.unlink(missing_ok=True)


def files_named(entry: bytes) -> list[str]:
    blobs = re.findall(r'\["([^"]+)","([0-9a-f]{64})"\]', entry.decode(errors="replace"))
    return [file_name(*blob) for blob in blobs]


class StateCache:
    """One line for each finished stage, appended after the files that it names are written.

    Files are named by their content and checked when they are next used, so one that a crash
    left half written costs only its stage.
    """

    def __init__(self, run: RunFolder, item: str, state: str) -> None:
        self._relative = f"{run.items.name}/{folder_name(item)}/{state}"
        self._folder = run.path / self._relative
        self._log = self._folder / LOG
        self._whole: dict[str, Path | bytes] = {}
        """Files known to be as they should, by name: where they are, or what they hold."""

    def get[Output](self, stage: Callable[..., Output], key: str) -> Finished[Output] | None:
        text = self._entries.get(key.encode())
        try:
            return _adapter(stage).validate_json(text, context=self._checked) if text else None
        except FileNotFoundError, ValidationError:
            return None

    def put[Output](
        self, stage: Callable[..., Output], key: str, finished: Finished[Output]
    ) -> Finished[Output]:
        """Returns the same as `get` will, with its large blobs no longer in memory."""
        name = key.encode()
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
        name = file_name(blob.name, blob.sha256)
        if name not in self._whole:
            path = self._folder / name
            if not (self._entries and path.exists() and Blob.of_file(path).sha256 == blob.sha256):
                path.write_bytes(blob.read())
            small = isinstance(blob.content, bytes) and len(blob.content) < _KEPT_IN_MEMORY_BYTES
            self._whole[name] = blob.content if small else path
        return f"{self._relative}/{name}"

    @cached_property
    def _entries(self) -> dict[bytes, bytes]:
        self._folder.mkdir(parents=True, exist_ok=True)
        return read_entries(self._log)

    def _checked(self, entry: list[str]) -> Blob:
        name = file_name(*entry)
        if name not in self._whole:
            if Blob.of_file(self._folder / name).sha256 != entry[1]:
                raise ValueError("The file is not as it was written.")
            self._whole[name] = self._folder / name
        return Blob(entry[0], self._whole[name], entry[1])


@cache
def _adapter(stage: Callable[..., Any]) -> TypeAdapter[Finished[Any]]:
    generic: Any = Finished
    return TypeAdapter(generic[get_type_hints(stage)["return"]])
