"""Carrying on in the background once a command has passed its checks."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def fork_detachable() -> Callable[[Path], None] | int | None:
    """Splits the process in two, and must come before any thread is started.

    The child, in a session of its own, gets a function that moves its output to a file and lets
    the parent go. The parent gets None when that is called, or the child's exit status if the
    child ends first. Until then the child has the terminal, so a refusal reads as it always does.
    """
    listening, telling = os.pipe()
    if child := os.fork():
        os.close(telling)
        signal.signal(signal.SIGINT, lambda *_: os.kill(child, signal.SIGINT))
        if os.read(listening, 1):
            return None
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return status if status >= 0 else 1
    os.close(listening)
    os.setsid()

    def detach(log: Path) -> None:
        with Path(os.devnull).open() as nothing, log.open("a") as output:
            os.dup2(nothing.fileno(), sys.stdin.fileno())
            for stream in (sys.stdout, sys.stderr):
                os.dup2(output.fileno(), stream.fileno())
        with suppress(BrokenPipeError):  # The terminal was closed during the checks.
            os.write(telling, b".")
        os.close(telling)

    return detach
