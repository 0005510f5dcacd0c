"""What Ray and the store cost. Run from the checkout, on a quiet machine:

python -m benchmarks.cluster photos DATA [--photos 200]    Ray against a plain process pool
python -m benchmarks.cluster memory DATA [--photos 40]     peak memory of a real run
python -m benchmarks.cluster waiting [--states 10000] [--workers 8] [--stage-ms 0]
"""

import argparse
import csv
import itertools
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil

import perbite_ray
from perbite_core.execution.inline import InlineRunner
from perbite_core.inputs.manifest import read_study
from perbite_core.records.study import Item
from perbite_core.settings import Settings
from perbite_core.store.folder import RunFolder
from perbite_core.store.relations import connect
from perbite_ray import session

REAL_SETS = ("leftovers/manifest.csv", "ecustfd/top_view.csv")


def write_manifest(folder: Path, rows) -> Path:
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["item", "state", "image", "plate_diameter_mm"])
        writer.writerows(rows)
    return folder / "manifest.csv"


def real_manifest(data: Path, photos: int, folder: Path) -> Path:
    """The sets are gone through again if they are too small. A repeat is measured afresh."""
    items = [item for name in REAL_SETS for item in read_study(data / name, None).items]
    rows = (
        [f"meal{number}", state.name, state.views[0].image, item.sizes.plate_diameter_mm]
        for number, item in enumerate(itertools.cycle(items))
        for state in item.states
    )
    return write_manifest(folder, itertools.islice(rows, photos))


def sql(out: Path, query: str) -> list:
    with connect(RunFolder(out)) as database:
        return database.execute(query).fetchall()


def measure_in_pool(item: Item) -> list[float | None]:
    import cv2

    from perbite_core.pipeline import measure_item

    cv2.setNumThreads(1)
    runners = [InlineRunner()] * len(item.states)
    return [one.volume_ml for one in InlineRunner.finish(measure_item(item, Settings(), runners))]


def photos(options: argparse.Namespace, folder: Path) -> None:
    """Each side is timed from nothing to its last result. Only Ray's also writes a store."""
    manifest = real_manifest(options.data, options.photos, folder)
    start = time.perf_counter()
    with (
        patch.dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1"),
        ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool,
    ):
        results = pool.map(measure_in_pool, read_study(manifest, None).items)
        pool_volumes = list(itertools.chain.from_iterable(results))
    pool_s, start = time.perf_counter() - start, time.perf_counter()
    perbite_ray.run(manifest, folder / "run")
    ray_s = time.perf_counter() - start

    ray_volumes = [volume for (volume,) in sql(folder / "run", "SELECT volume_ml FROM states")]
    same = sum(a == b for a, b in zip(pool_volumes, ray_volumes, strict=True))
    print(f"{options.photos} photos, {ray_volumes.count(None)} failed, {same} volumes identical")
    print(f"process pool {pool_s:.1f} s, Ray {ray_s:.1f} s: {pool_s / ray_s:.1%} of its throughput")


def memory(options: argparse.Namespace, folder: Path) -> None:
    manifest = real_manifest(options.data, options.photos, folder)
    command = [sys.executable, "-m", "perbite_tui", "run", manifest, "--out", folder / "run"]
    driver, peak_rss, peak_pss = psutil.Popen(command, stdout=subprocess.DEVNULL), 0, 0
    while driver.poll() is None:
        with suppress(psutil.NoSuchProcess):
            uses = [one.memory_full_info() for one in (driver, *driver.children(recursive=True))]
            peak_rss = max(peak_rss, sum(use.rss for use in uses))
            peak_pss = max(peak_pss, sum(use.pss for use in uses))
        time.sleep(0.5)
    print(f"{options.photos} photos, exit status {driver.returncode}")
    print(f"peak over all processes: RSS {peak_rss / 1e9:.2f} GB, PSS {peak_pss / 1e9:.2f} GB")


def waiting(options: argparse.Namespace, folder: Path) -> None:
    from benchmarks.waiting import record_outputs, waiting_scheduler
    from tests.drawn import DIAMETER_MM, stand_in_settings

    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Or recording the outputs would load PyTorch.
    states, readings = options.states, []
    for number in range(states):
        (folder / f"{number}.jpg").write_text(str(number))
    rows = ([f"m{n // 2}", n % 2, f"{n}.jpg", DIAMETER_MM] for n in range(states))
    manifest, outputs = write_manifest(folder, rows), record_outputs(folder, options.blob_bytes)

    def timed_run(address: str | None) -> str:
        wall, cpu = time.perf_counter(), time.process_time()
        perbite_ray.run(manifest, folder / "run", settings=stand_in_settings(), address=address)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        return (
            f"{wall:.1f} s; {1e3 * wall / states:.2f} ms a state, {1e3 * cpu / states:.2f} of CPU"
        )

    with session.private(gpus=(), cpus=options.workers):
        scheduler = waiting_scheduler(outputs, options.stage_ms / 1000, options.workers, readings)
        with patch("perbite_ray.scheduler.Scheduler", scheduler):
            whole = timed_run("auto")
    ((done,),) = sql(folder / "run", "SELECT count(*) FROM states WHERE status = 'done'")
    print(f"{done} of {states} states, {options.workers} workers, {options.stage_ms} ms a stage")
    print(f"whole run: {whole}\nresuming it: {timed_run(None)}")
    print(
        f"driver's peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6 * 1.024:.2f} GB"
    )
    if len(readings) < 2:
        sys.exit("The run ended before every worker had started. Give it more --states.")
    wall_s, driver_s, loop_s, busy_s, steady = (
        last - first for first, last in zip(*map(astuple, readings), strict=True)
    )
    print(
        f"with every worker started: {steady / wall_s:.0f} states a second, "
        f"workers {busy_s / wall_s / options.workers:.1%} busy; driver CPU "
        f"{1e3 * driver_s / steady:.2f} ms a state, {1e3 * loop_s / steady:.2f} in its main loop"
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    commands = parser.add_subparsers(required=True)
    for benchmark, count in ((photos, 200), (memory, 40)):
        command = commands.add_parser(benchmark.__name__)
        command.add_argument("data", type=Path, help="the folder of benchmark sets")
        command.add_argument("--photos", type=int, default=count)
        command.set_defaults(benchmark=benchmark)
    command = commands.add_parser("waiting")
    command.add_argument("--states", type=int, default=10_000)
    command.add_argument("--workers", type=int, default=8)
    command.add_argument("--stage-ms", type=float, default=0)
    command.add_argument("--blob-bytes", type=int, default=2000, help="most bytes of any one file")
    command.set_defaults(benchmark=waiting)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        options.benchmark(options, Path(folder))


if __name__ == "__main__":
    main()
