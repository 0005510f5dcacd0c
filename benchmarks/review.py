"""How much of the error the review queue puts first, and how quickly its page answers.

    python -m benchmarks.review queue RUN ...
    python -m benchmarks.review page [--states 100000]

`queue` takes runs with truth, such as those that `benchmarks.accuracy` leaves.
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from perbite_core import query
from tests import stored_runs

_SHARE_OF_ERROR = """
    WITH errors AS (
        SELECT item, abs(coalesce(arg_max_null(error_ml, scope = 'consumed'), max(true_ml))) AS e
        FROM comparisons GROUP BY item
    ), ranked AS (
        SELECT e, rank, row_number() OVER (ORDER BY e DESC) AS best, count(*) OVER () AS n
        FROM errors JOIN review_queue USING (item)
    )
    SELECT max(n), 100 * sum(e * (rank <= ceil(n / 10))::INT) / sum(e),
        100 * sum(e * (best <= ceil(n / 10))::INT) / sum(e)
    FROM ranked"""
_MS_UNTIL_ANOTHER_MEAL = """key => new Promise(resolve => {
    const began = performance.now();
    new MutationObserver(() => requestAnimationFrame(() => resolve(performance.now() - began)))
        .observe(document.getElementById("pictures"), { childList: true });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


def report_queue(runs: list[Path]) -> None:
    for run in runs:
        figures = query(run, _SHARE_OF_ERROR).rows[0]
        print(run.name, "{} meals: {:.0f}% of the error; at best {:.0f}%".format(*figures))


def time_page(states: int) -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        run = stored_runs.finished_run(Path(folder), stored_runs.study(states // 2))
        stored_runs.add_files(run, 100)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        command, began = (
            [sys.executable, "-m", "perbite_tui", "review", folder],
            time.perf_counter(),
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            page.goto(server.stdout.readline())
            page.wait_for_selector("#foods tr")
            print(f"first meal after {time.perf_counter() - began:.1f} s")
            for name, key in (("next", "n"), ("accept", "y"), ("all eaten", "e")):
                times_ms = []
                for _ in range(7):
                    page.wait_for_selector("body[aria-busy=false]")
                    page.wait_for_timeout(1000)  # A reviewer's glance.
                    times_ms.append(page.evaluate(_MS_UNTIL_ANOTHER_MEAL, key))
                print(f"{name}: median {median(times_ms):.0f} ms, slowest {max(times_ms):.0f}")
            server.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["queue", "page"])
    parser.add_argument("runs", type=Path, nargs="*")
    parser.add_argument("--states", type=int, default=100_000)
    options = parser.parse_args()
    report_queue(options.runs) if options.what == "queue" else time_page(options.states)
