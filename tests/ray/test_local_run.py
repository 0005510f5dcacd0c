"""One run on a private Ray, held part-way so that it can be looked at from outside."""

import ipaddress
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import duckdb
import psutil
import pytest
from huggingface_hub import constants
from PIL import Image

import perbite_tui
from perbite_core.models.loaded import fetch_models
from perbite_core.settings import Settings
from tests.drawn import TABLE
from tests.ray.lab import Lab, ended, wait_until, width

# Loaded by every Python process of the run. It refuses the outside, so a regression contacts none.
LOOKOUT = """
import os, sys

def look(event, args):
    if event == "import" and args[0] in ("onnxruntime", "torch", "transformers"):
        switch = os.environ.get("ORT_DISABLE_TELEMETRY")
        with open(os.environ["LOOKOUT"], "a") as log:
            print(args[0], switch, file=log)
        if switch != "1":
            raise ImportError("its telemetry is on")
        return
    elif event == "socket.getaddrinfo":
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    with open(os.environ["LOOKOUT"], "a") as log:
        print("host", host, file=log)
    if host not in ("127.0.0.1", "::1", "localhost", None):
        raise OSError("not loopback")

with open(os.environ["LOOKOUT"], "a") as log:
    print("pid", os.getpid(), file=log)
sys.addaudithook(look)
"""
LOOPBACK = {"127.0.0.1", "::1", "localhost", "None"}
COUNT_DONE = "SELECT count(*) FROM states WHERE status = 'done'"


def sockets_of(processes):
    addresses = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for one in process.net_connections("inet"):
                addresses += [end.ip for end in (one.laddr, one.raddr) if end]
    return addresses


def under_watch(folder):
    """An environment with an empty home, in which the product has to throw the switches itself."""
    (folder / "home").mkdir()
    (folder / "sitecustomize.py").write_text(LOOKOUT)
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "ORT_")) or "nice" in k
    }
    return kept | {
        "HOME": str(folder / "home"),
        "LOOKOUT": str(folder / "lookout"),
        "PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{folder}",
    }


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("watched")).serve(4)
    Image.new("RGB", (width(2, "after"), 240), TABLE).save(lab.photo(2, "after"))
    lab.rig(3, "after", "hold")
    seen = SimpleNamespace(lab=lab, home=lab.folder / "home", lookout=lab.folder / "lookout")
    try:
        driver = lab.start(environment=under_watch(lab.folder))
        wait_until((lab.out / "results.duckdb").exists)
        with duckdb.connect(lab.out / "results.duckdb", read_only=True) as client:
            seen.counts = []

            def rows_have_arrived():
                seen.counts.append(client.execute(COUNT_DONE).fetchall()[0][0])
                return seen.counts[-1] >= 2 and (3, "after") in lab.segmented()

            wait_until(rows_have_arrived)
            processes = lab.processes()
            seen.addresses, seen.names = sockets_of(processes), [one.name() for one in processes]
            seen.second = ended(lab.start())
            lab.release()
            seen.status, _ = ended(driver)
            seen.counts.append(client.execute(COUNT_DONE).fetchall()[0][0])
        lab.assert_no_process_stays()
        yield seen
    finally:
        lab.end_processes()


def test_every_socket_is_on_loopback(watched):
    assert {"raylet", "gcs_server"} <= set(watched.names)
    addresses = [ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in watched.addresses]
    assert len(addresses) > 10
    assert all(address.is_loopback for address in addresses)


def test_no_process_looks_for_a_metadata_server_or_any_other_host(watched):
    noted = [line.split() for line in watched.lookout.read_text().splitlines()]
    pids = {int(value) for kind, value in noted if kind == "pid"}
    assert pids > {event["pid"] for event in watched.lab.events("load")}
    hosts = {value for kind, value in noted if kind == "host"}
    assert hosts <= LOOPBACK


@pytest.mark.parametrize("command", ["measure", "demo"])
def test_the_real_models_run_without_telemetry_or_torch(tmp_path, command):
    fetch_models(Settings().models(), print)
    photo = Path(perbite_tui.__file__).with_name("demo") / "roll_before.jpg"
    options = {"measure": [photo, "--plate-diameter", "24cm"], "demo": ["--out", tmp_path / "run"]}
    environment = under_watch(tmp_path) | {"HF_HUB_CACHE": constants.HF_HUB_CACHE}
    environment.pop("XDG_CACHE_HOME", None)

    arguments = [sys.executable, "-m", "perbite_tui", command, *options[command]]
    subprocess.run(arguments, env=environment, cwd=tmp_path, check=True)

    noted = {tuple(line.split()) for line in (tmp_path / "lookout").read_text().splitlines()}
    assert {one for one in noted if one[0] not in ("pid", "host")} == {("onnxruntime", "1")}
    assert {host for kind, host in noted if kind == "host"} <= LOOPBACK
    assert list((tmp_path / "home").iterdir()) == [], "Telemetry keeps a device id there."


def test_the_home_folder_is_left_alone(watched):
    assert list(watched.home.iterdir()) == []


def test_each_worker_loads_its_model_once_and_each_photo_is_segmented_once(watched):
    loads = [event["pid"] for event in watched.lab.events("load")]
    assert len(loads) == len(set(loads))
    assert {event["pid"] for event in watched.lab.events("segment")} <= set(loads)
    assert watched.lab.segmented() == sorted(watched.lab.rows)


def test_a_client_held_open_sees_rows_arrive_and_blocks_nothing(watched):
    assert watched.counts == sorted(watched.counts)
    assert watched.counts[-2] < watched.counts[-1] == 7


def test_a_second_run_on_the_folder_is_refused(watched):
    status, messages = watched.second
    assert status == 2
    assert "Another run" in messages


def test_a_photo_without_a_dish_fails_alone(watched):
    assert watched.status == 3
    ((item, state, error),) = watched.lab.sql(
        "SELECT item, state, error FROM states WHERE status = 'failed'"
    )
    assert (item, state) == ("meal2", "after")
    assert "No dish" in error
    assert watched.lab.volumes() == watched.lab.undisturbed()


def test_the_finished_store_stands_alone(watched, tmp_path):
    copy = shutil.copy(watched.lab.out / "results.duckdb", tmp_path)
    with duckdb.connect(copy, read_only=True, config={"enable_external_access": False}) as client:
        assert client.execute(COUNT_DONE).fetchall() == [(7,)]
        assert client.execute("SELECT count(*) FROM pairs").fetchall() == [(4,)]
        assert client.execute("SELECT phase FROM run").fetchall() == [("finished",)]
        devices = client.execute("SELECT DISTINCT device FROM stages WHERE stage = 'segment'")
        assert devices.fetchall()[0][0].endswith(" float32")


def test_with_nothing_left_no_ray_is_started_and_a_refusal_stands(watched):
    lab = watched.lab
    before = lab.sql("SELECT item, state, status, volume_ml, error, finished_at FROM states")
    status, imports = ended(lab.start(environment=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}))
    assert status == 3
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "duckdb" in modules
    assert "ray" not in modules
    assert (
        lab.sql("SELECT item, state, status, volume_ml, error, finished_at FROM states") == before
    )
