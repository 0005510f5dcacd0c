"""Which code and libraries a run was made with."""

import hashlib
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

_LIBRARIES = (
    "perbite onnxruntime torch transformers numpy scipy opencv-python-headless pillow trimesh av "
    "duckdb ray"
)
_NOT_MEASURING = {"store"}


_ROOT = Path(__file__).parents[1]


def shipped(pattern: str) -> list[Path]:
    """The fitted weights and the graphs whose names match."""
    folders = _ROOT / "models/fitted", _ROOT / "models/fast/graphs"
    return [path for folder in folders for path in folder.glob(pattern)]


def code_sha256() -> str:
    """A digest of the files that stages run on, which every node of a cluster must share."""
    digest = hashlib.sha256()
    for path in sorted([*_ROOT.rglob("*.py"), *shipped("*")]):
        if path.relative_to(_ROOT).parts[0] not in _NOT_MEASURING:
            digest.update(path.read_bytes())
    return digest.hexdigest()


def versions() -> dict[str, str]:
    """Of those that are installed."""
    found = {"python": platform.python_version()}
    for name in _LIBRARIES.split():
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
