"""Where models go, on machines that are only described."""

import asyncio
import itertools
from collections import Counter

import pytest

from perbite_core.models.large_specs import HunyuanSpec, Sam3dSpec, Sam3Spec
from perbite_core.settings import load_settings
from perbite_ray.machines import Machine
from perbite_ray.placement import place
from perbite_ray.queues import Call, Queue

FAST, PAPER = load_settings("fast").models(), load_settings("paper").models()


def machine(*gpus_gb, cpus=8, memory_gb=64):
    return Machine("node", cpus, memory_gb, gpus_gb)


def names(pools):
    return sorted(pool.name for pool in pools)


def test_the_paper_profile_fits_one_24_gb_card_and_geometry_stays_off_it():
    on_cpu, on_gpu = place(PAPER, [machine(22)]).plans
    assert names(on_cpu.pools) == ["geometry"]
    assert names(on_gpu.pools_for_gpu(22, 8, Counter())) == ["hunyuan3d", "moge", "prior", "sam3"]


def test_on_cpus_fast_shares_its_workers_with_geometry_and_large_models_do_not():
    ((fast,), depth) = (place(one, [machine()]).plans[0].pools for one in (FAST, [Sam3Spec()]))
    assert (fast.name, fast.runs_geometry) == ("sam2", True)
    assert [(pool.name, pool.runs_geometry) for pool in depth] == [
        ("sam3", False),
        ("geometry", True),
    ]


def test_on_a_small_card_the_generator_comes_first_and_the_rest_use_cpus():
    on_cpu, on_gpu = place(PAPER, [machine(8)]).plans
    assert names(on_gpu.pools) == ["hunyuan3d", "prior"]
    assert names(on_cpu.pools) == ["geometry", "moge", "sam3"]


@pytest.mark.parametrize("order", list(itertools.permutations([32, 8, 4])))
def test_every_model_gets_a_gpu_in_whatever_order_they_are_granted(order):
    models = [spec for spec in PAPER if not isinstance(spec, HunyuanSpec)]
    models.append(Sam3dSpec(python="python", checkout="checkout"))
    _, plan = place(models, [machine(gb) for gb in order]).plans
    placed = Counter()
    for gpu_gb in order:
        chosen = plan.pools_for_gpu(gpu_gb, 8, placed)
        assert sum(pool.gpu_gb for pool in chosen) <= gpu_gb
        placed.update(chosen)
    assert names(placed) == ["moge", "prior", "sam3", "sam3d"]


@pytest.mark.parametrize(("gpu_gb", "cpus", "copies"), [(24, 16, 4), (24, 4, 2), (4, 16, 1)])
def test_small_models_share_a_gpu_as_far_as_its_memory_and_cpus_go(gpu_gb, cpus, copies):
    _, plan = place(FAST, [machine(gpu_gb, cpus=cpus)]).plans
    assert names(plan.pools_for_gpu(gpu_gb, cpus, Counter())) == ["sam2"] * copies


@pytest.mark.parametrize(("memory_gb", "threads"), [(64, 1), (4, 4), (1, 8)])
def test_where_memory_is_short_fewer_workers_get_more_cores(memory_gb, threads):
    (plan,) = place(FAST, [machine(memory_gb=memory_gb)]).plans
    assert plan.threads == threads
    assert plan.fits({"CPU": 8, "memory": memory_gb * 2**30})


def test_quick_stages_share_a_batch_but_slow_new_and_retried_ones_go_alone():
    (plan,) = place([], []).plans
    queue, (quick, slow, new) = Queue(plan.pools[0], plan), (min, max, sum)
    queue.timed(quick, 0.04)
    queue.timed(slow, 1)
    stages = [quick, quick, quick, slow, new, quick, quick, quick]
    for rank, stage in reversed(list(enumerate(stages))):
        queue.put(Call(stage, (), rank, print, rank == 5, asyncio.Future))
    batches = [[call.rank for call in batch] for batch in iter(queue.next_batch, [])]
    assert batches == [[0, 1], [2], [3], [4], [5], [6, 7]]


@pytest.mark.parametrize(("idle", "sizes"), [(0, [4, 2]), (2, [2, 2, 1, 1])])
def test_a_gpu_takes_slow_calls_together_unless_other_workers_are_idle(idle, sizes):
    _, plan = place(FAST, [machine(24)]).plans
    queue = Queue(plan.pools[0], plan)
    queue.idle = [object()] * idle
    for rank in range(6):
        queue.put(Call(max, (), rank, print, False, asyncio.Future))
    assert [len(batch) for batch in iter(queue.next_batch, [])] == sizes
