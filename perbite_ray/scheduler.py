"""Sends each stage to a worker of its pool, bounds the work in flight, and retries faults."""

import asyncio
import logging
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray.exceptions import RayError

from perbite_core.errors import Fault
from perbite_core.execution.cache import Finished
from perbite_core.execution.launch import Launch
from perbite_core.models.spec import ModelSpec
from perbite_core.records.blobs import Blob
from perbite_core.store.schema import now
from perbite_ray.placement import Placement
from perbite_ray.placement_groups import Slot
from perbite_ray.pools import Pools
from perbite_ray.queues import Call, Queue
from perbite_ray.worker import Reply

ATTEMPTS = 3
_SLOW_TO_READ_BYTES = 500_000
_log = logging.getLogger("perbite")


class Scheduler:
    def __init__(self, launch: Launch, placement: Placement, *, remote: bool) -> None:
        self._launch, self._timeout_s = launch, launch.settings.stage_timeout_s
        self._can_dispatch, self._may_have_room = asyncio.Event(), asyncio.Event()
        self._pools = Pools(launch, placement, self._can_dispatch.set, remote=remote)
        queues = self._pools.queues
        self._queue_of = {spec.name: queue for queue in queues for spec in queue.pool.models}
        (self._geometry,) = (queue for queue in queues if queue.pool.runs_geometry)
        self._calls = 0

    async def run(self) -> None:
        async with self._pools.kept():
            self._pools.spawn(self._dispatch())
            await self._launch.carry_out(self)

    async def room(self) -> None:
        """Admitting no more than keeps the workers fed lets an item's states end together."""
        for _ in range(3):  # Lets the last item ask for its first stages.
            await asyncio.sleep(0)
        while self._calls >= 4 + sum(queue.prefetch_limit for queue in self._pools.queues):
            self._may_have_room.clear()
            await self._may_have_room.wait()

    async def execute[Output](
        self,
        stage: Callable[..., Output],
        args: tuple[Any, ...],
        rank: int,
        started: Callable[[], None],
    ) -> Finished[Output]:
        queue = self._queue_of[args[0].name] if isinstance(args[0], ModelSpec) else self._geometry
        self._calls += 1
        try:
            for attempt in range(1, ATTEMPTS + 1):
                call = Call(stage, args, rank, started, attempt > 1, asyncio.Future())
                queue.put(call)
                self._can_dispatch.set()
                output, refusal, error, trace, restart_worker, seconds = await call.reply
                if error is None:
                    queue.timed(stage, seconds)
                    return Finished(
                        output, refusal, call.node, call.device, attempt, seconds, now()
                    )
                what = f"The {stage.__name__} stage"
                _log.error("%s, attempt %d on %s: %s\n%s", what, attempt, call.node, error, trace)
                if not restart_worker:
                    raise Fault(
                        f"{what} failed: {error}. The same command tries again, "
                        "and the run's log has the details."
                    )
        finally:
            self._calls -= 1
            self._may_have_room.set()
        raise Fault(
            f"{what} was tried {ATTEMPTS} times: {error}. "
            "Run the same command again; if that fails too, replace this state's input."
        )

    async def _dispatch(self) -> None:
        while await self._can_dispatch.wait():
            self._can_dispatch.clear()
            for queue in self._pools.queues:
                while queue.idle and queue.waiting:
                    self._pools.spawn(self._serve(queue, queue.idle.pop(), queue.next_batch()))
                self._pools.grow(queue)
            self._may_have_room.set()

    async def _serve(self, queue: Queue, slot: Slot, batch: list[Call]) -> None:
        # A lost node is noticed late, and its other workers must not use up a call's attempts.
        if batch[0].is_retry and not await self._answers(slot):
            queue.put(batch[0])
            self._pools.replace(queue, slot)
            return
        for call in batch:
            call.node, call.device = slot.group.node_name, slot.device
            if not (call.reply.cancelled() or queue.is_too_quick_to_watch(call)):
                call.started()
        replies = await self._replies(slot, batch)
        if any(reply.restart_worker for reply in replies):
            self._pools.replace(queue, slot)
        else:
            self._pools.offer(queue, slot)
        for call, reply in zip(batch, replies, strict=True):
            if not call.reply.cancelled():
                call.reply.set_result(reply)

    async def _answers(self, slot: Slot) -> bool:
        try:
            async with asyncio.timeout(self._timeout_s):
                await slot.actor.ping.remote()
        except RayError, TimeoutError:
            return False
        return True

    async def _replies(self, slot: Slot, batch: list[Call]) -> list[Reply]:
        try:
            slow = any(_is_large_file(call.args[0]) for call in batch)
            request = await asyncio.to_thread(_packed, batch) if slow else _packed(batch)
        except OSError as error:
            unread = Reply(
                error=f"its input could not be read ({error})", restart_worker=len(batch) > 1
            )
            return [unread] * len(batch)
        try:
            async with asyncio.timeout(self._timeout_s):
                replies: list[Reply] = pickle.loads(await slot.actor.call.remote(request))
                return replies
        except TimeoutError:
            cause, trace = f"it took longer than stage_timeout_s = {self._timeout_s:g}", ""
        except RayError as error:
            cause, trace = "its worker crashed or was lost", str(error)
        return [Reply(error=cause, trace=trace, restart_worker=True)] * len(batch)


def _packed(batch: list[Call]) -> bytes:
    """Each call on its own, so that one that cannot be unpacked fails alone."""
    return pickle.dumps([pickle.dumps((call.stage, call.args)) for call in batch])


def _is_large_file(value: object) -> bool:
    """A user's photo may be on a slow disk, for which the other workers should not wait."""
    return (
        isinstance(value, Blob)
        and isinstance(value.content, Path)
        and value.content.stat().st_size > _SLOW_TO_READ_BYTES
    )
