"""Hashes of a study's files, remembered so that a resumed run need not read them all again."""

import json
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from perbite_core.blobs import Blob
from perbite_core.store.folder import RunFolder, write_atomically

_COARSEST_CLOCK_S = 2


def file_hashes(run: RunFolder, paths: Iterable[Path]) -> dict[Path, str]:
    memory = run.journal / "hashes.json"
    known: dict[str, str] = json.loads(memory.read_bytes() or "{}") if memory.exists() else {}
    # A copy can be given an old modification time, but not an old change time.
    stamps, recent = {}, set()
    for path in paths:
        status = path.stat()
        stamps[path] = (
            f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{path.name}"
        )
        if time.time() - status.st_ctime < _COARSEST_CLOCK_S:
            recent.add(path)
    unknown = [path for path, stamp in stamps.items() if stamp not in known]
    with ThreadPoolExecutor(4) as readers:
        for start in range(0, len(unknown), 1000):
            batch = unknown[start : start + 1000]
            known |= {
                stamps[p]: blob.sha256
                for p, blob in zip(batch, readers.map(Blob.of_file, batch), strict=True)
            }
    # A file changed just now could change again without its times showing it.
    trusted = {stamp: known[stamp] for path, stamp in stamps.items() if path not in recent}
    write_atomically(memory, json.dumps(trusted).encode())
    return {path: known[stamp] for path, stamp in stamps.items()}
