"""How quickly the dashboard paints and answers, in a real terminal, on a large run that is live.

python -m benchmarks.dashboard [--states 100000] [--only watch|sql|report]
"""

import argparse
import fcntl
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from perbite_core.store.folder import RunFolder
from perbite_core.store.journal import Journal
from perbite_core.store.relations import connect
from perbite_core.store.schema import Line
from perbite_tui.report.page import report_html
from tests import stored_runs

_STYLES = re.compile(rb"\x1b\[[0-9;?]*[a-zA-Z]")
# A key, and what the screen shows once it has been answered.
_KEYS = {
    "down": ("j", "2 of "),
    "page down": ("\x1b[6~", "18 of "),
    "end": ("G", "queued"),
    "home": ("g", "meal 0 "),
    "sort by item": ("s", "meal 1000 "),
    "sort by volume": ("s", "by before"),
    "filter": ("f", "showing flagged"),
    "open search": ("/", "Search items"),
    "search": ("7", "“7”"),
    "leave search": ("\r", "ok"),
    "open a pair": ("\r", "esc back"),
    "back": ("q", "enter open"),
    "help": ("?", "Keys and columns"),
    "leave help": ("q", "enter open"),
    "accuracy": ("a", "esc back"),
}


class Terminal:
    def __init__(self, run: Path) -> None:
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        command = [sys.executable, "-m", "perbite_tui", "watch", str(run)]
        self.process = psutil.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)

    def seconds_until(self, text: str, key: str = "") -> float:
        began, seen = time.perf_counter(), b""
        os.write(self._ours, key.encode())
        while text.encode() not in _STYLES.sub(b"", seen):
            if time.perf_counter() > began + 20:
                raise TimeoutError(f"The screen never showed {text!r}.")
            seen += self._read(1)
        return time.perf_counter() - began

    def rest(self, seconds: float) -> None:
        until = time.perf_counter() + seconds
        while (left := until - time.perf_counter()) > 0:
            self._read(left)

    def cpu_s(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def _read(self, wait_s: float) -> bytes:
        ready = select.select([self._ours], [], [], wait_s)[0]
        return os.read(self._ours, 1 << 16) if ready else b""


def record(journal: Journal, line: Line) -> None:
    """As a run does: a line for each stage begun, one for the state and one for its item."""
    for stage in stored_runs.STAGES:
        journal.append(stored_runs.unfinished(line, stage))
    journal.append(line | {"settled": False})
    journal.append(line)


def time_watch(run: RunFolder, journal: Journal, remaining: list[Line]) -> None:
    ended = threading.Event()

    def keep_running() -> None:
        for line in remaining:
            if ended.wait(0.05):
                return
            record(journal, line)

    writer = threading.Thread(target=keep_running)
    writer.start()
    terminal = Terminal(run.path)
    try:
        frame_s = terminal.seconds_until("q quit")
        rows_s = frame_s + terminal.seconds_until("meal 0 ")
        print(f"frame {frame_s:.2f} s, rows {rows_s:.2f} s, {terminal.cpu_s():.2f} CPU s")
        times_ms = {}
        for name, (key, text) in _KEYS.items():
            terminal.rest(2 if name == "back" else 0.4)
            cpu_s = terminal.cpu_s()
            times_ms[name] = 1000 * terminal.seconds_until(text, key)
            print(
                f"{name}: {times_ms[name]:.0f} ms, {1000 * (terminal.cpu_s() - cpu_s):.0f} CPU ms"
            )
        print(f"median key {statistics.median(times_ms.values()):.0f} ms")
        print(f"accuracy figures after a further {terminal.seconds_until('Volume error'):.2f} s")
        terminal.seconds_until("enter open", "q")
        cpu_s = terminal.cpu_s()
        terminal.rest(5)
        memory_mb = terminal.process.memory_info().rss / 1e6
        print(f"following: {(terminal.cpu_s() - cpu_s) / 5:.0%} of a core, {memory_mb:.0f} MB")
    finally:
        ended.set()
        writer.join()
        terminal.process.kill()


def time_sql(run: RunFolder, phase: str) -> None:
    began = time.perf_counter()
    command = [sys.executable, "-m", "perbite_tui", "sql", str(run.path), "SELECT 1"]
    subprocess.run(command, check=True, capture_output=True)
    print(f"{phase}: perbite sql 'SELECT 1' {time.perf_counter() - began:.2f} s")
    with connect(run) as database:
        for relation in (
            "_lines",
            "metrics",
            "metric_intervals",
            "pair_metrics",
            "chamfer_metrics",
            "portions",
            "food_intake",
            "intake",
        ):
            began, cpu_s = time.perf_counter(), time.process_time()
            database.execute(f"FROM {relation} ORDER BY 1 LIMIT 4").fetchall()
            wall_s, cpu_s = time.perf_counter() - began, time.process_time() - cpu_s
            print(f"{phase}: {relation} {wall_s:.2f} s, {cpu_s:.2f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=100_000)
    parser.add_argument("--only", choices=["watch", "sql", "report"], default="watch")
    options = parser.parse_args()
    lines = stored_runs.numbered(stored_runs.study(options.states // 2))
    with (
        TemporaryDirectory() as folder,
        stored_runs.live_run(Path(folder), lines) as (run, journal),
    ):
        stored_runs.add_files(run, 100)
        for line in lines[:-1000]:
            record(journal, line)
        if options.only == "watch":
            time_watch(run, journal, lines[-1000:])
        elif options.only == "sql":
            time_sql(run, "live")
            journal.close()
            time_sql(run, "ended")
        else:
            journal.close()
            cpu_s, size_mb = time.process_time(), len(report_html(run).encode()) / 1e6
            print(f"report: {size_mb:.1f} MB in {time.process_time() - cpu_s:.1f} CPU s")


if __name__ == "__main__":
    main()
