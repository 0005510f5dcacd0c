"""Placement and faults on a head and two workers. `undisturbed` is measured without Ray."""

import shlex
import subprocess
from contextlib import suppress
from threading import Thread

import psutil
import pytest
from huggingface_hub import constants

from perbite_core.errors import PerBiteError
from tests.ray.lab import ended, wait_until
from tests.ray.rigged import BatchingSegmenter, HubSegmenter

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]


@pytest.fixture
def private_disk(lab):
    """Runs a script that has a disk of its own at `lab.folder / "disk"`, unseen by any worker."""
    (lab.folder / "disk").mkdir()
    mount = f"cd {shlex.quote(str(lab.folder))}; mount -t tmpfs none disk"
    with suppress(FileNotFoundError):
        if subprocess.run([*PRIVATE_MOUNTS, mount], capture_output=True).returncode == 0:
            return lambda script: lab.start([*PRIVATE_MOUNTS, f"{mount}\n{script}"])
    pytest.skip("This system does not let a process have mounts of its own.")


def hold_everything(lab):
    for key in lab.rows:
        lab.rig(*key, "hold")


def working(lab):
    return {event["pid"]: event for event in lab.events("segment")}


def test_each_gpu_gets_a_worker_that_loads_once_and_a_crash_in_geometry_reloads_none(lab, cluster):
    hold_everything(lab.serve(4))
    driver = lab.start(lab.command("--address", cluster.address))
    wait_until(lambda: len(working(lab)) == 3)
    ready = "SELECT len(list_filter(workers, lambda one: one.pool = 'geometry')) FROM run"
    wait_until(lambda: lab.sql(ready) == [(2,)])
    nodes = [node.all_processes["raylet"][0].process for node in (cluster.large, cluster.small)]
    geometry = [
        child
        for node in nodes
        for child in psutil.Process(node.pid).children()
        if child.name().startswith("ray::Worker") and child.pid not in working(lab)
    ]
    assert len(geometry) == 2
    geometry[0].kill()
    lab.release()

    assert ended(driver)[0] == 0
    assert lab.volumes() == lab.undisturbed()
    loads, large, small = lab.events("load"), cluster.large.node_id, cluster.small.node_id
    assert sorted(event["pid"] for event in loads) == sorted(working(lab))
    assert {(e["node"], e["gpu"]) for e in loads} == {(large, "0"), (large, "1"), (small, "0")}
    devices = "SELECT DISTINCT device FROM stages WHERE stage = '{}' ORDER BY 1"
    assert lab.sql(devices.format("segment")) == [("cuda:0 float32",), ("cuda:1 float32",)]
    assert lab.sql(devices.format("build_solid")) == [("cpu",)]
    assert lab.sql("SELECT count(DISTINCT node) FROM stages WHERE seconds > 0") == [(2,)]


def test_passing_faults_change_no_volume(lab, cluster, capfd):
    faults = ["killed", "segfault", "hang", "out_of_memory", "cuda_error"]
    lab.serve(3)
    for key, fault in zip(lab.rows, faults, strict=False):
        lab.rig(*key, fault)
    lab.run(cluster.address, stage_timeout_s=8)

    assert lab.volumes() == lab.undisturbed()
    attempts = lab.sql("SELECT attempts FROM stages WHERE stage = 'segment' ORDER BY state_id")
    assert attempts == [(2,)] * len(faults) + [(1,)]
    assert capfd.readouterr().out == ""
    log = (lab.out / "logs" / "driver.log").read_text()
    assert all(cause in log for cause in ("crashed", "stage_timeout_s", "OutOfMemory", "CUDA"))


def test_a_poisonous_photo_costs_only_itself_and_alone_is_tried_again(lab, cluster):
    lab.serve(3).rig(0, "after", "segfault", always=True)
    lab.rig(1, "before", "defect")
    lab.run(cluster.address)

    crashed, raised = lab.sql("SELECT error FROM states WHERE status = 'failed'")
    assert "tried 3 times" in crashed[0]
    assert "a defect" in raised[0]
    assert lab.segmented() == sorted([*lab.rows, (0, "after"), (0, "after")])
    assert lab.done() == set(lab.rows) - {(0, "after"), (1, "before")}

    lab.rig(0, "after", None)
    lab.forget_events()
    lab.run(cluster.address)
    assert lab.segmented() == [(0, "after"), (1, "before")]
    assert lab.volumes() == lab.undisturbed()


def test_photos_that_share_a_gpu_worker_survive_a_neighbours_crash(lab, cluster):
    lab.serve(8).rig(3, "after", "segfault", always=True)
    lab.run(cluster.address, segmenter=BatchingSegmenter(control=str(lab.control)))

    threads = {(event["pid"], event["thread"]) for event in lab.events("segment")}
    assert len(threads) > len(working(lab))
    assert lab.done() == set(lab.rows) - {(3, "after")}
    assert lab.volumes()[:6] == lab.undisturbed()[:6]


def test_with_every_node_lost_the_run_ends_and_later_resumes(lab, cluster, monkeypatch):
    monkeypatch.setattr("perbite_ray.pools._STARTS_ON_A_NODE", 1)
    lab.serve(3)
    (lab.control / "slow_to_load").touch()  # Workers that die while loading look like crashes.

    def lose_all():
        wait_until(lambda: len(lab.events("load")) == 3)
        cluster.lose(cluster.large)
        cluster.lose(cluster.small)

    losing = Thread(target=lose_all)
    losing.start()
    try:
        with pytest.raises(PerBiteError, match="No node can take"):
            lab.run(cluster.address, stage_timeout_s=5)
    finally:
        losing.join()
        cluster.large, cluster.small = cluster.add(gpus=2), cluster.add(gpus=1)
    (lab.control / "slow_to_load").unlink()
    lab.run(cluster.address)
    assert lab.volumes() == lab.undisturbed()


def test_a_lost_node_is_survived_and_a_new_one_is_put_to_work(lab, cluster):
    hold_everything(lab.serve(4))
    driver = lab.start(lab.command("--address", cluster.address))
    wait_until(lambda: len(working(lab)) == 3)
    cluster.lose(cluster.small)
    cluster.small = cluster.add(gpus=1)
    wait_until(lambda: cluster.small.node_id in {e["node"] for e in lab.events("segment")})
    lab.release()

    assert ended(driver)[0] == 0
    assert lab.volumes() == lab.undisturbed()
    assert lab.sql("SELECT max(attempts) FROM stages") == [(2,)]


def test_a_killed_driver_frees_the_cluster_and_resumes(lab, cluster):
    lab.serve(2).rig(1, "after", "hang")
    driver = lab.start(lab.command("--address", cluster.address))
    wait_until(lambda: len(lab.done()) == 2 and (1, "after") in lab.segmented())
    driver.kill()
    ended(driver)
    wait_until(lambda: not any(map(psutil.pid_exists, working(lab))))

    lab.run(cluster.address)
    assert lab.volumes() == lab.undisturbed()
    assert [key for key in lab.segmented() if key[0] == 0] == [(0, "after"), (0, "before")]


def test_workers_see_neither_input_nor_run_and_a_full_disk_loses_nothing(
    lab, cluster, private_disk
):
    lab.serve(2)
    lab.manifest, lab.out = lab.folder / "disk/photos/manifest.csv", lab.folder / "disk/run"
    run = shlex.join(lab.command("--address", cluster.address))
    # The disk is filled once the first item has begun, and the segmenter is then let go.
    hold_everything(lab)
    shell = private_disk(f"""
        cp -r photos disk; mount -o remount,size=20m disk
        {run} & driver=$!
        until grep -qs segment control/events; do sleep 0.05; done
        cat /dev/zero > disk/filler 2> /dev/null || touch control/release
        wait $driver || echo "first status $?" >&2
        rm disk/filler
        {run}
        cp -r disk/run kept""")
    status, messages = ended(shell)

    assert list((lab.folder / "disk").iterdir()) == []
    assert "No space left on device" in messages
    assert "first status 1" in messages
    assert status == 0
    lab.out = lab.folder / "kept"
    assert lab.volumes() == lab.undisturbed()


def test_workers_load_the_drivers_commit_and_the_token_stays_out_of_the_run(
    lab, cluster, monkeypatch
):
    ours, newer = "a" * 40, "b" * 40
    for cache, main in ((lab.folder / "hub", ours), (cluster.hub_cache, newer)):
        repository = cache / "models--lab--model"
        for commit in (ours, newer):
            (repository / "snapshots" / commit).mkdir(parents=True)
            (repository / "snapshots" / commit / "config.json").write_text("{}")
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(main)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(lab.folder / "hub"))
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    lab.serve(1).run(cluster.address, segmenter=HubSegmenter(control=str(lab.control)))

    folder = cluster.hub_cache / "models--lab--model" / "snapshots" / ours
    assert {(e["weights"], e["token"]) for e in lab.events("load")} == {(str(folder), "hf_made_up")}
    assert lab.sql("SELECT model_revisions ->> 'lab/model' FROM run") == [(ours,)]
    files = [path for path in lab.out.rglob("*") if path.is_file()]
    assert not any(b"hf_made_up" in path.read_bytes() for path in files)


def test_a_model_that_loads_nowhere_ends_the_run_and_fails_no_state(lab, cluster):
    (lab.control / "unloadable").touch()
    with pytest.raises(PerBiteError, match="the checkpoint is damaged"):
        lab.serve(1).run(cluster.address)
    assert lab.sql("SELECT DISTINCT status FROM states") == [("queued",)]
