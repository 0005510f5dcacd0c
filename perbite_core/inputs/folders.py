"""A folder of photos or videos, read as the manifest that its names imply."""

import re
import unicodedata
from pathlib import Path

from perbite_core.errors import InputRefused
from perbite_core.inputs.tables import Row, listed
from perbite_core.records.study import PHOTO_SUFFIXES, VIDEO_SUFFIXES

_NAME = re.compile(r"(?:(.*?)[ _.-]+)?(before|after)", re.IGNORECASE)
_LIVE_PHOTOS = {".mov": (".heic", ".heif", ".jpg", ".jpeg"), ".mp4": (".heic", ".heif")}


def folder_rows(folder: Path) -> tuple[list[Row], list[str]]:
    """One row a photo or video, and a note on what was skipped."""
    rows, skipped = [], []
    try:
        entries = _listed(folder)
        nested = [inner for entry in entries if entry.is_dir() for inner in _listed(entry)]
    except OSError as error:
        raise InputRefused(f"{error.filename} cannot be listed: {error.strerror}.") from None
    files = [entry for entry in entries if not entry.is_dir()] + nested
    names = {str(path).lower() for path in files}
    for path in files:
        relative = path.relative_to(folder)
        named = _NAME.fullmatch(path.stem.strip())
        # A Live Photo's moving copy has its photo's name, which may be before or after.
        stills = _LIVE_PHOTOS.get(path.suffix.lower(), ())
        is_live = named or any(str(path.with_suffix(one)).lower() in names for one in stills)
        if path.suffix.lower() in VIDEO_SUFFIXES and not is_live and _is_text(relative):
            item = unicodedata.normalize("NFC", relative.with_suffix("").as_posix())
            rows.append(Row(relative.as_posix(), {"item": item, "video": relative.as_posix()}))
            continue
        if not named or path.suffix.lower() not in PHOTO_SUFFIXES or not _is_text(relative):
            skipped.append(relative.as_posix())
            continue
        item = "/".join(filter(None, [*relative.parts[:-1], named[1]])) or folder.resolve().name
        item = unicodedata.normalize("NFC", item)
        cells = {"item": item, "state": named[2].lower(), "image": relative.as_posix()}
        rows.append(Row(relative.as_posix(), cells))
    if not rows:
        raise InputRefused(
            f"{folder} holds no video, nor photos named like lunch_before.jpg or lunch/before.jpg. "
            "Rename them, or list them in a manifest."
        )
    return rows, listed(
        "Skipped, as neither a meal's video nor a photo named before or after", skipped
    )


def _listed(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _is_text(path: Path) -> bool:
    return not re.search("[\ud800-\udfff]", str(path))
