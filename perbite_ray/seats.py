"""Reserved shares of nodes, the workers that sit in them, and the queue for each pool."""

import asyncio
import heapq
import itertools
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from perbite_ray.placement import Pool, SeatPlan
from perbite_ray.worker import Worker

_GPU_SLIVER = 0.01
"""Enough for Ray to point a worker at its seat's GPU. Memory is shared out by us."""
_RemoteWorker: Any = ray.remote(Worker)


@dataclass(eq=False)
class Seat:
    """A placement group. While it is pending, the autoscaler sees it as demand."""

    plan: SeatPlan
    group: PlacementGroup
    node_id: str = ""
    """Empty until the seat is granted."""
    node_name: str = ""
    slots: list["Slot"] = field(default_factory=list)

    def options(self) -> dict[str, Any]:
        return {
            "num_cpus": 0,
            "num_gpus": _GPU_SLIVER if self.plan.on_gpu else 0,
            "scheduling_strategy": PlacementGroupSchedulingStrategy(self.group, 0),
        }


@dataclass(eq=False)
class Slot:
    """A place for one worker, which is given one call at a time."""

    seat: Seat
    pool: Pool
    queue: "Queue"
    actor: Any = None
    device: str | None = None
    """None until the worker is ready."""

    def start(self) -> None:
        self.actor = _RemoteWorker.options(enable_task_events=False, **self.seat.options()).remote()

    def kill(self) -> None:
        if self.actor:
            ray.kill(self.actor)
        self.actor = self.device = None


class Queue:
    """Hands a pool's idle workers to those that wait for one, lowest rank first."""

    def __init__(self, pool: Pool, plan: SeatPlan) -> None:
        self.pool, self.plan = pool, plan
        self.slots: set[Slot] = set()
        """Every slot that can serve, whatever it is doing."""
        self.empty: list[Slot] = []
        self.starting: set[Slot] = set()
        self._idle: list[Slot] = []
        self._waiting: list[tuple[int, int, asyncio.Future[Slot]]] = []
        self._arrivals = itertools.count()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def take_idle(self) -> Slot | None:
        return self._idle.pop() if self._idle else None

    def join(self, rank: int) -> asyncio.Future[Slot]:
        turn: asyncio.Future[Slot] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        return turn

    def offer(self, slot: Slot) -> None:
        if slot not in self.slots:
            return
        while self._waiting:
            _, _, turn = heapq.heappop(self._waiting)
            if not turn.cancelled():
                turn.set_result(slot)
                return
        self._idle.append(slot)

    def forget(self, slot: Slot) -> None:
        self.slots.discard(slot)
        self.starting.discard(slot)
        self.empty = [other for other in self.empty if other is not slot]
        self._idle = [other for other in self._idle if other is not slot]
