"""Runs `perbite run` on each benchmark set, and prints how accurate the results are.

    python benchmarks/accuracy.py DATA WORK [SET ...]

A failed state counts as 100% error, and as an overlap of 0. Runs in WORK are resumed.
"""

import argparse
import csv
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from perbite_core import query
from perbite_core.geometry.masks import iou

MANIFESTS = {
    "rendered": "rendered/manifest.csv",
    "top_view": "ecustfd/top_view.csv",
    "two_views": "ecustfd/two_views.csv",
    "leftovers": "leftovers/manifest.csv",
    "fused": "fused/manifest.csv",
}
UNMEASURABLE = ("ecustfd/no_plate/*", "trays/photos/tray[12].jpg")
FIGURES = {
    "failed states": "SELECT count_if(status = 'failed') || ' of ' || count(*) FROM states",
    "state MAPE": """
        SELECT 100 * avg(coalesce(abs(volume_ml / true_volume_ml - 1), 1))
        FROM states WHERE true_volume_ml > 0""",
    "state MAPE before pairing": """
        SELECT 100 * avg(coalesce(abs(raw_volume_ml / true_volume_ml - 1), 1))
        FROM states WHERE true_volume_ml > 0 AND EXISTS (FROM pairs)""",
    "state bias %": "SELECT 100 * avg(volume_ml / nullif(true_volume_ml, 0) - 1) FROM states",
    "consumed MAPE": """
        SELECT 100 * avg(coalesce(
            abs((before_ml - after_ml) / (true_before_ml - true_after_ml) - 1), 1))
        FROM pairs WHERE true_before_ml > true_after_ml""",
    "consumed MAPE before pairing": """
        SELECT 100 * avg(coalesce(abs(raw_delta_ml / (true_before_ml - true_after_ml) - 1), 1))
        FROM pairs WHERE true_before_ml > true_after_ml""",
    "raw violations": "SELECT count_if(NOT monotonic) || ' of ' || count(*) FROM pairs",
    "mean Chamfer mm": "SELECT avg(chamfer_mm) FROM states",
    "state intervals cover %": """
        SELECT 100 * avg(coalesce(
            true_volume_ml BETWEEN volume_low_ml AND volume_high_ml, false)::INT)
        FROM states WHERE true_volume_ml > 0 HAVING count(volume_low_ml) > 0""",
    "consumed intervals cover %": """
        SELECT 100 * avg(coalesce(true_before_ml - true_after_ml
            BETWEEN consumed_low_ml AND consumed_high_ml, false)::INT)
        FROM pairs WHERE true_after_ml IS NOT NULL HAVING count(consumed_low_ml) > 0""",
}


def timed_run(manifest: Path, out: Path, *options: str) -> tuple[float, float]:
    """Its seconds, and the peak of its processes' summed resident memory in GB."""
    command = [sys.executable, "-m", "perbite_tui", "run", manifest, "--out", out, *options]
    start, peak_bytes = time.perf_counter(), 0
    driver = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while driver.poll() is None:
        try:
            family = [driver, *driver.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(one.memory_info().rss for one in family))
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.5)
    if driver.returncode not in (0, 3):
        sys.exit(driver.stderr.read())
    return time.perf_counter() - start, peak_bytes / 1e9


def run(manifest: Path, out: Path, *options: str) -> None:
    print("  {:.0f} s; peak summed RSS {:.2f} GB".format(*timed_run(manifest, out, *options)))


def mask_overlaps(out: Path, truth: Path) -> list[float]:
    ious = []
    for item, state, path, status in query(
        out, "SELECT item, state, food_mask_path, status FROM states"
    ).rows:
        if (true_path := truth / f"{item}_{state}_food.png").exists():
            masks = (
                np.array(Image.open(one).convert("L")) > 127
                for one in (out / (path or ""), true_path)
            )
            ious.append(iou(*masks) if status == "done" else 0.0)
    return ious


def report_set(manifest: Path, out: Path) -> None:
    run(manifest, out)
    for name, sql in FIGURES.items():
        for (value,) in query(out, sql).rows:
            if value is not None:
                print(
                    f"  {name}: {value:.1f}" if isinstance(value, float) else f"  {name}: {value}"
                )
    if ious := mask_overlaps(out, manifest.with_name("truth")):
        print(f"  mean food-mask IoU: {np.mean(ious):.3f}")


def report_refusals(data: Path, out: Path) -> None:
    manifest = out.with_suffix(".csv")
    photos = [photo for pattern in UNMEASURABLE for photo in sorted(data.glob(pattern))]
    with manifest.open("w", newline="") as file:
        rows = [(f"{one.parent.name}/{one.stem}", one.resolve(), 220) for one in photos]
        csv.writer(file).writerows([("item", "before", "plate_diameter_mm"), *rows])
    run(manifest, out)
    for item, error in query(out, "SELECT item, error FROM states").rows:
        print(f"  {item}: {error or 'MEASURED, WRONGLY'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(MANIFESTS)}, refusals")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.sets or [*MANIFESTS, "refusals"]:
        print(name, flush=True)
        if name == "refusals":
            report_refusals(options.data, options.work / name)
        else:
            report_set(options.data / MANIFESTS[name], options.work / name)


if __name__ == "__main__":
    main()
