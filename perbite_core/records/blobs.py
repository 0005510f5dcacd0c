"""File contents as they pass between stages: known by their hash, and read only when needed."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import core_schema

from perbite_core.errors import Fault


class Blob:
    __slots__ = ("content", "name", "sha256")

    def __init__(self, name: str, content: bytes | Path, sha256: str | None = None) -> None:
        self.name, self.content = name, content
        self.sha256 = sha256 or _digest(content)

    @classmethod
    def of_file(cls, path: Path) -> Blob:
        return cls(path.name, path)

    def read(self) -> bytes:
        return self.content.read_bytes() if isinstance(self.content, Path) else self.content

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker may not share our disk, so the bytes travel.
        return _arrived, (self.name, self.read(), self.sha256)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        """In JSON a blob is what the context, a function, turns it into, and back."""

        def through_context(value: Any, info: Any) -> Any:
            return info.context(value)

        return core_schema.with_info_plain_validator_function(
            through_context,
            serialization=core_schema.plain_serializer_function_ser_schema(
                through_context, info_arg=True
            ),
        )


class DeferredBlob(Blob):
    """One that is made when its content or its hash is first asked for."""

    def __init__(self, name: str, make: Callable[[], Blob]) -> None:
        self.name, self._make = name, cache(make)

    def __getattr__(self, unset: str) -> Any:
        return getattr(self._make(), unset)


def _arrived(name: str, content: bytes, sha256: str) -> Blob:
    blob = Blob(name, content)
    if blob.sha256 != sha256:
        raise Fault(f"{name} changed while the run was going")
    return blob


def _digest(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
