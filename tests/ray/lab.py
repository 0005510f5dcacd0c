"""A small study, the means to run it and disturb it, and what it should give."""

import csv
import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import perbite_ray
from perbite_core import measure
from perbite_core.store.folder import RunFolder
from perbite_core.store.relations import connect
from tests.drawn import DIAMETER_MM, camera_at, draw, stand_in_settings
from tests.ray.rigged import RiggedSegmenter

PATIENCE_S = 240
_MARK = "PERBITE_TEST_LAB"


def wait_until(condition, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.05)
    return value


def width(item, state):
    return 320 + 4 * item + 2 * (state == "after")


@cache
def picture(item, state, radius_mm=None):
    radius_mm = radius_mm or {"before": 40, "after": 25}[state] + item
    with TemporaryDirectory() as folder:
        camera = camera_at(size=(width(item, state), 240))
        return draw(Path(folder, "photo.png"), radius_mm, camera).read_bytes()


@cache
def volumes_without_ray(before, after, diameter_mm=DIAMETER_MM):
    with TemporaryDirectory() as folder:
        photos = [Path(folder, "before.png"), Path(folder, "after.png")]
        for photo, content in zip(photos, (before, after), strict=True):
            photo.write_bytes(content)
        states = measure(photos, diameter_mm, settings=stand_in_settings()).states
    return [state.volume_ml for state in states]


class Lab:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "run"
        self.photos, self.control = folder / "photos", folder / "control"
        self.manifest = self.photos / "manifest.csv"
        self.rows = {}
        self._mark = secrets.token_hex(8)
        self.photos.mkdir()
        self.control.mkdir()

    def serve(self, items):
        for item in range(items):
            for state in ("before", "after"):
                self.photo(item, state).write_bytes(picture(item, state))
                self.rows[item, state] = {
                    "item": f"meal{item}",
                    "state": state,
                    "image": self.photo(item, state).name,
                    "plate_diameter_mm": DIAMETER_MM,
                    "food_mask": "",
                }
        self.write_manifest()
        return self

    def write_manifest(self):
        with self.manifest.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(self.rows[0, "before"]))
            writer.writeheader()
            writer.writerows(self.rows.values())

    def photo(self, item, state):
        return self.photos / f"meal{item}_{state}.png"

    def rig(self, item, state, fault, always=False):
        (self.control / f"{width(item, state)}.order").write_text(json.dumps([fault, always]))

    def release(self):
        (self.control / "release").touch()

    def events(self, kind):
        path = self.control / "events"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [event for event in map(json.loads, lines) if event["kind"] == kind]

    def segmented(self):
        """The photos that the segmenter has been given, with repeats."""
        states = {width(*key): key for key in self.rows}
        return sorted(states[event["width"]] for event in self.events("segment"))

    def forget_events(self):
        (self.control / "events").unlink(missing_ok=True)

    def run(self, address=None, observer=None, calibration=None, **changes):
        """In this process."""
        segmenter = RiggedSegmenter(control=str(self.control))
        settings = stand_in_settings(**({"segmenter": segmenter} | changes))
        perbite_ray.run(
            self.manifest,
            self.out,
            settings=settings,
            address=address,
            observer=observer,
            calibration=calibration,
        )

    def command(self, *options):
        driver = [sys.executable, "-m", "tests.ray.driver", self.control]
        return [*map(str, [*driver, "run", self.manifest, "--out", self.out, *options])]

    def start(self, command=None, environment=os.environ):
        """In a process group of its own, as a shell would."""
        return subprocess.Popen(
            command or self.command(),
            env=environment | {_MARK: self._mark, "SPT_NOENV": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def processes(self):
        """All that descend from `start`, orphans too. SPT_NOENV keeps their mark readable."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == self._mark:
                    found.append(process)
        return found

    def assert_no_process_stays(self):
        """Left to themselves, Ray's agents would outlast this wait."""
        wait_until(lambda: not self.processes(), patience_s=30)

    def end_processes(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()

    def sql(self, query):
        with connect(RunFolder(self.out)) as database:
            return database.execute(query).fetchall()

    def done(self):
        if not (self.out / "results.duckdb").exists():
            return set()
        rows = self.sql("SELECT item, state FROM states WHERE status = 'done'")
        return {(int(item.removeprefix("meal")), state) for item, state in rows}

    def volumes(self):
        """A list, so that a state counted twice would show."""
        return [volume for (volume,) in self.sql("SELECT volume_ml FROM states")]

    def undisturbed(self):
        volumes = []
        for item in range(len(self.rows) // 2):
            photos = [self.photo(item, state).read_bytes() for state in ("before", "after")]
            volumes += volumes_without_ray(*photos, self.rows[item, "before"]["plate_diameter_mm"])
        return volumes


def ended(process):
    """Its exit status and its messages, which never hold a traceback."""
    _, messages = process.communicate(timeout=PATIENCE_S)
    assert "Traceback" not in messages, messages
    return process.returncode, messages
