"""Hashes of a study's files, remembered so that a resumed run need not read them all again."""

import json
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import TypeAdapter

from perbite_core.records.blobs import Blob
from perbite_core.store.folder import RunFolder, write_atomically

_COARSEST_CLOCK_S = 2
_BATCH = 200
_WORTH_TELLING = 2000


def file_hashes(
    run: RunFolder, paths: Iterable[Path], tell: Callable[[str], None]
) -> dict[Path, str]:
    memory = run.journal / "hashes.json"
    try:
        known = TypeAdapter(dict[str, str]).validate_json(memory.read_bytes())
    except FileNotFoundError, ValueError:
        known = {}
    stamps, recent = {}, set()
    for path in paths:
        status = path.stat()
        # A copy can be given an old modification time, but not an old change time.
        times = f"{status.st_mtime_ns}:{status.st_ctime_ns}"
        stamps[path] = f"{status.st_ino}:{status.st_size}:{times}:{path.name}"
        if time.time() - status.st_ctime < _COARSEST_CLOCK_S:
            recent.add(stamps[path])
    unknown = [path for path, stamp in stamps.items() if stamp not in known]
    if len(unknown) > _WORTH_TELLING:
        tell(f"Reading {len(unknown)} files, to know later whether they have changed.")
    try:
        with ThreadPoolExecutor(4) as readers:
            for start in range(0, len(unknown), _BATCH):
                run.stop_if_asked()
                batch = unknown[start : start + _BATCH]
                for path, blob in zip(batch, readers.map(Blob.of_file, batch), strict=True):
                    known[stamps[path]] = blob.sha256
    finally:
        # A file changed just now could change again without its times showing it.
        trusted = (known.keys() & stamps.values()) - recent
        write_atomically(memory, json.dumps({stamp: known[stamp] for stamp in trusted}).encode())
    return {path: known[stamp] for path, stamp in stamps.items()}
