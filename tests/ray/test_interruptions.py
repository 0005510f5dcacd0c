"""However a local run is ended, nothing finished is lost and no process stays."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import duckdb
import psutil
import pytest

from perbite_core.store.folder import RunFolder
from tests.ray.lab import PATIENCE_S, ended, wait_until


def held_part_way(lab):
    """Waits until the rigged state has taken its order, and the others have got as far as they can.

    Ray ends a driver on the spot if its raylet dies in the middle of a call to it.
    """
    wait_until(lambda: len(lab.done()) >= 4 and not list(lab.control.glob("*.order")))
    wait_until(lambda: (2, "before") in lab.segmented())
    time.sleep(1)
    return lab.done()


def ctrl_c(driver):
    os.killpg(driver.pid, signal.SIGINT)


def hang_up(driver):
    os.killpg(driver.pid, signal.SIGHUP)


def kill_child(name):
    def kill(driver):
        family = psutil.Process(driver.pid).children(recursive=True)
        next(one for one in family if name in " ".join(one.cmdline()[:3])).kill()

    return kill


@pytest.mark.parametrize(
    "end",
    [ctrl_c, hang_up, *map(kill_child, ("gcs_server", "raylet/raylet", "RuntimeEnvAgent"))],
    ids=["ctrl-c", "hang-up", "gcs", "raylet", "agent"],
)
def test_a_run_that_is_cut_short_publishes_what_is_finished(lab, end):
    lab.serve(3).rig(2, "after", "hold")
    driver = lab.start()
    finished = held_part_way(lab)
    began = time.monotonic()
    end(driver)
    status, messages = ended(driver)
    assert time.monotonic() - began < 50, "It waited for Ray to give up."
    assert (status, RunFolder(lab.out).record()["phase"]) == (1, "stopped")
    assert "the same command resumes" in messages
    lab.assert_no_process_stays()
    assert finished <= lab.done()
    options = {"enable_external_access": False}
    with duckdb.connect(lab.out / "results.duckdb", read_only=True, config=options) as client:
        statuses = client.execute("SELECT DISTINCT status FROM states").fetchall()
    assert sorted(statuses) == [("done",), ("queued",)]


def test_a_killed_run_is_moved_and_resumed_with_a_client_attached(lab):
    lab.serve(3).rig(2, "after", "hang")
    driver = lab.start()
    finished = held_part_way(lab)
    driver.kill()
    ended(driver)
    lab.assert_no_process_stays()

    lab.out = lab.out.rename(lab.folder / "moved")
    assert RunFolder(lab.out).phase() == "stopped"
    assert finished <= lab.done()
    lab.forget_events()
    with duckdb.connect(lab.out / "results.duckdb", read_only=True):
        assert ended(lab.start())[0] == 0
    assert not finished & set(lab.segmented())
    assert lab.volumes() == lab.undisturbed()
    assert all((lab.out / path).exists() for (path,) in lab.sql("SELECT mesh_path FROM states"))


@pytest.mark.parametrize(
    ("end", "service", "expected"),
    [
        (ctrl_c, "gcs_server", 1),
        (subprocess.Popen.terminate, "raylet", 1),
        (subprocess.Popen.kill, "raylet", -signal.SIGKILL),
    ],
)
def test_a_run_ended_while_ray_starts_leaves_no_process(lab, end, service, expected):
    lab.serve(1).rig(0, "after", "hold")
    driver = lab.start()

    def has_appeared():
        with suppress(psutil.NoSuchProcess):
            return service in [child.name() for child in psutil.Process(driver.pid).children()]

    wait_until(has_appeared)
    end(driver)
    assert ended(driver)[0] == expected
    lab.assert_no_process_stays()
    assert RunFolder(lab.out).phase() == "stopped"


def test_a_detached_run_outlives_its_terminal_and_stops_when_asked(lab):
    lab.serve(3).rig(2, "after", "hold")
    command = lab.start(lab.command("--detach"))
    status, messages = ended(command)  # Which also shows that nothing holds the terminal open.
    assert status == 0
    assert f"perbite watch {lab.out}" in messages
    folder = RunFolder(lab.out)
    # A hang-up goes to the terminal's session, in which nothing of the run is left.
    assert os.getsid(folder.driver_pid()) != command.pid
    finished = held_part_way(lab)

    stop = [sys.executable, "-m", "perbite_tui", "stop", lab.out]
    subprocess.run(stop, check=True, timeout=PATIENCE_S)
    assert folder.phase() == "stopped"
    lab.assert_no_process_stays()
    assert finished <= lab.done()
    assert "Stopped" in (lab.out / "logs" / "console.log").read_text()
    assert "worker is ready" in (lab.out / "logs" / "driver.log").read_text()
    assert subprocess.run(stop, capture_output=True, timeout=PATIENCE_S).returncode == 0


def test_input_is_checked_before_detaching(lab):
    lab.serve(1).photo(0, "after").unlink()
    status, messages = ended(lab.start(lab.command("--detach")))
    assert status == 2
    assert "meal0_after.png" in messages
    assert not lab.out.exists()
