"""Keeps each pool in workers: claims groups while work waits, and replaces what is lost."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from itertools import product
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from perbite_core.errors import PerBiteError
from perbite_core.execution.launch import Launch
from perbite_core.models.devices import probe_apart, unused_gpu
from perbite_ray.cluster import GPU_MEMORY_RESOURCE, Node, hub_token, live_nodes, node_name
from perbite_ray.machines import UNKNOWN_GB
from perbite_ray.placement import GroupPlan, Placement
from perbite_ray.placement_groups import PlacementGroup, Slot
from perbite_ray.queues import Queue
from perbite_ray.worker import Reply, WorkerConfig

_STARTS_ON_A_NODE = 3
_START_WITHIN_S = 3600
"""Long enough to download a model."""
_LOOK_EVERY_S = 1
_TELL_AFTER_S = 20
_LOSS_NOTICED_S = 90
"""Until Ray has noticed that a node is lost, its workers only seem to crash."""
_log = logging.getLogger("perbite")


class _Failure(NamedTuple):
    """Why a node was left out of a pool."""

    node_id: str
    message: str
    sure_after_s: float


class Pools:
    def __init__(
        self, launch: Launch, placement: Placement, changed: Callable[[], None], *, remote: bool
    ) -> None:
        """`changed` is called whenever a pool may be able to take work, or need to `grow`."""
        self._launch, self._launches, self._remote = launch, placement.launches, remote
        self.queues = [Queue(pool, plan) for plan in placement.plans for pool in plan.pools]
        self._changed = changed
        self._groups: dict[GroupPlan, list[PlacementGroup]] = {plan: [] for plan in placement.plans}
        self._granted: Counter[GroupPlan] = Counter()
        self._failed_starts: Counter[tuple[Queue, str]] = Counter()
        self._last_failure: dict[Queue, _Failure] = {}
        self._unserved_since: dict[Queue, float] = {}
        self._told: set[Queue] = set()
        self._chores = asyncio.TaskGroup()
        self._running: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """An error in keeping the pools ends the block. A cluster gets every group back."""
        try:
            async with self._chores:
                self.spawn(self._watch())
                yield
                for chore in self._running:
                    chore.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            # A private Ray ends with the run, and would never answer if it has died.
            for groups in self._groups.values() if self._remote else ():
                for group in groups:
                    ray.util.remove_placement_group(group.handle)

    def offer(self, queue: Queue, slot: Slot) -> None:
        if slot in queue.slots:
            queue.idle.append(slot)
        self._changed()

    def replace(self, queue: Queue, slot: Slot) -> None:
        slot.kill()
        if slot in queue.slots:
            queue.empty.insert(0, slot)
        self._changed()

    def grow(self, queue: Queue) -> None:
        while queue.empty and queue.waiting > len(queue.starting):
            slot = queue.empty.pop()
            queue.starting.add(slot)
            self.spawn(self._start(queue, slot))
        if queue.waiting <= len(queue.starting):
            return
        # Asking for as many again as were granted lets a pool double until the work is met.
        groups, granted = self._groups[queue.plan], self._granted[queue.plan]
        useful = max(self._launch.remaining_states, granted + (not queue.slots))
        for _ in range(min(max(2 * granted, 2), useful) - len(groups)):
            groups.append(
                PlacementGroup(queue.plan, ray.util.placement_group([dict(queue.plan.resources)]))
            )
            self.spawn(self._occupy(groups[-1]))

    async def _occupy(self, group: PlacementGroup) -> None:
        plan = group.plan
        try:
            await group.handle.ready()
            node_id = ray.util.placement_group_table(group.handle)["bundles_to_node_id"][0]
            node = live_nodes()[node_id]
            group.node_name = node_name(node)
            gpu_gb = await self._gpu_gb(group, node) if plan.on_gpu else 0
        except RayError, KeyError:  # The node was lost meanwhile.
            self._give_up(group)
            return
        pools = list(plan.pools)
        if plan.on_gpu:
            placed = Counter({queue.pool: len(queue.slots) for queue in self.queues})
            cpus = node["Resources"].get("CPU", 0) / node["Resources"]["GPU"]
            pools = plan.pools_for_gpu(gpu_gb, cpus, placed)
        group.node_id = node_id
        self._granted[plan] += 1
        for queue in self.queues:
            if self._failed_starts[queue, node_id] < _STARTS_ON_A_NODE:
                slots = [Slot(group, pool) for pool in pools if pool == queue.pool]
                group.slots += slots
                queue.slots.update(slots)
                queue.empty += slots
        self._changed()

    async def _gpu_gb(self, group: PlacementGroup, node: Node) -> float:
        """0 if the group's card does not compute, as on a node that has only now been launched."""
        probing: Any = ray.remote(probe_apart).options(max_retries=0, **group.options()).remote()
        cards = await probing
        if unused := next((card for card in cards if card.problem), None):
            message = unused_gpu(group.node_name, unused)
            self._launch.tell(message)
            for queue in (queue for queue in self.queues if queue.plan is group.plan):
                self._last_failure[queue] = _Failure(node["NodeID"], message, _LOSS_NOTICED_S)
            return 0
        seen_gb = min((card.memory_gb for card in cards), default=UNKNOWN_GB)
        return float(node["Resources"].get(GPU_MEMORY_RESOURCE) or seen_gb)

    async def _start(self, queue: Queue, slot: Slot) -> None:
        """A worker joins its pool with its models loaded, so loading costs no input an attempt."""
        group, models = slot.group, slot.pool.models
        if slot not in queue.slots:
            return
        config = WorkerConfig(
            {spec: self._launch.revisions[spec.name] for spec in models},
            group.plan.threads if models else 1,
            queue.batch_size,
            self._launch.code if self._remote else None,
            hub_token(models) if self._remote else None,
        )
        slot.start()
        try:
            async with asyncio.timeout(_START_WITHIN_S):
                reply: Reply = await slot.actor.configure.remote(config)
        except TimeoutError:
            reply = Reply(error=f"It was not ready in {_START_WITHIN_S} s. Run `perbite fetch`.")
        except RayError as error:
            crashed = "It crashed. Check that the node has memory."
            reply = Reply(error=crashed, trace=str(error), restart_worker=True)
        queue.starting.discard(slot)
        if slot not in queue.slots:
            return
        if reply.output is None:
            self._failed_to_start(queue, slot, reply)
            return
        slot.device, self._failed_starts[queue, group.node_id] = reply.output, 0
        self._last_failure.pop(queue, None)
        _log.info("A %s worker is ready on %s (%s)", slot.pool.name, group.node_name, slot.device)
        self.offer(queue, slot)

    def _failed_to_start(self, queue: Queue, slot: Slot, reply: Reply) -> None:
        """A node that keeps failing is left out of the pool."""
        group = slot.group
        message = f"A {slot.pool.name} worker did not start on {group.node_name}: {reply.error}"
        _log.error("%s\n%s", message, reply.trace)
        self._failed_starts[queue, group.node_id] += 1
        if self._failed_starts[queue, group.node_id] >= _STARTS_ON_A_NODE:
            sure_after_s = _LOSS_NOTICED_S if reply.restart_worker else 0
            self._last_failure[queue] = _Failure(group.node_id, message, sure_after_s)
            for unused in [slot, *queue.empty]:
                if unused.group.node_id == group.node_id:
                    queue.forget(unused)
        self.replace(queue, slot)

    def _give_up(self, group: PlacementGroup) -> None:
        self._groups[group.plan].remove(group)
        self._granted[group.plan] -= bool(group.node_id)
        for queue, slot in product(self.queues, group.slots):
            queue.forget(slot)
        ray.util.remove_placement_group(group.handle)
        self._changed()

    async def _watch(self) -> None:
        noted: list[dict[str, str]] = []
        nodes = live_nodes()
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            nodes = live_nodes() if self._remote else nodes
            groups = [group for of_plan in self._groups.values() for group in of_plan]
            for group in groups:
                if group.node_id and group.node_id not in nodes:
                    _log.warning("%s has left the cluster", group.node_name)
                    self._give_up(group)
            for queue in self.queues:
                if queue.waiting and not queue.slots:
                    self._mind_unserved(queue, nodes)
                else:
                    self._unserved_since.pop(queue, None)
                    self._told.discard(queue)
            workers = [
                {"node": group.node_name, "pool": slot.pool.name, "device": slot.device}
                for group in groups
                for slot in group.slots
                if slot.device and group.node_id in nodes
            ]
            if workers != noted:
                self._launch.note(workers=(noted := workers))

    def _mind_unserved(self, queue: Queue, nodes: dict[str, Node]) -> None:
        """Waiting is right while a node is busy or may be launched, and pointless otherwise."""
        tried = {group.node_id for group in self._groups[queue.plan]}
        untried = any(queue.plan.fits(nodes[one]["Resources"]) for one in nodes.keys() - tried)
        waited_s = time.monotonic() - self._unserved_since.setdefault(queue, time.monotonic())
        failure = self._last_failure.get(queue)
        if not untried and failure and failure.node_id in nodes:
            if waited_s >= failure.sure_after_s:
                raise PerBiteError(
                    f"{failure.message}\nOnce that is put right, the same command resumes."
                )
        elif not (untried or self._launches) and waited_s > self._launch.settings.stage_timeout_s:
            raise PerBiteError(
                f"No node can take a {queue.pool.name} worker, and none has joined in "
                f"{waited_s:.0f} s. Add one, and run the same command to resume."
            )
        if waited_s > _TELL_AFTER_S and queue not in self._told:
            self._told.add(queue)
            need = "a GPU" if queue.plan.on_gpu else "a CPU"
            self._launch.tell(f"Waiting for {need} for {queue.pool.name}; see `ray status`.")

    def spawn(self, chore: Coroutine[Any, Any, None]) -> None:
        task = self._chores.create_task(chore)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
