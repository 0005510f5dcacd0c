"""Clears up after a private Ray once its driver lets go or dies: `python sweeper.py FOLDER`.

After a `kill -9`, two of Ray's agents would stay for a minute, and its folder for good.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

MARK = "PERBITE_RAY_FOLDER"
"""In the environment of every process of one private Ray, and of no other."""


def kill_marked(folder: str) -> bool:
    """Whether there were any. Where there is no /proc, Ray runs a reaper of its own."""
    mark, found = os.fsencode(f"{MARK}={folder}"), False
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # Another user's, or gone already.
            if mark in (entry / "environ").read_bytes().split(b"\0"):
                os.kill(int(entry.name), signal.SIGKILL)
                found = True
    return found


if __name__ == "__main__":
    sys.stdin.read()
    while kill_marked(sys.argv[1]):
        time.sleep(0.05)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
