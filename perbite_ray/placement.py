"""Which models share a worker, which go on a GPU, and what a group for workers must reserve."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from perbite_core.models.spec import ModelSpec
from perbite_ray.machines import Machine

_HOST_GB_PER_GPU_GB = 0.6
_GEOMETRY_GB = 0.4
_GPU_WORKER_THREADS = 2
_SMALL_POOL_GB = 3
_MOST_COPIES_ON_A_GPU = 4


@dataclass(frozen=True)
class Pool:
    """Workers that all hold the same models."""

    name: str
    models: tuple[ModelSpec, ...] = ()
    runs_geometry: bool = False
    """Whether it takes the stages that need no model."""

    @property
    def gpu_gb(self) -> float:
        return sum(spec.gpu_memory_gb for spec in self.models)

    @property
    def supports_batching(self) -> bool:
        return all(spec.supports_batching for spec in self.models)

    @property
    def gpu_only(self) -> bool:
        return any(spec.needs_gpu for spec in self.models)


GEOMETRY = Pool("geometry", runs_geometry=True)


@dataclass(frozen=True, eq=False)
class GroupPlan:
    """A share of one node, reserved as a whole, in which workers of these pools may run."""

    pools: tuple[Pool, ...]
    resources: Mapping[str, float]
    threads: int = 1
    packing: tuple[tuple[Pool, ...], ...] = ()
    """On GPUs: groups that each fit one of them, and that together hold every pool."""

    @property
    def on_gpu(self) -> bool:
        return "GPU" in self.resources

    def fits(self, node_resources: Mapping[str, float]) -> bool:
        return all(node_resources.get(name, 0) >= need for name, need in self.resources.items())

    def pools_for_gpu(self, gpu_gb: float, cpus: float, placed: Counter[Pool]) -> list[Pool]:
        """The pools for one more GPU, given its share of CPUs and those placed so far."""
        unserved = (group for group in self.packing if not all(placed[pool] for pool in group))
        chosen = list(max((g for g in unserved if _gb(g) <= gpu_gb), key=_gb, default=()))
        for pool in sorted(self.pools, key=lambda pool: (placed[pool], -pool.gpu_gb)):
            if pool not in chosen and _gb([*chosen, pool]) <= gpu_gb:
                chosen.append(pool)
        # Small models alone leave a GPU idle while their workers crop and resize.
        copies = min(_MOST_COPIES_ON_A_GPU, cpus // _GPU_WORKER_THREADS)
        if chosen and _gb(chosen) <= _SMALL_POOL_GB:
            chosen *= int(max(1, min(copies, gpu_gb / _gb(chosen))))
        return chosen


@dataclass(frozen=True)
class Placement:
    plans: tuple[GroupPlan, ...]
    """Each pool is in exactly one."""
    unschedulable: tuple[Pool, ...]
    """Pools that need a GPU and for which there is none with room."""
    launches: bool
    """Whether an autoscaler may add nodes."""


def place(models: Sequence[ModelSpec], machines: Sequence[Machine]) -> Placement:
    """Models go on GPUs as far as they fit. The rest share groups with geometry on CPUs."""
    pools = sorted(_pools(models), key=lambda pool: (not pool.gpu_only, -pool.gpu_gb))
    sizes = [gb for m in machines for gb in m.gpus_gb * min(m.launchable or 1, len(pools))]
    gpus: list[tuple[float, list[Pool]]] = [(gb, []) for gb in sorted(sizes, reverse=True)]
    left_over: list[Pool] = []
    for pool in pools:
        room = (group for gb, group in gpus if _gb([*group, pool]) <= gb)
        next(room, left_over).append(pool)

    plans = [_cpu_plan([pool for pool in left_over if not pool.gpu_only], machines)]
    if packing := tuple(tuple(group) for _, group in gpus if group):
        plans.append(GroupPlan(sum(packing, ()), {"GPU": 1}, _GPU_WORKER_THREADS, packing))
    unschedulable = tuple(pool for pool in left_over if pool.gpu_only)
    return Placement(tuple(plans), unschedulable, any(machine.launchable for machine in machines))


def _pools(models: Sequence[ModelSpec]) -> list[Pool]:
    """Each model has its own pool, unless it shares a backbone with another."""
    names = {spec.name: spec.name for spec in models}
    members: dict[str, list[ModelSpec]] = {}
    for spec in models:
        name = names.get(spec.shares_worker_with or "", spec.name)
        members.setdefault(name, []).append(spec)
    return [Pool(name, tuple(specs)) for name, specs in members.items()]


def _cpu_plan(pools: Sequence[Pool], machines: Sequence[Machine]) -> GroupPlan:
    """A state is in one stage at a time, so a group's workers take turns with the same cores."""
    # Models that load in a second need no shelter from a crash, and a second process costs memory.
    is_light = len(pools) == 1 and not any(spec.needs_torch for spec in pools[0].models)
    served = (replace(pools[0], runs_geometry=True),) if is_light else (*pools, GEOMETRY)
    hosts = [machine for machine in machines if machine.cpus >= 1 and machine.memory_gb]
    if not (pools and hosts):
        return GroupPlan(served, {"CPU": 1})
    largest = max(hosts, key=lambda machine: machine.memory_gb)
    needed_gb = min(_HOST_GB_PER_GPU_GB * _gb(pools) + _GEOMETRY_GB, largest.memory_gb)
    # Where memory cannot hold a copy for every core, each copy gets several.
    threads = int(max(1, largest.cpus // (largest.memory_gb // needed_gb)))
    resources = {"CPU": threads, "memory": int(needed_gb * 2**30)}
    return GroupPlan(served, resources, threads)


def _gb(pools: Sequence[Pool]) -> float:
    return sum(pool.gpu_gb for pool in pools)
