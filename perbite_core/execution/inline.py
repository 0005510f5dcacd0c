"""Running the pipeline in this process."""

from collections.abc import Awaitable, Callable, Coroutine, Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from perbite_core.execution.keys import key_of
from perbite_core.records.blobs import Blob, DeferredBlob
from perbite_core.records.results import StateResult

_shared: dict[str, Any] = {}
"""Kept between calls, as the models are."""


class InlineRunner:
    """Runs each stage in this process, one after another."""

    async def __call__[**Inputs, Output](
        self, stage: Callable[Inputs, Output], *args: Inputs.args, **kwargs: Inputs.kwargs
    ) -> Output:
        return stage(*args, **kwargs)

    async def on_demand(self, name: str, stage: Callable[..., Blob], *args: object) -> Blob:
        return DeferredBlob(name, partial(stage, *args))

    async def shared[Output](self, stage: Callable[..., Output], *args: object) -> Output:
        if (key := key_of(stage.__name__, args)) not in _shared:
            _shared[key] = stage(*args)
        output: Output = _shared[key]
        return output

    async def together[Output](self, work: Iterable[Awaitable[Output]]) -> list[Output]:
        return [await one for one in work]

    def file(self, path: Path) -> Blob:
        status = path.stat()
        return _file(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def report(self, result: StateResult) -> None:
        pass

    @staticmethod
    def finish[Output](work: Coroutine[Any, Any, Output]) -> Output:
        """Nothing here ever waits, so no event loop is needed, and a notebook's is no obstacle."""
        try:
            work.send(None)
        except StopIteration as finished:
            output: Output = finished.value
            return output
        raise RuntimeError("An inline stage tried to wait.")


@lru_cache(maxsize=10_000)
def _file(path: Path, *version: int) -> Blob:
    """A menu's photos are not hashed again for each meal."""
    return Blob.of_file(path)
