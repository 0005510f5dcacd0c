"""Times the `fast` profile against stock SAM 2.1, and the commands that people wait for.

python benchmarks/speed.py DATA
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import perbite_tui
from perbite_core import measure

DEMO = Path(perbite_tui.__file__).with_name("demo")


def median_s(work: Callable, arguments: list) -> float:
    seconds = []
    for argument in arguments:
        start = time.perf_counter()
        work(argument)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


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


def time_commands(folder: Path) -> None:
    def perbite(arguments: list) -> None:
        command = [sys.executable, "-m", "perbite_tui", *arguments]
        subprocess.run(command, capture_output=True, check=True)

    run, pair = folder / "run", [DEMO / f"roll_{state}.jpg" for state in ("before", "after")]
    for name, arguments, repeats in (
        ("demo, 8 photos", ["demo", "--out", run], 1),
        ("demo again, with nothing to do", ["demo", "--out", run], 1),
        ("measure, a pair from cold", ["measure", *pair, "--plate-diameter", "24cm"], 1),
        ("--help", ["--help"], 3),
        ("status", ["status", run], 3),
        ("sql", ["sql", run, "FROM pairs"], 3),
        ("report", ["report", run], 1),
        ("export", ["export", run, "--to", folder / "tables"], 1),
    ):
        print(f"{name}: {median_s(perbite, [arguments] * repeats):.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    small = sorted((parser.parse_args().data / "leftovers" / "photos").iterdir())[:3]
    with tempfile.TemporaryDirectory() as scratch:
        time_commands(Path(scratch))
        large = [Path(scratch, photo.name) for photo in small]
        for photo, copy in zip(small, large, strict=True):
            image = Image.open(photo)
            image.resize(
                [round(side * (12e6 / np.prod(image.size)) ** 0.5) for side in image.size]
            ).save(copy)
        stock = stock_sam2()
        stock(small[0])
        measure(small[:1], 220)
        for name, photos in (("small photos", small), ("12-megapixel photos", large)):
            ours_s, stock_s = (
                median_s(lambda one: measure([one], 220), photos),
                median_s(stock, photos),
            )
            print(f"{name}: {ours_s:.2f} s against {stock_s:.2f} s, ratio {stock_s / ours_s:.1f}")


if __name__ == "__main__":
    main()
