"""Carrying out one state's stages within a run: cached, sent to workers, and journalled."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

from perbite_core.errors import Unmeasurable
from perbite_core.execution.cache import Finished, StateCache
from perbite_core.execution.keys import Revisions, stage_key
from perbite_core.records.blobs import Blob
from perbite_core.records.results import StateResult
from perbite_core.store.folder import RunFolder
from perbite_core.store.journal import Journal
from perbite_core.store.schema import Line, StageRun, Worked, line_of, now


class Executor(Protocol):
    """Somewhere that stages can run."""

    async def execute[Output](
        self,
        stage: Callable[..., Output],
        args: tuple[Any, ...],
        rank: int,
        started: Callable[[], None],
    ) -> Finished[Output]:
        """Lower ranks go first. Raises `Fault` if the stage could not be brought to an end."""

    async def room(self) -> None:
        """Returns once the workers could use another item."""


@dataclass(frozen=True)
class RunContext:
    """What all the runners of a launch share."""

    run: RunFolder
    journal: Journal
    executor: Executor
    revisions: Revisions
    file: Callable[[Path], Blob]
    on_state: Callable[[StateResult], None]
    shared: dict[str, asyncio.Future[Any]] = field(default_factory=dict)
    """The stages of the whole study, by key, from the moment that an item asks for them."""

    @cached_property
    def study_cache(self) -> StateCache:
        return StateCache(self.run, "", "study")  # No item has that name.


class StoredRunner:
    def __init__(self, context: RunContext, planned: Line, rank: int) -> None:
        self._context, self._planned, self._rank = context, planned, rank
        self._cache = StateCache(context.run, planned["item"], planned["state"])
        self._history: list[tuple[str, str, Finished[Any]]] = []
        self._running = self._reported = False

    async def __call__[**Inputs, Output](
        self, stage: Callable[Inputs, Output], *args: Inputs.args, **kwargs: Inputs.kwargs
    ) -> Output:
        assert not kwargs, "Stages take their inputs by position."
        key = stage_key(stage, args, self._context.revisions)
        finished = await self._finished(self._cache, stage, args, key)
        self._history.append((stage.__name__, key, finished))
        return _output(finished)

    async def shared[Output](self, stage: Callable[..., Output], *args: object) -> Output:
        context, key = self._context, stage_key(stage, args, self._context.revisions)
        if key not in context.shared:
            work = self._finished(context.study_cache, stage, args, key)
            context.shared[key] = asyncio.ensure_future(work)
        finished: Finished[Output] = await context.shared[key]
        return _output(finished)

    async def on_demand(self, name: str, stage: Callable[..., Blob], *args: object) -> Blob:
        return await self(stage, *args)

    async def together[Output](self, work: Iterable[Awaitable[Output]]) -> list[Output]:
        work = list(work)
        if len(work) == 1:
            return [await work[0]]
        # All are let finish, so that none writes to the journal after its state has failed.
        tasks = [asyncio.ensure_future(one) for one in work]
        await asyncio.gather(*tasks, return_exceptions=True)
        return [task.result() for task in tasks]

    def file(self, path: Path) -> Blob:
        return self._context.file(path)

    def report(self, result: StateResult) -> None:
        self.write(result, self.line(result, settled=False))

    def withdraw(self) -> None:
        """The run is ending, so a state without a result goes back to the queue."""
        if self._running and not self._reported:
            self._context.journal.append(self._planned)

    def line(self, result: StateResult, *, settled: bool) -> Line:
        stages = tuple(
            StageRun(n, f.node, f.device, f.attempts, f.seconds) for n, _, f in self._history
        )
        worked = Worked(
            result.status,
            settled,
            max(stages, key=lambda one: one.seconds).node if stages else None,
            sum(one.seconds for one in stages),
            max((finished.at for *_, finished in self._history), default=now()),
            stages,
            tuple(key for _, key, _ in self._history),
        )
        return self._planned | line_of(result, self._cache.keep) | line_of(worked)

    def write(self, result: StateResult, line: Line) -> None:
        self._context.journal.append(line, durable=True)
        if not self._reported:
            self._reported = True
            self._context.on_state(result)

    async def _finished[Output](
        self, cache: StateCache, stage: Callable[..., Output], args: tuple[Any, ...], key: str
    ) -> Finished[Output]:
        if finished := cache.get(stage, key):
            return finished
        started = partial(self._started, stage.__name__)
        finished = await self._context.executor.execute(stage, args, self._rank, started)
        return cache.put(stage, key, finished)

    def _started(self, stage: str) -> None:
        if not self._reported:
            self._running = True
            self._context.journal.append(self._planned | {"status": "running", "stage": stage})


def _output[Output](finished: Finished[Output]) -> Output:
    if finished.refusal:
        raise Unmeasurable(finished.refusal)
    return finished.output  # type: ignore[return-value]
