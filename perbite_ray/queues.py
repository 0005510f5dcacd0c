"""The calls that wait for a pool's workers, and the order and batches in which they go."""

import asyncio
import heapq
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from perbite_core.models.spec import GPU_BATCH_SIZE
from perbite_ray.placement import GroupPlan, Pool
from perbite_ray.placement_groups import Slot
from perbite_ray.worker import Reply

_BATCH_S = 0.1
"""A trip through Ray costs the driver about a millisecond, so quick stages share one."""
_MOST_IN_A_BATCH = 8
_UNNOTICED_S = 0.02


@dataclass(eq=False)
class Call:
    """One attempt at a stage."""

    stage: Callable[..., Any]
    args: tuple[Any, ...]
    rank: int
    started: Callable[[], None]
    is_retry: bool
    reply: asyncio.Future[Reply]
    node: str = ""
    device: str | None = None


class Queue:
    def __init__(self, pool: Pool, plan: GroupPlan) -> None:
        self.pool, self.plan = pool, plan
        self.batch_size = GPU_BATCH_SIZE if plan.on_gpu and pool.supports_batching else 1
        """How many calls a worker carries out side by side, so that they share a GPU's passes."""
        self.slots: set[Slot] = set()
        """Every slot that can serve, whatever it is doing."""
        self.empty: list[Slot] = []
        self.starting: set[Slot] = set()
        self.idle: list[Slot] = []
        self._waiting: list[tuple[int, int, Call]] = []
        self._arrivals = itertools.count()
        self._usual_s: dict[Callable[..., Any], float] = {}

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def prefetch_limit(self) -> int:
        """Calls enough for each worker to have one batch in hand, and one waiting."""
        mean_s = sum(self._usual_s.values()) / len(self._usual_s) if self._usual_s else math.inf
        batch = _BATCH_S / max(mean_s, _BATCH_S / _MOST_IN_A_BATCH)
        return 2 * max(self.batch_size, int(batch)) * len(self.slots)

    def put(self, call: Call) -> None:
        heapq.heappush(self._waiting, (call.rank, next(self._arrivals), call))

    def next_batch(self) -> list[Call]:
        """Lowest rank first. A retry goes alone, so that a second crash names the culprit."""
        batch: list[Call] = []
        total_s = 0.0
        # While other workers have nothing to do, they are quicker than a shared pass.
        together = min(self.batch_size, math.ceil(self.waiting / (len(self.idle) + 1)))
        while self._waiting and len(batch) < _MOST_IN_A_BATCH:
            call = self._waiting[0][2]
            total_s += self._usual_s.get(call.stage, math.inf)
            is_full = len(batch) >= together and total_s > _BATCH_S
            if batch and (is_full or call.is_retry or batch[0].is_retry):
                break
            batch.append(heapq.heappop(self._waiting)[2])
        return batch

    def is_too_quick_to_watch(self, call: Call) -> bool:
        return self._usual_s.get(call.stage, math.inf) < _UNNOTICED_S

    def timed(self, stage: Callable[..., Any], seconds: float) -> None:
        self._usual_s[stage] = 0.8 * self._usual_s.get(stage, seconds) + 0.2 * seconds

    def forget(self, slot: Slot) -> None:
        self.slots.discard(slot)
        self.starting.discard(slot)
        self.empty = [other for other in self.empty if other is not slot]
        self.idle = [other for other in self.idle if other is not slot]
