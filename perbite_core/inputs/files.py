"""Finding the files that a manifest names, though it was typed on another system."""

import os
import unicodedata
from pathlib import Path, PureWindowsPath

from perbite_core.errors import InputRefused
from perbite_core.records.study import MAX_FILE_BYTES, VIDEO_SUFFIXES


class FileFinder:
    def __init__(self, base: Path) -> None:
        self._base = base.absolute()
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, typed: str) -> Path:
        try:
            path = self._base / typed
            if not path.is_file():
                path = self._as_on_windows_or_macos(typed)
            size = path.stat().st_size
        except (OSError, ValueError) as error:
            raise InputRefused(f"{typed} cannot be opened: {error}.") from None
        if size > MAX_FILE_BYTES and path.suffix.lower() not in VIDEO_SUFFIXES:
            raise InputRefused(f"{typed} is above the limit of {MAX_FILE_BYTES / 1e9} GB.")
        if not os.access(path, os.R_OK):
            raise InputRefused(f"{typed} may not be read by this account. Change its permissions.")
        return path

    def _as_on_windows_or_macos(self, typed: str) -> Path:
        """Those systems ignore letter case, and the way in which an accent is stored."""
        path = self._base
        for part in Path(PureWindowsPath(typed).as_posix()).expanduser().parts:
            alike = self._listing(path).get(_folded(part), [])
            path /= alike[0] if len(alike) == 1 else part
        if path.is_dir():
            raise InputRefused(f"{typed} is a folder. Name a file in it.")
        if not path.is_file():
            raise InputRefused(f"there is no file {typed}. Paths are relative to {self._base}.")
        return path

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings.setdefault(folder, {})
            for entry in folder.iterdir() if folder.is_dir() else ():
                listing.setdefault(_folded(entry.name), []).append(entry.name)
        return self._listings[folder]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
