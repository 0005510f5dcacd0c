import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import wraps

import pytest

from perbite_core.store.board import Board
from perbite_core.store.folder import RunFolder
from perbite_tui.dashboard.app import Dashboard
from tests import stored_runs
from tests.stored_runs import files_of, finished_run, live_run, numbered, pair, state, unfinished
from tests.tui.invoking import perbite

ODD_NAME = "rice [/b]\x1b[2J"


class User:
    def __init__(self, pilot) -> None:
        self._pilot, self.press = pilot, pilot.press

    def lines(self) -> list[str]:
        strips = self._pilot.app.screen._compositor.render_strips()
        return [" ".join(strip.text.split()) for strip in strips]

    async def sees(self, *texts: str) -> None:
        for _ in range(1000):
            if all(text in "\n".join(self.lines()) for text in texts):
                return
            await self._pilot.pause(0.02)
        pytest.fail("\n".join([f"Expected {texts} in:", *self.lines()]))

    async def submits(self, text: str) -> None:
        self._pilot.app.focused.value = text
        await self.press("enter")


@asynccontextmanager
async def watching(run: RunFolder, size=(80, 24)):
    async with Dashboard(Board(run)).run_test(size=size) as pilot:
        yield User(pilot)


def asynchronous(test):
    return wraps(test)(lambda *args, **kwargs: asyncio.run(test(*args, **kwargs)))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    measured = files_of(100) | {
        "scale_source": "plate_rim",
        "evidence": json.dumps({"rim_visible_share": 0.83}),
        "cleanup": [{"name": "fill holes", "volume_change_ml": 1.5, "detail": "2 holes"}],
        "stages": [
            {"stage": "segment", "node": "north", "device": "cpu", "attempts": 2, "seconds": 3.5}
        ],
        "labels": json.dumps({"participant": "Åsa"}),
    }
    intervals = {
        "volume_low_ml": 30,
        "volume_high_ml": 55,
        "consumed_low_ml": 41,
        "consumed_high_ml": 77,
    }
    lines = [
        state("pie", "before", 100, 125, chamfer_mm=4, **measured),
        state("pie", "after", 40, 50, chamfer_mm=9.5, **measured, **intervals),
        state("grown", "before", 50),
        state("grown", "after", 70, flags=["refill"]),
        *pair(ODD_NAME, (300, None)),
        *pair("stew", (200, 20), flags=["low_view"]),
        *(state("soup", str(n), 90 - 30 * n, frame_time_s=12.5 * n) for n in range(3)),
        state("scraps", "after", 7),
    ]
    folder = finished_run(tmp_path_factory.mktemp("run"), lines)
    stored_runs.add_files(folder, 100)
    return folder


@pytest.mark.parametrize("no_color", [False, True])
@asynchronous
async def test_every_result_is_in_words_at_80_by_24(run, monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", "1") if no_color else monkeypatch.delenv("NO_COLOR", False)
    async with watching(run) as user:
        await user.sees(
            "FINISHED",
            "100% 12 of 12 states, 1 failed, 3 flagged",
            "Worst Chamfer mm: pie after 9.5, pie before 4.0",
            "> pie 100.0 40.0 60.0 60% ok 9.5",
            "grown 50.0 70.0 0.0 0% GREW",
            "rice [/b]\\x1b[2J 300.0 FAILED",
            "stew 200.0 20.0 180.0 90% ok low_view",
            "1>2 soup 60.0 30.0 30.0 50% ok",
            "scraps 7.0",
        )
        await user.press("question_mark")
        await user.sees("Sort by the next column")


@asynchronous
async def test_sort_filter_and_search(run):
    async with watching(run) as user:
        await user.sees("1 of 7")
        await user.press("s", "s")
        await user.sees("by before, descending", "> rice")
        await user.press("r")
        await user.sees("> scraps")
        await user.press("f")
        await user.sees("1 of 2 · showing flagged", "> grown", "stew")
        await user.press("f")
        await user.sees("1 of 1 · showing failed", "> rice")
        await user.press("escape", "slash", "å", "s", "enter")
        await user.sees("1 of 1 · showing all", "> pie")
        await user.press("slash")
        await user.submits("' OR [/b] %")
        await user.sees("No pair matches", "' OR [/b] %")


@asynchronous
async def test_a_pair_opens_with_its_pictures_and_evidence(run):
    async with watching(run, size=(80, 70)) as user:
        await user.sees("> pie")
        await user.press("enter")
        await user.sees(
            "before 100.0 ml → after 40.0 ml, eaten 60.0 ml (90%: 41.0 to 77.0)",
            "before: photo after: photo\n▀▀▀",
            "before: mesh after: mesh\n▀▀▀",
            "90% interval ml 30.0 to 55.0",
            "rim visible share 0.83 0.83",
            "before fill holes 1.50 2 holes",
            "after segment north cpu 2 3.50",
        )
        await user.press("escape", "down", "down", "enter")
        await user.sees("rice [/b]\\x1b[2J", "after FAILED: No plate was found. Retake the photo.")
        await user.press("escape", "j", "j", "enter")
        await user.sees("Depletion, ml", "0 seconds 25", "frame time s 0.00 12.50")
        assert "".join(user.lines()).count("●") == 1 + 3


@asynchronous
async def test_accuracy_shows_the_metrics_and_a_plot(run):
    async with watching(run) as user:
        await user.sees("> pie")
        await user.press("a")
        await user.sees("all 2 0 20.00 20.00 17.50 19.04", "consumed 1 0 20.00", "true ml")
        assert ["".join(user.lines()).count(mark) for mark in "●○◆"] == [2, 2, 2]
        await user.press("end")
        await user.sees("Worst Chamfer", "pie after 9.50 20.00")


@asynchronous
async def test_the_sql_pane_only_reads_and_can_be_interrupted(run, tmp_path):
    async with watching(run) as user:
        await user.press("colon")
        await user.submits(f"COPY states TO '{tmp_path}/out.csv'")
        await user.sees("read-only")
        assert list(tmp_path.iterdir()) == []
        await user.submits("SELECT sum(hash(range)) FROM range(10000000000000)")
        await user.sees("Running.")
        await user.press("escape")
        await user.sees("Interrupted.")
        await user.submits('SELECT item AS "[/x]", before_ml FROM pairs WHERE before_ml = 300')
        await user.sees("1 row in", "[/x] before_ml", "rice [/b]\\x1b[2J 300.00")
        # Quitting must not wait for this one.
        await user.submits("SELECT sum(hash(range)) FROM range(10000000000000)")
        await user.sees("Running.")


@asynchronous
async def test_a_live_run_is_followed_and_a_dead_one_is_shown_as_stopped(tmp_path):
    lines = numbered(stored_runs.study(400, truth=False))
    with live_run(tmp_path, lines) as (run, journal):
        async with watching(run) as user:
            await user.sees("RUNNING", "workers 3: north 2, south 1", "> meal 0 queued queued")
            journal.append(lines[0] | {"volume_ml": 123.4})
            journal.append(unfinished(lines[1], "segment"))
            await user.sees("> meal 0 123.4 segment", "1 of 800 states", "states/min", " left")
            await user.press("end")
            await user.sees("> meal 399", "400 of 400")
            await user.press("q")
        assert run.phase() == "running"
    async with watching(run) as user:
        await user.sees("STOPPED", "resumes it", "> meal 0 123.4 stopped")


def test_watch_needs_a_terminal(run):
    outcome = perbite("watch", run.path)
    assert (outcome.status, "perbite status" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("perbite_tui.cli", {"duckdb", "textual", "numpy", "jinja2"}),
        (
            "perbite_tui.dashboard.app, perbite_tui.dashboard.detail, "
            "perbite_core.reporting.mesh_scene",
            {"torch", "ray", "open3d"},
        ),
    ],
)
def test_nothing_slow_is_imported_early(modules, unwanted):
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert unwanted.isdisjoint(loaded.stdout.split())
