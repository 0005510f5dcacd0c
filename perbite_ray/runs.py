"""A whole run: check everything, measure what is left on Ray, and publish."""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from perbite_core.errors import PerBiteError
from perbite_core.inputs.manifest import read_study
from perbite_core.inputs.quantities import PLATE_DIAMETER_MM
from perbite_core.launch import Launch
from perbite_core.models.loaded import prepare_models
from perbite_core.models.specs import ModelSpec
from perbite_core.settings import Settings
from perbite_core.store.folder import RunFolder
from perbite_ray.session import ray_session


@dataclass(frozen=True)
class Observer:
    """How a caller follows a run."""

    message: Callable[[str], None] = lambda text: None
    progress: Callable[[int, int], None] = lambda finished, total: None
    """Given the number of states that are finished, and of all states."""


def run(
    source: str | PathLike[str],
    out: str | PathLike[str],
    plate_diameter_mm: float | str | None = None,
    *,
    settings: Settings | None = None,
    address: str | None = None,
    observer: Observer | None = None,
) -> None:
    """Measures a folder or manifest into the run folder `out`, or resumes the run that is there.

    Raises `InputRefused` if nothing was started. States that fail are results, not errors.
    """
    settings, observer = settings or Settings(), observer or Observer()
    folder = RunFolder(Path(out))
    folder.refuse_unless_usable()
    diameter_mm = PLATE_DIAMETER_MM.parse_optional(plate_diameter_mm)
    study = read_study(Path(source), diameter_mm, needs_diameter=settings.needs_diameter)
    has_photos = any(state.views for item in study.items for state in item.states)
    models = settings.models() if has_photos else []
    for note in study.notes:
        observer.message(note)
    weights = prepare_models(models, observer.message, needs_software=address is None)

    try:
        with folder.held(), _logging_into(folder):
            launch = Launch(folder, study, settings, weights, Path(source))
            try:
                if launch.remaining:
                    _carry_out(launch, models, address, observer)
            finally:
                launch.close()
                for path in launch.kept_aside:
                    observer.message(f"results.duckdb had been changed, and is kept as {path}.")
    except OSError as error:
        raise PerBiteError(
            f"The run had to stop: {error}. Put that right and run the same command to resume."
        ) from error


def _carry_out(
    launch: Launch, models: list[ModelSpec], address: str | None, observer: Observer
) -> None:
    finished = launch.state_count - launch.remaining_states

    def count(_: object) -> None:
        nonlocal finished
        finished += 1
        observer.progress(finished, launch.state_count)

    launch.on_state = count
    observer.progress(finished, launch.state_count)
    with ray_session(address):
        from perbite_ray.cluster import node_resources
        from perbite_ray.scheduler import Scheduler

        with _terminate_as_interrupt():
            asyncio.run(Scheduler(launch, models, node_resources()).run())


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """A polite kill or a hang-up ends a run as Ctrl-C does, with its results published."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:
                    previous = signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
                    stack.callback(signal.signal, number, previous or signal.SIG_DFL)
        yield


@contextmanager
def _logging_into(folder: RunFolder) -> Iterator[None]:
    folder.logs.mkdir(exist_ok=True)
    log, handler = logging.getLogger("perbite"), logging.FileHandler(folder.logs / "driver.log")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()
