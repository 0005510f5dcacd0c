"""How the pipeline has its stages carried out, without knowing where."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Protocol

from perbite_core.errors import Unmeasurable
from perbite_core.records.blobs import Blob
from perbite_core.records.results import StateResult


class Runner(Protocol):
    """Serves one state. A stage that needs a model takes its spec as the first argument."""

    async def __call__[**Inputs, Output](
        self, stage: Callable[Inputs, Output], *args: Inputs.args, **kwargs: Inputs.kwargs
    ) -> Output: ...

    async def on_demand(self, name: str, stage: Callable[..., Blob], *args: object) -> Blob:
        """For a file that nothing computes from. It may be made only when it is read."""

    async def shared[Output](self, stage: Callable[..., Output], *args: object) -> Output:
        """For a stage that is of the whole study, and so is carried out once for all its items."""

    async def together[Output](self, work: Iterable[Awaitable[Output]]) -> list[Output]: ...

    def file(self, path: Path) -> Blob: ...

    def report(self, result: StateResult) -> None:
        """The state's own result is ready, though its item may not be."""


async def survivors[Output](run: Runner, work: Iterable[Awaitable[Output]]) -> list[Output]:
    """The outputs of the work that is not refused. If all is, the first refusal."""

    async def outcome(one: Awaitable[Output]) -> Output | Unmeasurable:
        try:
            return await one
        except Unmeasurable as refusal:
            return refusal

    outcomes = await run.together(map(outcome, work))
    outputs = [one for one in outcomes if not isinstance(one, Unmeasurable)]
    if not outputs:
        raise next(one for one in outcomes if isinstance(one, Unmeasurable))
    return outputs
