"""Carrying out one state's stages within a run: cached, sent to workers, and journalled."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from perbite_core.blobs import Blob
from perbite_core.errors import Unmeasurable
from perbite_core.models.specs import ModelSpec
from perbite_core.results import StateResult
from perbite_core.runner import Inputs, Output
from perbite_core.store.cache import Finished, StateCache, key_of, now
from perbite_core.store.journal import Line

if TYPE_CHECKING:
    from perbite_core.launch import Launch

_FILES = ("mesh", "photo", "food_mask", "plate_mask", "overlay", "scale_picture", "reference_mesh")


class Executor(Protocol):
    """Somewhere that stages can run."""

    async def execute(
        self,
        stage: Callable[..., Output],
        args: tuple[Any, ...],
        rank: int,
        started: Callable[[], None],
    ) -> Finished[Output]:
        """Lower ranks go first. Raises `Fault` if the stage could not be brought to an end."""

    async def room(self) -> None:
        """Returns once the workers could use another item."""


class StoredRunner:
    def __init__(self, launch: "Launch", executor: Executor, planned: Line, rank: int) -> None:
        self._launch, self._executor, self._planned, self._rank = launch, executor, planned, rank
        self._cache = StateCache(launch.run, planned["item"], planned["state"])
        self._history: list[tuple[str, Finished[Any]]] = []
        self._running = self._reported = False

    async def __call__(
        self, stage: Callable[Inputs, Output], *args: Inputs.args, **kwargs: Inputs.kwargs
    ) -> Output:
        assert not kwargs, "Stages take their inputs by position."
        weights = self._launch.revisions[args[0].name] if isinstance(args[0], ModelSpec) else None
        key = key_of(self._launch.code, weights, args)
        finished = self._cache.get(stage, key)
        if finished is None:
            started = partial(self._started, stage.__name__)
            finished = await self._executor.execute(stage, args, self._rank, started)
            finished = self._cache.put(stage, key, finished)
        self._history.append((stage.__name__, finished))
        if finished.refusal:
            raise Unmeasurable(finished.refusal)
        return finished.output  # type: ignore[return-value]

    async def together(self, work: Iterable[Awaitable[Output]]) -> list[Output]:
        work = list(work)
        if len(work) == 1:
            return [await work[0]]
        # All are let finish, so that none writes to the journal after its state has failed.
        tasks = [asyncio.ensure_future(one) for one in work]
        await asyncio.gather(*tasks, return_exceptions=True)
        return [task.result() for task in tasks]

    def file(self, path: Path) -> Blob:
        return self._launch.file(path)

    def report(self, result: StateResult) -> None:
        self.write(result, settled=False)

    def withdraw(self) -> None:
        """The run is ending, so a state without a result goes back to the queue."""
        if self._running and not self._reported:
            self._launch.journal.append(self._planned)

    def write(self, result: StateResult, *, settled: bool) -> None:
        line = {field.name: getattr(result, field.name) for field in fields(result)}
        del line["traits"]
        for name in _FILES:
            if blob := line.pop(name):
                line[f"{name}_path"] = self._cache.keep(blob)
        done = [finished for _, finished in self._history]
        line |= {
            "status": result.status,
            "settled": settled,
            "evidence": json.dumps(result.evidence),
            "node": max(done, key=lambda one: one.seconds).node if done else None,
            "seconds": sum(one.seconds for one in done),
            "finished_at": max((one.at for one in done), default=now()),
            "stages": [
                {
                    "stage": name,
                    "node": one.node,
                    "device": one.device,
                    "attempts": one.attempts,
                    "seconds": one.seconds,
                }
                for name, one in self._history
            ],
        }
        self._launch.journal.append(self._planned | line, durable=True)
        if not self._reported:
            self._reported = True
            self._launch.on_state(result)

    def _started(self, stage: str) -> None:
        if not self._reported:
            self._running = True
            self._launch.journal.append(self._planned | {"status": "running", "stage": stage})
