"""A whole run: check everything, measure what is left on Ray, and publish."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import duckdb

from perbite_core.errors import InputRefused, PerBiteError
from perbite_core.execution.keys import networks_key
from perbite_core.execution.launch import Launch
from perbite_core.inputs.foods import FoodTable, read_foods, with_foods
from perbite_core.inputs.manifest import read_study
from perbite_core.inputs.quantities import CAMERA_HEIGHT_MM, PLATE_DIAMETER_MM
from perbite_core.inputs.tableware import read_tableware
from perbite_core.models.loaded import fetch_models
from perbite_core.models.spec import ModelSpec
from perbite_core.review.examples import with_reviewers_names
from perbite_core.settings import Settings
from perbite_core.store.folder import RunFolder
from perbite_ray import session
from perbite_ray.interrupts import interrupts_deferred, one_interrupt, run_until_stopped
from perbite_ray.machines import Machine, this_machine
from perbite_ray.placement import place
from perbite_ray.readiness import assess

_log = logging.getLogger("perbite")


@dataclass(frozen=True)
class Observer:
    """How a caller follows a run. `message` and `progress` may be called from another thread."""

    message: Callable[[str], None] = lambda text: None
    progress: Callable[[int, int], None] = lambda finished, total: None
    """Given the number of states that are finished, and of all states."""
    accepted: Callable[[], None] = lambda: None
    """Every check has passed, the store can be read, and there is work to do."""


def run(
    source: str | PathLike[str],
    out: str | PathLike[str],
    plate_diameter_mm: float | str | None = None,
    *,
    settings: Settings | None = None,
    foods: str | PathLike[str] | None = None,
    tableware: str | PathLike[str] | None = None,
    camera_height_mm: float | str | None = None,
    calibration: str | PathLike[str] | None = None,
    address: str | None = None,
    observer: Observer | None = None,
) -> None:
    """Measures a folder or manifest into the run folder `out`, or resumes the run that is there.

    Raises `InputRefused` if nothing was started, and `KeyboardInterrupt` if the run was stopped,
    by whatever means. States that fail are results, not errors.
    """
    settings, observer = settings or Settings(), observer or Observer()
    folder, address = RunFolder(Path(out)), session.cluster_address(address)
    folder.refuse_unless_usable()
    study = read_study(
        Path(source),
        PLATE_DIAMETER_MM.parse_optional(plate_diameter_mm),
        tableware=read_tableware(Path(tableware)) if tableware else None,
        camera_height_mm=CAMERA_HEIGHT_MM.parse_optional(camera_height_mm),
        estimates_scale=settings.estimates_scale,
    )
    table = read_foods(Path(foods)) if foods else FoodTable()
    table, named = with_reviewers_names(table, folder)
    study = with_foods(study, table, settings.segmenter.reads_names, named)
    has_photos = any(item.video or state.views for item in study.items for state in item.states)
    models = settings.models() if has_photos else []

    def tell(message: str) -> None:
        _log.info(message)
        observer.message(message)

    with one_interrupt(), _disk_errors_explained(), ExitStack() as stack:
        if address:
            stack.enter_context(session.joined(address))
            from perbite_ray.cluster import survey

            machines = survey(models)
        else:
            machines = [this_machine(models)]
        verdict = assess(models, machines)
        for note in (*study.reading, *study.notes, *verdict.notes):
            tell(note)
        if verdict.obstacles:
            heading = f"The {settings.profile} profile cannot run:"
            raise InputRefused("\n  ".join([heading, *verdict.obstacles]))
        revisions, calibrator = fetch_models(models, tell), None
        if calibration:
            from perbite_core.intake.calibration.applying import calibrator_for

            calibrator = calibrator_for(Path(calibration), study, networks_key(settings, revisions))

        stack.enter_context(folder.held())
        stack.enter_context(_logging_into(folder))
        launch = Launch(folder, study, settings, revisions, Path(source), tell, calibrator)
        stack.callback(_close, launch)
        if launch.remaining:
            observer.accepted()
            _follow(launch, observer)
            _carry_out(launch, models, machines, remote=address is not None)


def _carry_out(
    launch: Launch, models: Sequence[ModelSpec], machines: Sequence[Machine], *, remote: bool
) -> None:
    with ExitStack() as stack:
        checks = [launch.run.stop_if_asked]
        if not remote:
            (here,) = machines
            usable = [card.index for card in here.cards if not card.problem]
            checks.append(stack.enter_context(session.private(usable)))
            from perbite_ray.cluster import live_nodes, offering

            # Ray knows what a container or other programs leave of this machine.
            (node,) = live_nodes().values()
            machines = [offering(here.name, node["Resources"], here.gpus_gb)]
        from perbite_ray.scheduler import Scheduler

        _log.info("%d states to measure on %s", launch.remaining_states, [*map(str, machines)])
        scheduler = Scheduler(launch, place(models, machines), remote=remote)
        run_until_stopped(scheduler.run(), *checks)


def _follow(launch: Launch, observer: Observer) -> None:
    finished = launch.state_count - launch.remaining_states

    def count(_: object) -> None:
        nonlocal finished
        finished += 1
        observer.progress(finished, launch.state_count)

    launch.on_state = count
    observer.progress(finished, launch.state_count)


def _close(launch: Launch) -> None:
    with interrupts_deferred():
        launch.close()
        _log.info("Ended with %d states to go", launch.remaining_states)


@contextmanager
def _disk_errors_explained() -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        duckdb.IOException,
        duckdb.TransactionException,
        duckdb.FatalException,
    ) as error:
        raise PerBiteError(
            f"The run had to stop: {str(error).rstrip('.')}. What was finished is kept. "
            "Put that right, and run the same command to resume."
        ) from error


class _RunLog(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, when a result cannot be written."""


@contextmanager
def _logging_into(folder: RunFolder) -> Iterator[None]:
    folder.logs.mkdir(exist_ok=True)
    handler = _RunLog(folder.logs / "driver.log")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    _log.setLevel(logging.INFO)
    _log.addHandler(handler)
    try:
        yield
    except Exception:
        _log.exception("The run ended early")
        raise
    finally:
        _log.removeHandler(handler)
        with suppress(OSError):
            handler.close()
