"""Runs `perbite run` on the sets that have truth for each food, and prints how accurate it is.

    python -m benchmarks.foods DATA WORK [SET ...]

A true food that is missed counts as an overlap of 0, and as an error of 100%. Where foods have no
names, each true one is matched to one measured one, for all the item's states together. WORK may be
that of benchmarks/accuracy.py, whose runs are then reused.
"""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from benchmarks.accuracy import main, mask_of, run
from perbite_core import query
from perbite_core.geometry.masks import iou

Masks = dict[str, dict[str, np.ndarray]]
"""Of one item: by food, and then by state."""


def masks_of(out: Path, truth: Path) -> dict[str, tuple[Masks, Masks]]:
    """For each item, the true masks by label and the measured ones by name."""
    items = defaultdict(lambda: (defaultdict(dict), defaultdict(dict)))
    shapes = {}
    for item, state, name in query(out, "SELECT item, state, name FROM inputs").rows:
        labels = np.array(Image.open((truth / name).with_suffix(".png")))
        shapes[item, state] = labels.shape
        for label in np.unique(labels[labels > 0]):
            items[item][0][str(label)][state] = labels == label
    sql = (
        "SELECT item, state, food, mask_path FROM portions WHERE mask_path NOTNULL AND food NOTNULL"
    )
    for item, state, food, path in query(out, sql).rows:
        own = items[item][1][food]
        own[state] = mask_of(out / path, shapes[item, state]) | own.get(state, False)
    return items


def overlaps(true: dict[str, np.ndarray], found: dict[str, np.ndarray]) -> list[float]:
    return [iou(mask, found[state]) if state in found else 0 for state, mask in true.items()]


def matched(true: Masks, found: Masks) -> dict[str, str]:
    scores = np.array(
        [[sum(overlaps(one, own)) for own in found.values()] for one in true.values()]
    )
    pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
    return {[*true][row]: [*found][column] for row, column in pairs if scores[row, column]}


def report_trays(data: Path, out: Path, with_menu: bool) -> None:
    table = data / "trays" / "foods.csv"
    run(table.with_name("manifest.csv"), out, *["--foods", str(table)] * with_menu)
    names = {row["true_label"]: row["food"] for row in csv.DictReader(table.open())}
    ious, named_right = defaultdict(list), []
    for true, found in masks_of(out, table.with_name("truth")).values():
        partners = names if with_menu else matched(true, found)
        for label, masks in true.items():
            own = overlaps(masks, found.get(partners.get(label), {}))
            for (state, mask), overlap in zip(masks.items(), own, strict=True):
                ious[state].append(overlap)
                shared = {n: (mask & one[state]).sum() for n, one in found.items() if state in one}
                named_right.append(shared.get(names[label], 0) >= max([1, *shared.values()]))
    each = ", ".join(f"{state} {np.mean(own):.3f}" for state, own in ious.items())
    print(f"  per-food IoU: {np.concatenate([*ious.values()]).mean():.3f} ({each})")
    if with_menu:
        print(f"  named right: {sum(named_right)} of {len(named_right)}")


def report_lunch_boxes(data: Path, out: Path) -> None:
    folder = data / "lunch_boxes"
    run(folder / "manifest.csv", out, "--tableware", str(folder / "tableware.csv"))
    sums = defaultdict(lambda: np.zeros(2))
    sql = "SELECT state, name, status, food_mask_path FROM states JOIN inputs USING (item, state)"
    for state, name, status, path in query(out, sql).rows:
        true = mask_of((folder / "truth" / name).with_suffix(".png"))
        found = mask_of(out / path, true.shape) if status == "done" else np.zeros_like(true)
        for scope in ("all", state):
            sums[scope] += (true & found).sum(), (true | found).sum()
    print("  pooled food IoU:", ", ".join(f"{n} {np.divide(*one):.3f}" for n, one in sums.items()))


def report_place_settings(data: Path, out: Path) -> None:
    folder = data / "place_settings"
    run(folder / "manifest.csv", out, "--tableware", str(folder / "tableware.csv"))
    true_ml = defaultdict(float)
    for row in csv.DictReader((folder / "truth" / "foods.csv").open()):
        true_ml[row["item"], row["label"], row["state"]] = float(row["true_volume_ml"])
    rows = {(one["item"], one["food"]): one for one in query(out, "FROM food_intake").records()}
    errors = []
    for item, (true, found) in masks_of(out, folder / "truth").items():
        partners = matched(true, found)
        for label in true:
            before_ml, after_ml = (true_ml[item, label, state] for state in ("before", "after"))
            row, share = rows.get((item, partners.get(label))), 1 - after_ml / before_ml
            if row is None or row["consumed_ml"] is None:
                errors.append((1, 1, 0, 1))
                continue
            covered = row["consumed_low_ml"] <= before_ml - after_ml <= row["consumed_high_ml"]
            off = abs(row["before_ml"] / before_ml - 1), abs(row["consumed_share"] - share)
            errors.append((*off, covered, 0))
    served, share, covered, missed = np.mean(errors, axis=0)
    print(
        f"  {len(errors)} foods, {missed * len(errors):.0f} missed; served MAPE {100 * served:.1f}"
    )
    print(f"  share eaten, mean error: {share:.3f}; consumed intervals cover {100 * covered:.0f}%")


SETS = {
    "trays": lambda data, out: report_trays(data, out, with_menu=False),
    "trays_menu": lambda data, out: report_trays(data, out, with_menu=True),
    "lunch_boxes": report_lunch_boxes,
    "place_settings": report_place_settings,
}


if __name__ == "__main__":
    main(SETS, __doc__)
