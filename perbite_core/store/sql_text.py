"""Names, text and paths, quoted for SQL."""

import glob
from pathlib import Path


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def files_literal(folder: Path, pattern: str) -> str:
    return literal(f"{glob.escape(str(folder))}/{pattern}")


def json_pointer(key: str) -> str:
    return literal("/" + key.replace("~", "~0").replace("/", "~1"))
