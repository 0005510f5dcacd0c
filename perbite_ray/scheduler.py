"""Sends stages to pools of workers, grows the pools while there is work, and retries faults."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any

import ray
from ray.exceptions import RayError

from perbite_core.errors import Fault, PerBiteError
from perbite_core.launch import Launch
from perbite_core.models.specs import ModelSpec
from perbite_core.runner import Output
from perbite_core.store.cache import Finished, now
from perbite_ray import placement
from perbite_ray.cluster import gpu_memory_gb
from perbite_ray.placement import GEOMETRY, SeatPlan
from perbite_ray.seats import Queue, Seat, Sitter
from perbite_ray.worker import Reply

ATTEMPTS = 3
_START_FAILURES = 5
_log = logging.getLogger("perbite")


class _Lost(Exception):
    """The worker can no longer be used. The message says why."""


class Scheduler:
    def __init__(
        self, launch: Launch, models: Sequence[ModelSpec], nodes: Sequence[Mapping[str, float]]
    ) -> None:
        self._launch = launch
        self._pool_of, self._memory_gb = (
            placement.pool_names(models),
            placement.pool_memory_gb(models),
        )
        self._plans = placement.seat_plans(models, nodes)
        self._queues: defaultdict[str, Queue] = defaultdict(Queue)
        self._seats: list[Seat] = []
        self._start_failures: Counter[str] = Counter()
        self._progress = asyncio.Event()
        self._calls = 0
        self._chores = asyncio.TaskGroup()
        self._running: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        try:
            async with self._chores:
                await self._launch.carry_out(self)
                for chore in self._running:
                    chore.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def room(self) -> None:
        await asyncio.sleep(0)  # Lets the last item ask for its first stages.
        while self._calls >= 6 + 2 * sum(len(seat.pools) for seat in self._seats):
            self._progress.clear()
            await self._progress.wait()

    async def execute(
        self,
        stage: Callable[..., Output],
        args: tuple[Any, ...],
        rank: int,
        started: Callable[[], None],
    ) -> Finished[Output]:
        spec = args[0] if isinstance(args[0], ModelSpec) else None
        pool = self._pool_of[spec] if spec else GEOMETRY
        self._calls += 1
        try:
            for attempt in range(1, ATTEMPTS + 1):
                worker = await self._ready_worker(pool, spec, rank)
                started()
                try:
                    reply = await self._call(worker, stage, args)
                except _Lost as lost:
                    _log.warning(
                        "%s, attempt %d on %s: %s", stage.__name__, attempt, worker.node, lost
                    )
                    self._dismiss(worker)
                    cause = str(lost)
                    continue
                self._queues[pool].offer(worker)
                if reply.error:
                    _log.error("%s failed on %s\n%s", stage.__name__, worker.node, reply.trace)
                    raise Fault(
                        f"The {stage.__name__} stage failed ({reply.error}). See the run's log."
                    )
                return Finished(
                    reply.output,
                    reply.refusal,
                    worker.node,
                    worker.device,
                    attempt,
                    reply.seconds,
                    now(),
                )
        finally:
            self._calls -= 1
            self._progress.set()
        raise Fault(
            f"The {stage.__name__} stage was tried {ATTEMPTS} times, and {cause}. "
            "Run the same command again; if that fails too, replace this state's input."
        )

    async def _call(
        self, worker: Sitter, stage: Callable[..., Any], args: tuple[Any, ...]
    ) -> Reply:
        timeout_s = self._launch.settings.stage_timeout_s
        try:
            sent = worker.actor.call.remote(stage, args)
        except (OSError, TypeError) as error:  # Ray reports a failure to pickle as a TypeError.
            return Reply(error=f"its input could not be read: {error.__cause__ or error}")
        try:
            async with asyncio.timeout(timeout_s):
                reply: Reply = await sent
        except TimeoutError:
            raise _Lost(f"it took longer than stage_timeout_s = {timeout_s:g}") from None
        except RayError:
            raise _Lost("its worker crashed or was lost") from None
        if reply.out_of_memory:
            raise _Lost("it ran out of memory")
        return reply

    async def _ready_worker(self, pool: str, spec: ModelSpec | None, rank: int) -> Sitter:
        """Loading has no deadline, and a worker lost in it costs the input no attempt."""
        while True:
            turn = self._queues[pool].request(rank)
            self._grow(pool)
            worker = await turn
            if spec is None or spec in worker.models:
                return worker
            try:
                reply: Reply = await worker.actor.load.remote(spec)
            except RayError:
                reply = Reply(error="its worker crashed, perhaps for want of memory")
            if reply.error is None and reply.output[0] == self._launch.revisions[spec.name]:
                worker.models.add(spec)
                worker.device, self._start_failures[pool] = reply.output[1], 0
                _log.info("Loaded %s on %s (%s)", spec.name, worker.node, worker.device)
                self._note_workers()
                return worker
            cause = reply.error or "its weights differ from the driver's. Set `revision`"
            self._failed_to_start(
                worker, f"{spec.name} did not load on {worker.node}: {cause}", reply.trace
            )

    def _grow(self, pool: str) -> None:
        """Starts workers in free seats, and asks for more seats, while work waits for the pool."""
        waiting = len(self._queues[pool])
        if not waiting:
            return
        starting = sum(pool in seat.workers and not seat.workers[pool].node for seat in self._seats)
        free = [seat for seat in self._seats if pool in seat.pools and pool not in seat.workers]
        for seat in free[: max(waiting - starting, 0)]:
            self._spawn(self._await_worker(seat.start_worker(pool)))
        if waiting <= starting + len(free):
            return
        plan = [plan for plan in self._plans if pool in plan.pools][-1]
        if not any(pool in seat.pools for seat in self._seats) and len(self._plans) > 1:
            self._claim(self._plans[0], needed=pool != GEOMETRY)
        self._claim(plan, needed=not any(pool in seat.pools for seat in self._seats))

    def _claim(self, plan: SeatPlan, *, needed: bool) -> None:
        """Asking for as many again as were granted lets the pools double until the work is met."""
        seats = [seat for seat in self._seats if seat.plan is plan]
        granted = sum(bool(seat.pools) for seat in seats)
        wanted = min(max(2 * granted, 2), max(self._launch.remaining_states, granted + needed))
        for _ in range(wanted - len(seats)):
            seat = Seat(plan, ray.util.placement_group([dict(plan.resources)]))
            self._seats.append(seat)
            self._spawn(self._await_seat(seat))

    async def _await_seat(self, seat: Seat) -> None:
        try:
            await seat.group.ready()
            pools = list(seat.plan.pools)
            if seat.plan.on_gpu:
                gpu_gb = await ray.remote(gpu_memory_gb).options(**seat.options(gpu=True)).remote()
                seated = Counter(pool for other in self._seats for pool in other.pools)
                pools = [*placement.pools_for_gpu(gpu_gb, self._memory_gb, seated), GEOMETRY]
            seat.pools = pools
        except RayError:
            self._give_up(seat)
        self._grow_all()

    async def _await_worker(self, worker: Sitter) -> None:
        try:
            worker.node = await worker.actor.node.remote()
        except RayError as error:
            self._failed_to_start(worker, f"A worker did not start: {error}", "")
            return
        if worker.pool == GEOMETRY:
            self._start_failures[GEOMETRY] = 0
        self._queues[worker.pool].offer(worker)
        self._note_workers()

    def _failed_to_start(self, worker: Sitter, message: str, trace: str) -> None:
        """One bad node is left unused. The run ends only if no node can serve the pool."""
        _log.error("%s\n%s", message, trace)
        self._start_failures[worker.pool] += 1
        others = [s.workers.get(worker.pool) for s in self._seats if s is not worker.seat]
        serving = any(one and one.node and (one.models or one.pool == GEOMETRY) for one in others)
        if self._start_failures[worker.pool] >= _START_FAILURES and not serving:
            raise PerBiteError(message)
        if serving and worker.pool in worker.seat.pools and trace:
            worker.seat.pools.remove(worker.pool)
        self._dismiss(worker)

    def _dismiss(self, worker: Sitter) -> None:
        ray.kill(worker.actor)
        if worker.seat.workers.get(worker.pool) is worker:
            del worker.seat.workers[worker.pool]
        alive = {node["NodeID"] for node in ray.nodes() if node["Alive"]}
        table = ray.util.placement_group_table(worker.seat.group)
        if not set(table["bundles_to_node_id"].values()) <= alive:
            self._give_up(worker.seat)
        self._note_workers()
        self._grow_all()

    def _give_up(self, seat: Seat) -> None:
        if seat in self._seats:
            self._seats.remove(seat)
            ray.util.remove_placement_group(seat.group)
        for queue in self._queues.values():
            queue.idle = [worker for worker in queue.idle if worker.seat is not seat]

    def _grow_all(self) -> None:
        self._progress.set()
        for pool in list(self._queues):
            self._grow(pool)

    def _spawn(self, chore: Coroutine[Any, Any, None]) -> None:
        task = self._chores.create_task(chore)
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    def _note_workers(self) -> None:
        workers = [one for seat in self._seats for one in seat.workers.values() if one.node]
        self._launch.note(
            workers=[{"node": w.node, "pool": w.pool, "device": w.device} for w in workers]
        )
