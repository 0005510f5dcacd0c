"""Which models share a worker, and what a seat for a set of workers must reserve."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from perbite_core.models.specs import ModelSpec

GEOMETRY = "geometry"
_HOST_GB_PER_GPU_GB = 0.6
_GPU_SEAT_THREADS = 2


@dataclass(frozen=True)
class SeatPlan:
    """A share of one node, reserved as a whole, in which each pool may keep one worker."""

    pools: tuple[str, ...]
    resources: Mapping[str, float]
    threads: int = 1

    @property
    def on_gpu(self) -> bool:
        return "GPU" in self.resources


def pool_names(models: Sequence[ModelSpec]) -> dict[ModelSpec, str]:
    """Each model has its own pool, but the prior rides with SAM 2.1, whose DINOv2 it shares."""
    with_sam2 = any(spec.name == "sam2" for spec in models)
    return {spec: "sam2" if with_sam2 and spec.name == "prior" else spec.name for spec in models}


def pool_memory_gb(models: Sequence[ModelSpec]) -> dict[str, float]:
    memory_gb: dict[str, float] = {}
    for spec, pool in pool_names(models).items():
        memory_gb[pool] = memory_gb.get(pool, 0) + spec.gpu_memory_gb
    return memory_gb


def seat_plans(models: Sequence[ModelSpec], nodes: Sequence[Mapping[str, float]]) -> list[SeatPlan]:
    """`nodes` are the resources of those that run, and of those that can be launched."""
    geometry = SeatPlan((GEOMETRY,), {"CPU": 1})
    memory_gb = pool_memory_gb(models)
    if not models:
        return [geometry]
    if any(node.get("GPU", 0) >= 1 for node in nodes):
        return [SeatPlan((*memory_gb, GEOMETRY), {"GPU": 1}, _GPU_SEAT_THREADS), geometry]

    # Large models get several cores each, as memory would not hold a copy for every core.
    largest = max(nodes, key=lambda node: node.get("memory", 0))
    needed = min(_HOST_GB_PER_GPU_GB * sum(memory_gb.values()) * 2**30, largest.get("memory", 0))
    copies = max(1, largest.get("memory", 0) // max(needed, 1))
    threads = 1 if len(memory_gb) == 1 else math.ceil(largest.get("CPU", 1) / copies)
    return [SeatPlan((*memory_gb, GEOMETRY), {"CPU": threads, "memory": int(needed)}, threads)]


def pools_for_gpu(gpu_gb: float, memory_gb: Mapping[str, float], seated: Counter[str]) -> list[str]:
    """The pools to put on one more GPU: the least served first, then as many as fit."""
    chosen = []
    for pool in sorted(memory_gb, key=lambda pool: (seated[pool], -memory_gb[pool])):
        if memory_gb[pool] <= gpu_gb:
            chosen.append(pool)
            gpu_gb -= memory_gb[pool]
    return chosen
