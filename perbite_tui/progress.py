"""A run's progress: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich import progress

from perbite_tui.output import messages, say

_LOG_EVERY_S = 30


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    bar = progress.Progress(
        progress.TextColumn("Measuring states"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=messages,
        transient=True,
        refresh_per_second=2,
    )
    task, logged_at = bar.add_task(""), -float("inf")

    def advance(finished: int, total: int) -> None:
        nonlocal logged_at
        if messages.is_terminal:
            bar.update(task, completed=finished, total=total)
            bar.start()
        elif time.monotonic() - logged_at > _LOG_EVERY_S:
            logged_at = time.monotonic()
            say(f"{finished} of {total} states finished.")

    try:
        yield advance
    finally:
        if messages.is_terminal:
            with suppress(OSError):  # The terminal was closed.
                bar.stop()
