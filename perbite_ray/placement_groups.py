"""Reserved shares of nodes, and the workers that run in them."""

from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from perbite_ray.placement import GroupPlan, Pool
from perbite_ray.worker import Worker

_GPU_SLIVER = 0.01
"""Enough for Ray to point a worker at its group's GPU. Memory is shared out by us."""
_RemoteWorker: Any = ray.remote(Worker)


@dataclass(eq=False)
class PlacementGroup:
    """While it is pending, the autoscaler sees it as demand."""

    plan: GroupPlan
    handle: Any
    """Ray's own."""
    node_id: str = ""
    """Empty until the group is granted."""
    node_name: str = ""
    slots: list[Slot] = field(default_factory=list)

    def options(self) -> dict[str, Any]:
        return {
            "num_cpus": 0,
            "num_gpus": _GPU_SLIVER if self.plan.on_gpu else 0,
            "scheduling_strategy": PlacementGroupSchedulingStrategy(self.handle, 0),
        }


@dataclass(eq=False)
class Slot:
    """A place for one worker, which is given one batch of calls at a time."""

    group: PlacementGroup
    pool: Pool
    actor: Any = None
    device: str | None = None
    """None until the worker is ready."""

    def start(self) -> None:
        self.actor = _RemoteWorker.options(
            enable_task_events=False, **self.group.options()
        ).remote()

    def kill(self) -> None:
        if self.actor:
            ray.kill(self.actor)
        self.actor = self.device = None
