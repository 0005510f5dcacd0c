"""Sends each stage to a worker of its pool, bounds the work in flight, and retries faults."""

import asyncio
import logging
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray import cloudpickle
from ray.exceptions import RayError

from perbite_core.blobs import Blob
from perbite_core.errors import Fault
from perbite_core.launch import Launch
from perbite_core.models.specs import ModelSpec
from perbite_core.runner import Output
from perbite_core.store.cache import Finished, now
from perbite_ray.placement import Placement
from perbite_ray.pools import Pools
from perbite_ray.seats import Queue, Slot
from perbite_ray.worker import Reply

ATTEMPTS = 3
_SLOW_TO_READ_BYTES = 500_000
_log = logging.getLogger("perbite")


class Scheduler:
    def __init__(self, launch: Launch, placement: Placement, *, remote: bool) -> None:
        self._launch, self._pools = launch, Pools(launch, placement, remote=remote)
        queues = self._pools.queues
        self._queue_of = {spec.name: queue for queue in queues for spec in queue.pool.models}
        (self._geometry,) = (queue for queue in queues if not queue.pool.models)
        self._calls = 0
        self._changed = asyncio.Event()
        self._pools.on_growth = self._changed.set

    async def run(self) -> None:
        async with self._pools.kept():
            await self._launch.carry_out(self)

    async def room(self) -> None:
        """Two calls for each worker keep it fed, and keep few items open at once."""
        for _ in range(3):  # Lets the last item ask for its first stages.
            await asyncio.sleep(0)
        while self._calls >= 4 + 2 * sum(len(queue.slots) for queue in self._pools.queues):
            self._changed.clear()
            await self._changed.wait()

    async def execute(
        self,
        stage: Callable[..., Output],
        args: tuple[Any, ...],
        rank: int,
        started: Callable[[], None],
    ) -> Finished[Output]:
        queue = self._queue_of[args[0].name] if isinstance(args[0], ModelSpec) else self._geometry
        name = stage.__name__
        self._calls += 1
        try:
            for attempt in range(1, ATTEMPTS + 1):
                slot = await (self._pools.take if attempt == 1 else self._take_live)(queue, rank)
                node, device = slot.seat.node_name, slot.device
                started()
                reply = await self._call(slot, stage, args)
                if reply.spoiled:
                    self._pools.replace(slot)
                else:
                    queue.offer(slot)
                if reply.error is None:
                    output, refusal = reply.output, reply.refusal
                    return Finished(output, refusal, node, device, attempt, reply.seconds, now())
                _log.error(
                    "%s, attempt %d on %s: %s\n%s", name, attempt, node, reply.error, reply.trace
                )
                if not reply.spoiled:
                    raise Fault(
                        f"The {name} stage failed: {reply.error}. The same command tries again, "
                        "and the run's log has the details."
                    )
        finally:
            self._calls -= 1
            self._changed.set()
        raise Fault(
            f"The {name} stage was tried {ATTEMPTS} times: {reply.error}. "
            "Run the same command again; if that fails too, replace this state's input."
        )

    async def _take_live(self, queue: Queue, rank: int) -> Slot:
        """A lost node is noticed late, and its other workers must not use up the attempts."""
        while True:
            slot = await self._pools.take(queue, rank)
            try:
                async with asyncio.timeout(self._launch.settings.stage_timeout_s):
                    await slot.actor.ping.remote()
            except (RayError, TimeoutError):
                self._pools.replace(slot)
            else:
                return slot

    async def _call(self, slot: Slot, stage: Callable[..., Any], args: tuple[Any, ...]) -> Reply:
        timeout_s = self._launch.settings.stage_timeout_s
        try:
            if _is_large_file(args[0]):
                request = await asyncio.to_thread(cloudpickle.dumps, (stage, args))
            else:
                request = cloudpickle.dumps((stage, args))
        except OSError as error:
            return Reply(error=f"its input could not be read ({error})")
        try:
            async with asyncio.timeout(timeout_s):
                reply: Reply = pickle.loads(await slot.actor.call.remote(request))
        except TimeoutError:
            return Reply(error=f"it took longer than stage_timeout_s = {timeout_s:g}", spoiled=True)
        except RayError as error:
            return Reply(error="its worker crashed or was lost", trace=str(error), spoiled=True)
        return reply


def _is_large_file(value: object) -> bool:
    """A user's photo may be on a slow disk, for which the other workers should not wait."""
    return (
        isinstance(value, Blob)
        and isinstance(value.content, Path)
        and value.content.stat().st_size > _SLOW_TO_READ_BYTES
    )
