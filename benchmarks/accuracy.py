"""Runs `perbite run` on each benchmark set, and prints how accurate the results are.

    python benchmarks/accuracy.py DATA WORK [SET ...]

A failed state counts as 100% error, and as an overlap of 0. Runs in WORK are resumed.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from perbite_core import query
from perbite_core.geometry.masks import connected_components, iou, union

MANIFESTS = {
    "rendered": "rendered/manifest.csv",
    "top_view": "ecustfd/top_view.csv",
    "two_views": "ecustfd/two_views.csv",
    "leftovers": "leftovers/manifest.csv",
    "fused": "fused/manifest.csv",
    "place_settings": "place_settings/manifest.csv",
    "no_size": "place_settings/manifest.csv",
    "with_depth": "place_settings/with_depth.csv",
    "untouched": "ecustfd/untouched.csv",
    "home": "home/manifest.csv",
    "trays": "trays/manifest.csv",
    "lunch_boxes": "lunch_boxes/manifest.csv",
    "nutrition5k": "nutrition5k/manifest.csv",
}
FIGURES = {
    "failed states": "SELECT count_if(status = 'failed') || ' of ' || count(*) FROM states",
    "state MAPE": """
        SELECT 100 * avg(coalesce(abs(volume_ml / true_volume_ml - 1), 1))
        FROM states WHERE true_volume_ml > 0 HAVING count(volume_ml) > 0""",
    "share eaten, mean error": """
        SELECT printf('%.3f', avg(coalesce(
            abs(consumed_share - 1 + true_after_ml / true_before_ml), 1)))
        FROM pairs WHERE true_before_ml > 0""",
    "pairs with a dish missing or added": """
        SELECT count(*) || ' of ' || (SELECT count(*) FROM pairs) FROM intake
        WHERE missing LIKE 'dish%' HAVING count(*) > 0""",
    "pairs called different meals": """
        SELECT count_if(list_contains(flags, 'different_meal')) || ' of ' || count(*) FROM pairs""",
    "state MAPE before pairing": """
        SELECT 100 * avg(coalesce(abs(raw_volume_ml / true_volume_ml - 1), 1))
        FROM states WHERE true_volume_ml > 0 AND EXISTS (FROM pairs)
        HAVING count(volume_ml) > 0""",
    "state bias %": "SELECT 100 * avg(volume_ml / nullif(true_volume_ml, 0) - 1) FROM states",
    "consumed MAPE": """
        SELECT 100 * avg(coalesce(
            abs((before_ml - after_ml) / (true_before_ml - true_after_ml) - 1), 1))
        FROM pairs WHERE true_before_ml > true_after_ml HAVING count(before_ml) > 0""",
    "consumed MAPE before pairing": """
        SELECT 100 * avg(coalesce(abs(raw_delta_ml / (true_before_ml - true_after_ml) - 1), 1))
        FROM pairs WHERE true_before_ml > true_after_ml HAVING count(before_ml) > 0""",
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
OF_ONE_SET = {
    "place_settings": {
        "state MAPE of a bowl or a mug alone": """
            SELECT 100 * avg(coalesce(abs(volume_ml / true_volume_ml - 1), 1))
            FROM states WHERE tableware NOT LIKE '%plate%'""",
    },
    "with_depth": {
        "consumed MAPE, where over a fifth was eaten": """
            SELECT 100 * avg(coalesce(abs(consumed_ml / (true_before_ml - true_after_ml) - 1), 1))
            FROM pairs WHERE true_after_ml < 0.8 * true_before_ml""",
    },
    "untouched": {
        "change %": """
            SELECT printf('mean %.1f, worst %.1f', avg(change), max(change)) FROM (
                SELECT 100 * coalesce(abs(after_ml / before_ml - 1), 1) AS change FROM pairs)""",
    },
    "home": {
        "bowl or plate right": """
            SELECT count_if(contains(true_kind, kind)) || ' of ' || count(*)
            FROM states JOIN dishes USING (state_id)
            WHERE dish = 1 AND regexp_matches(true_kind, 'bowl|plate')""",
        "failures": "SELECT string_agg(true_kind || ': ' || error, '; ') FROM states",
    },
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


def mask_of(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    image = Image.open(path)
    return np.array(image.resize(shape[::-1], Image.Resampling.NEAREST) if shape else image) > 0


def report_masks(out: Path, manifest: Path) -> None:
    """Against each photo's true mask: of the food, or for `home` of the dishes with their food."""
    sql = (
        "SELECT item, state, status, food_mask_path, plate_mask_path, name FROM states JOIN inputs"
    )
    truth, ious, missed = manifest.with_name("truth"), [], []
    of_dishes = manifest.parent.name == "home"
    for item, state, status, food, plate, name in query(out, f"{sql} USING (item, state)").rows:
        paths = truth / f"{item}_{state}_food.png", (truth / name).with_suffix(".png")
        path = next((one for one in paths if one.exists() and name.endswith(".jpg")), None)
        if path is None or not mask_of(path).any():
            continue
        if status != "done":
            ious.append(0.0)
            continue
        found = mask_of(out / food) | (mask_of(out / plate) & of_dishes)
        ious.append(iou(found, mask_of(path, found.shape)))
        dishes = query(
            out, "SELECT mask_path FROM dishes WHERE item = ? AND state = ?", [item, state]
        )
        covered = union([mask_of(out / one) for (one,) in dishes.rows if one], found.shape)
        foods = connected_components(mask_of(path, found.shape), 20)
        if any(one.mean() > 0.002 and covered[one].mean() < 0.5 for one in foods):
            missed.append(f"{item} {state}")
    if ious:
        print(f"  mean {'dish' if of_dishes else 'food-mask'} IoU: {np.mean(ious):.3f}")
        print(f"  photos with {'a dish' if of_dishes else 'food'} on no dish found: {missed or 0}")


def report_set(name: str, data: Path, out: Path) -> None:
    manifest = data / MANIFESTS[name]
    tableware = manifest.with_name("tableware.csv")
    is_registered = tableware.exists() and name not in ("no_size", "with_depth")
    run(manifest, out, *["--tableware", str(tableware)] * is_registered)
    for figure, sql in (FIGURES | OF_ONE_SET.get(name, {})).items():
        for (value,) in query(out, sql).rows:
            if value is not None:
                print(f"  {figure}: {value:{'.1f' * isinstance(value, float)}}")
    report_masks(out, manifest)


def main(sets: dict[str, Callable[[Path, Path], None]], description: str) -> None:
    """Each of `sets` is given the data's folder and a run's."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(sets)}")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.sets or sets:
        print(name, flush=True)
        sets[name](options.data.resolve(), options.work / name)


if __name__ == "__main__":
    main({name: partial(report_set, name) for name in MANIFESTS}, __doc__)
