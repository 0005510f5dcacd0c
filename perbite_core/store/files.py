"""How the files under a run's `items` are named: by item, and then by content."""

import hashlib
import json
import re
from pathlib import Path

from perbite_core.records.blobs import Blob

KEPT_FILE = re.compile(r".+-[0-9a-f]{12}\.\w+")


def folder_name(item: str) -> str:
    """Recognisable, and safe and distinct on any file system whatever the name holds."""
    readable = re.sub(r"[^\w-]+", "_", item).strip("_-")[:40]
    digest = hashlib.sha256(json.dumps([item], ensure_ascii=False).encode()).hexdigest()
    return f"{readable}-{digest[:10]}".lstrip("-")


def file_name(name: str, sha256: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return f"{stem}-{sha256[:12]}{dot}{suffix}"


def is_as_written(path: Path) -> bool:
    return Blob.of_file(path).sha256.startswith(path.stem.rpartition("-")[2])
