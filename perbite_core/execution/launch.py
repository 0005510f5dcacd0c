"""One launch of a run: what is left of a study goes through the pipeline and into the store."""

import asyncio
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from perbite_core.errors import PerBiteError, Unmeasurable
from perbite_core.execution import provenance
from perbite_core.execution.keys import method_key, networks_key
from perbite_core.execution.planning import Plan, study_record
from perbite_core.execution.stored_runner import Executor, RunContext, StoredRunner
from perbite_core.records.results import DishResult, StateResult
from perbite_core.records.study import Item, Study
from perbite_core.settings import Settings
from perbite_core.store import publish
from perbite_core.store.folder import Damaged, RunFolder
from perbite_core.store.journal import Journal, mend
from perbite_core.store.reviews import ReviewLog
from perbite_core.store.schema import Line, now

if TYPE_CHECKING:
    from perbite_core.intake.calibration.applying import Calibrator

_log = logging.getLogger("perbite")


class Launch:
    """Made while the run folder is held. `close` publishes whatever has been done."""

    def __init__(
        self,
        run: RunFolder,
        study: Study,
        settings: Settings,
        revisions: dict[str, dict[str, str]],
        source: Path,
        tell: Callable[[str], None],
        calibrator: Calibrator | None = None,
    ) -> None:
        self.run, self.settings, self.revisions = run, settings, revisions
        self.code = provenance.code_sha256()
        self.tell, self._calibrator, self._reviews = tell, calibrator, ReviewLog(run)
        self.on_state: Callable[[StateResult], None] = lambda result: None

        trusted_until_s = self._repair()
        self._plan = Plan(
            run,
            study,
            method_key(settings, revisions),
            bites=settings.bites,
            also_read=calibrator.reads if calibrator else None,
            tell=tell,
        )
        self._record: dict[str, Any] = {
            "phase": "running",
            "started_at": now().isoformat(),
            "input": str(source.absolute()),
            "settings": settings.model_dump(mode="json"),
            "code_sha256": self.code,
            "versions": provenance.versions(),
            "model_revisions": {k: v for sources in revisions.values() for k, v in sources.items()},
            "networks": networks_key(settings, revisions),
            "calibration": calibrator and calibrator.record,
            **study_record(study),
            "workers": [],
        }
        items = self._plan.numbered_items
        planned = (line for one in items for line in self._plan.lines(*one))
        self.journal = Journal(run, planned, self._keep_earlier)
        self.note(launch=self.journal.launch)
        settled = self.journal.settled_items(trusted_until_s)
        self.remaining = [(item, first_id) for item, first_id in items if item.name not in settled]
        self.state_count = sum(len(item.states) for item, _ in items)
        self.remaining_states = sum(len(item.states) for item, _ in self.remaining)
        with run.publishing():
            self._tell_if_kept(publish.publish_views(run))

    def note(self, **facts: Any) -> None:
        self._record |= facts
        self.run.write_record(self._record)

    async def carry_out(self, executor: Executor) -> None:
        context = RunContext(
            self.run, self.journal, executor, self.revisions, self._plan.file, self.on_state
        )
        try:
            async with asyncio.TaskGroup() as items:
                for item, first_id in self.remaining:
                    await executor.room()
                    items.create_task(self._measure(item, first_id, context))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def close(self) -> None:
        with self.journal.closing(), self.run.publishing():
            phase = "stopped" if self.remaining_states else "finished"
            self.note(phase=phase, ended_at=now().isoformat(), workers=[])
            self._tell_if_kept(publish.publish_tables(self.run))

    async def _measure(self, item: Item, first_id: int, context: RunContext) -> None:
        # Imported late, so that a run with nothing left to do loads no geometry.
        from perbite_core.pipeline import measure_item

        runners = [
            StoredRunner(context, line, first_id) for line in self._plan.lines(item, first_id)
        ]
        try:
            if item.video:
                from perbite_core.segmentation.video.states import with_states

                item = await with_states(runners[0], item, item.video, self.settings)
                found = self._plan.lines(item, first_id)[len(runners) :]
                runners += self._runners_for(found, context, first_id)
            results = await measure_item(item, self.settings, runners, self._calibrator)
        except asyncio.CancelledError:
            for runner in runners:
                runner.withdraw()
            raise
        except OSError, duckdb.Error:  # The store cannot be written to.
            raise
        except Unmeasurable as refusal:  # Of a whole video.
            results = [_failed(state.name, str(refusal)) for state in item.states]
        except Exception as error:  # A defect that one item brings out must not stop the others.
            _log.exception("%s could not be measured", item.name)
            reason = f"PerBite itself failed ({error!r}). Report this with the run's log."
            reason = str(error) if isinstance(error, PerBiteError) else reason
            results = [_failed(state.name, reason, retryable=True) for state in item.states]
        settled = not any(result.retryable for result in results)
        finals = zip(runners, results, strict=True)
        lines = [runner.line(result, settled=settled) for runner, result in finals]
        if self._reviews.entries(item.name):
            from perbite_core.review.deciding import record

            # First, so that no kill can leave the results without their corrections.
            with self.run.publishing():
                record(self.run, self._reviews, lines, None)
        for runner, result, line in zip(runners, results, lines, strict=True):
            runner.write(result, line)
        self.remaining_states -= len(results)

    def _runners_for(self, found: list[Line], context: RunContext, rank: int) -> list[StoredRunner]:
        """Takes on the states that a video turned out to have beyond those that were planned."""
        for line in found:
            self.journal.append(line)
        self.state_count += len(found)
        self.remaining_states += len(found)
        return [StoredRunner(context, line, rank) for line in found]

    def _repair(self) -> float:
        """Returns the time up to which the last launch vouches for its files."""
        for path in mend(self.run):
            self.tell(f"{path} was damaged. What it held is being restored.")
        try:
            record = self.run.record()
        except Damaged as damage:
            self.tell(f"{damage.path} was damaged, and is being written again.")
            self.run.write_record(record := {"format_version": 1})  # The oldest reads any.
        moment = record.get("ended_at") or record.get("started_at")
        # File times come from a coarser clock.
        return datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp() - 1 if moment else 0

    def _keep_earlier(self) -> None:
        with self.run.publishing():
            kept = publish.keep_earlier(self.run)
        self.tell(f"This run changes or drops earlier results. They are kept as {kept}.")

    def _tell_if_kept(self, kept: Path | None) -> None:
        if kept:
            self.tell(f"results.duckdb had been changed or damaged, and is kept as {kept}.")


def _failed(state: str, reason: str, *, retryable: bool = False) -> StateResult:
    return StateResult(state, reason, retryable, (DishResult(error=reason),))
