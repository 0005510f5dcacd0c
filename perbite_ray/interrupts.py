"""Ending a run in good order, whoever asks: Ctrl-C, `kill`, a hang-up or `perbite stop`."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

_LOOK_EVERY_S = 0.2


@contextmanager
def one_interrupt() -> Iterator[None]:
    """The first signal raises `KeyboardInterrupt`. Later ones leave the tidying up to finish."""
    raised = False

    def interrupt(_: int) -> None:
        nonlocal raised
        if not raised:
            raised = True
            raise KeyboardInterrupt

    with _handled_by(interrupt):
        yield


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    caught: list[int] = []
    try:
        with _handled_by(caught.append):
            yield
    finally:
        if caught:
            signal.raise_signal(caught[0])


def run_until_stopped(work: Coroutine[Any, Any, None], *checks: Callable[[], None]) -> None:
    """Runs the work on a thread of its own, so that no interrupt lands in the middle of a write.

    That also leaves a notebook's event loop alone. A check stops the work by raising.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(loop.run_until_complete, task)
        try:
            while wait([running], _LOOK_EVERY_S).not_done:
                for check in checks:
                    check()
        except BaseException:
            loop.call_soon_threadsafe(task.cancel)
            raise
        finally:
            with interrupts_deferred(), suppress(asyncio.CancelledError), ExitStack() as after:
                after.callback(loop.close)
                running.result()


@contextmanager
def _handled_by(handler: Callable[[int], None]) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # As under `nohup`.
                    previous = signal.signal(number, lambda number, _: handler(number))
                    stack.callback(signal.signal, number, previous or signal.SIG_DFL)
        yield
