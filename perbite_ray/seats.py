"""Reserved shares of nodes, and the workers that sit in them."""

import asyncio
import heapq
import itertools
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from perbite_core.models.specs import ModelSpec
from perbite_ray.placement import GEOMETRY, SeatPlan
from perbite_ray.worker import Worker

_GPU_SLIVER = 0.01
"""Enough for Ray to point a worker at its seat's GPU. Memory is shared out by us."""


@dataclass(eq=False)
class Seat:
    """A placement group. While it is pending, the autoscaler sees it as demand."""

    plan: SeatPlan
    group: PlacementGroup
    pools: list[str] = field(default_factory=list)
    """Empty until the seat is granted."""
    workers: dict[str, "Sitter"] = field(default_factory=dict)

    def options(self, *, gpu: bool) -> dict[str, Any]:
        return {
            "num_cpus": 0,
            "num_gpus": _GPU_SLIVER if gpu and self.plan.on_gpu else 0,
            "scheduling_strategy": PlacementGroupSchedulingStrategy(self.group, 0),
        }

    def start_worker(self, pool: str) -> "Sitter":
        threads = 1 if pool == GEOMETRY else self.plan.threads
        actor = ray.remote(Worker).options(**self.options(gpu=pool != GEOMETRY)).remote(threads)
        self.workers[pool] = Sitter(self, pool, actor)
        return self.workers[pool]


@dataclass(eq=False)
class Sitter:
    """The driver's handle on one worker, which is given one call at a time."""

    seat: Seat
    pool: str
    actor: Any
    node: str = ""
    """Empty until the worker has started."""
    device: str | None = None
    models: set[ModelSpec] = field(default_factory=set)


class Queue:
    """Hands a pool's idle workers to those that wait for one, lowest rank first."""

    def __init__(self) -> None:
        self.idle: list[Sitter] = []
        self._waiting: list[tuple[int, int, asyncio.Future[Sitter]]] = []
        self._arrivals = itertools.count()

    def __len__(self) -> int:
        return len(self._waiting)

    def request(self, rank: int) -> asyncio.Future[Sitter]:
        turn: asyncio.Future[Sitter] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        if self.idle:
            self.offer(self.idle.pop())
        return turn

    def offer(self, worker: Sitter) -> None:
        while self._waiting:
            _, _, turn = heapq.heappop(self._waiting)
            if not turn.cancelled():
                turn.set_result(worker)
                return
        self.idle.append(worker)
