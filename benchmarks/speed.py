"""Times every command and the Python API, and the `fast` profile against stock SAM 2.1.

    python -m benchmarks.speed DATA [--parts photo menu commands] [--items 1 100] [--states 1000]

A study of n items is n pairs of real photos, measured by the real models, unless n is above
--most-measured. Then its photos are drawn and its models are stand-ins, so that what is timed is
everything around the models. A stored run of --states states is written straight into a store.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

import perbite_ray
from benchmarks.accuracy import timed_run
from benchmarks.cluster import write_manifest
from perbite_core import measure, query
from perbite_core.inputs.manifest import read_study
from tests import drawn, stored_runs

DIAMETER_MM = 220
Pair = list[Path]


def seconds(work: Callable, *arguments) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def perbite(*arguments) -> None:
    command = [sys.executable, "-m", "perbite_tui", *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode not in (0, 3):
        sys.exit(ended.stderr)


def real_pairs(data: Path, folder: Path) -> dict[str, list[Pair]]:
    items = read_study(data / "leftovers" / "manifest.csv", None).items
    small = [[state.views[0].image for state in item.states] for item in items]
    trays = read_study(data / "trays" / "manifest.csv").items
    return {
        "small": small,
        "12 MP": [[enlarged(one, folder) for one in two] for two in small],
        "tray": [[state.views[0].image for state in item.states] for item in trays],
    }


def enlarged(photo: Path, folder: Path) -> Path:
    image = Image.open(photo)
    factor = (12e6 / np.prod(image.size)) ** 0.5
    image.resize([round(side * factor) for side in image.size]).save(
        folder / photo.name, quality=92
    )
    return folder / photo.name


def stock_sam2() -> Callable[[Path], None]:
    """One encoding and 16 point prompts, with transformers' defaults."""
    import torch
    from transformers import Sam2Model, Sam2Processor

    name = "facebook/sam2.1-hiera-tiny"
    model, processor = Sam2Model.from_pretrained(name), Sam2Processor.from_pretrained(name)

    @torch.inference_mode()
    def segment(photo: Path) -> None:
        image = Image.open(photo).convert("RGB")
        steps = np.linspace(0.2, 0.8, 4).tolist()
        points = [[[x * image.width, y * image.height]] for x in steps for y in steps]
        inputs = processor(images=image, input_points=[points], return_tensors="pt")
        processor.post_process_masks(model(**inputs).pred_masks, inputs["original_sizes"])

    return segment


def time_against_stock(pairs: dict[str, list[Pair]], items: int, folder: Path) -> None:
    stock = stock_sam2()
    for size, of_size in pairs.items():
        befores = [before for before, _ in of_size[:6]]
        stock_s, warm_s = (
            statistics.median([seconds(work, photo) for photo in befores][1:])
            for work in (stock, lambda photo: measure([photo], DIAMETER_MM))
        )
        command = ("measure", *of_size[0], "--plate-diameter", DIAMETER_MM)
        cold_s = statistics.median(seconds(perbite, *command) for _ in range(3))
        run_s, peak_gb = timed_run(study_of(of_size, items, folder / size), folder / size / "run")
        print(f"{size}: stock SAM {stock_s:.2f} s a photo; a run peaks at {peak_gb:.2f} GB")
        for name, ours_s in (
            (f"run of {items} pairs, for each photo", run_s / (2 * items)),
            ("one photo from Python, with models loaded", warm_s),
            ("measure, a pair from cold", cold_s),
        ):
            print(f"  {name}: {ours_s:.2f} s, {stock_s / ours_s:.1f} times as fast", flush=True)


def time_menu(data: Path, pairs: list[Pair], folder: Path, foods: int = 500) -> None:
    """With any food of a large menu allowed, against no menu."""
    examples = sorted(data.glob("nutrition5k/photos/*"))
    rows = [f"dish {n},{photo}" for n, photo in zip(range(foods), cycle(examples))]
    (table := folder / "menu.csv").write_text("\n".join(["food,example", *rows]))
    once_s = seconds(lambda: measure(pairs[0], DIAMETER_MM, foods=table))
    timings = [
        [seconds(partial(measure, foods=menu), pair, DIAMETER_MM) for menu in (None, table)]
        for pair in pairs
    ]
    plain_s, named_s = np.mean(timings, axis=0) / 2
    print(f"a tray's photo: {plain_s:.2f} s, and {named_s:.2f} s with a menu of {foods} foods")
    print(f"  the first pair, with the menu's examples: {once_s:.0f} s", flush=True)


def time_commands() -> None:
    report("--help", perbite, "--help")
    report("doctor", perbite, "doctor")
    report("fetch, with nothing missing", perbite, "fetch")


def study_of(pairs: list[Pair], items: int, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    rows = (
        [f"meal{number}", state, photo, DIAMETER_MM]
        for number, pair in zip(range(items), cycle(pairs))
        for state, photo in zip(("before", "after"), pair, strict=True)
    )
    return write_manifest(folder, rows)


def time_study(pairs: list[Pair], items: int, folder: Path) -> None:
    command = ("run", study_of(pairs, items, folder), "--out", folder / "run")
    print(f"  run: {seconds(perbite, *command):.1f} s", flush=True)
    report("  run again, with nothing to do", perbite, *command)


def time_drawn_study(items: int, folder: Path) -> None:
    pair = [drawn.draw(folder / f"{radius_mm}.jpg", radius_mm) for radius_mm in (40, 25)]
    rows = ([f"meal{n // 2}", n % 2, pair[n % 2], drawn.DIAMETER_MM] for n in range(2 * items))
    manifest = write_manifest(folder, rows)

    def run() -> None:
        perbite_ray.run(manifest, folder / "run", settings=drawn.stand_in_settings())

    print(f"  perbite_ray.run: {seconds(run):.1f} s", flush=True)
    report("  perbite_ray.run again, with nothing to do", run)


def time_reading(run: Path) -> None:
    total = "SELECT count(*), sum(consumed_ml) FROM pairs"
    report("  status", perbite, "status", run)
    report("  sql", perbite, "sql", run, total)
    report("  query, from Python", query, run, total)
    report("  report", perbite, "report", run)
    report("  export", perbite, "export", run, "--to", run.with_name("tables"))
    volumes = run.with_name("volumes.csv")
    rows = query(run, "SELECT item, state, volume_ml, raw_volume_ml FROM states").rows
    lines = [",".join(map(str, row)) for row in rows if None not in row]
    volumes.write_text("\n".join(["item,state,volume_ml,true_volume_ml", *lines]))
    report("  score", perbite, "score", volumes)


def report(name: str, work: Callable, *arguments) -> None:
    """The median of three, unless the first takes over two seconds."""
    timings = [seconds(work, *arguments)]
    timings += [seconds(work, *arguments) for _ in range(2 * (timings[0] < 2))]
    print(f"{name}: {statistics.median(timings):.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="*", default=["photo", "menu", "commands"])
    parser.add_argument("--items", type=int, nargs="*", default=[1, 100, 1000])
    parser.add_argument("--pairs", type=int, default=100, help="in the runs against stock SAM")
    parser.add_argument("--most-measured", type=int, default=1000)
    parser.add_argument("--sizes", nargs="*", default=["small", "12 MP"])
    parser.add_argument("--states", type=int, nargs="*", default=[100_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pairs = real_pairs(options.data.resolve(), Path(scratch))
        if "commands" in options.parts:
            time_commands()
        for items in options.items:
            for size in options.sizes if items <= options.most_measured else ["drawn"]:
                print(f"{items} items, {size}")
                folder = Path(tempfile.mkdtemp(dir=scratch))
                if size == "drawn":
                    time_drawn_study(items, folder)
                else:
                    time_study(pairs[size], items, folder)
                time_reading(folder / "run")
        for states in options.states:
            print(f"a stored run of {states} states")
            run = stored_runs.finished_run(
                Path(tempfile.mkdtemp(dir=scratch)) / "run", stored_runs.study(states // 2)
            )
            stored_runs.add_files(run, 100)
            time_reading(run.path)
        if "menu" in options.parts:
            time_menu(options.data.resolve(), pairs["tray"], Path(scratch))
        if "photo" in options.parts:
            time_against_stock(pairs, options.pairs, Path(scratch))


if __name__ == "__main__":
    main()
