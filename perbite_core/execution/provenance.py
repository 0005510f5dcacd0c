"""Which code and libraries a run was made with."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = (
    "perbite torch transformers numpy scipy opencv-python-headless pillow trimesh av duckdb ray"
)
_NOT_MEASURING = {"store"}


def code_sha256() -> str:
    """A digest of the files that stages run on, which every node of a cluster must share."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted([*root.rglob("*.py"), *root.glob("models/fitted/*")]):
        if path.relative_to(root).parts[0] not in _NOT_MEASURING:
            digest.update(path.read_bytes())
    return digest.hexdigest()


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: version(name) for name in _LIBRARIES.split()
    }
