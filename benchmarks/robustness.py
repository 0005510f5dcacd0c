"""Runs `perbite run` on photos that are turned, changed, wrongly paired or without a plate.

python -m benchmarks.robustness DATA WORK [SET ...]
"""

import csv
import io
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.accuracy import MANIFESTS, main, run
from perbite_core import query
from perbite_core.inputs.manifest import read_study

Change = Callable[[Image.Image], Image.Image]


def resaved(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=60)
    return Image.open(file)


TURNS = {str(deg): partial(Image.Image.rotate, angle=deg, expand=True) for deg in (90, 180, 270)}
CHANGES = {
    "resaved": resaved,
    "shrunk": lambda image: ImageOps.contain(image, (640, 640), Image.Resampling.LANCZOS),
    "mirrored": ImageOps.mirror,
    "warmed": lambda image: image.convert("RGB", (1.08, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0.88, 0)),
}


def run_rows(rows: list[tuple], out: Path) -> None:
    with out.with_suffix(".csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    run(out.with_suffix(".csv"), out)


def report_changed(changes: dict[str, Change], sets: dict[str, int], data: Path, out: Path) -> None:
    """Each photo alone, as it is and changed, with no orientation tag. `sets` has their strides."""
    (photos := out.with_name(f"{out.name}_photos")).mkdir(exist_ok=True)
    rows = [("item", "before", "plate_diameter_mm", "source", "original", "change")]
    for name, stride in sets.items():
        items = read_study(data / MANIFESTS[name]).items
        for item, state in [(one, own) for one in items for own in one.states][::stride]:
            image = Image.open(path := state.views[0].image)
            for change, changed in ({"none": Image.Image.copy} | changes).items():
                copy = photos / f"{path.stem}_{change}.png"
                changed(image).save(copy, exif=image.getexif(), compress_level=1)
                diameter_mm = item.sizes.plate_diameter_mm
                rows.append((copy.stem, copy, diameter_mm, name, path.stem, change))
    run_rows(rows, out)
    sql = """
        SELECT coalesce(source, change, 'all'), count(*), count(*) - count(off), count_if(off > 8),
            avg(off), max(off)
        FROM (
            SELECT own.source, own.change, 100 * abs(own.volume_ml / plain.volume_ml - 1) AS off
            FROM states own JOIN states plain USING (original)
            WHERE plain.change = 'none' AND own.change != 'none' AND plain.status = 'done')
        GROUP BY GROUPING SETS ((), source, change) ORDER BY ALL"""
    for row in query(out, sql).rows:
        print("  {}: {}, {} failed, {} off by over 8%; mean {:.1f}%, worst {:.1f}%".format(*row))


def report_mismatched(data: Path, out: Path) -> None:
    """Each before photo with the after photos of three other foods."""
    items = read_study(data / MANIFESTS["rendered"]).items
    rows = [("item", "before", "after", "plate_diameter_mm")]
    for (n, item), step in product(enumerate(items), (1, 5, 9)):
        states = item.states[0], items[(n + step) % len(items)].states[1]
        photos = (one.views[0].image for one in states)
        rows.append((f"{item.name}+{step}", *photos, item.sizes.plate_diameter_mm))
    run_rows(rows, out)
    sql = "SELECT count_if(missing = 'different_meal'), count(*) FROM intake"
    print("  {} of {} caught".format(*query(out, sql).rows[0]))


def report_refusals(data: Path, out: Path) -> None:
    rows = [(one.stem, one, 220) for one in sorted(data.glob("ecustfd/no_plate/*"))]
    run_rows([("item", "before", "plate_diameter_mm"), *rows], out)
    for item, error in query(out, "SELECT item, error FROM states").rows:
        print(f"  {item}: {error or 'MEASURED, WRONGLY'}")


SETS = {
    "turned": partial(report_changed, TURNS, {"rendered": 1}),
    "changed": partial(report_changed, CHANGES, {"rendered": 3, "top_view": 5, "leftovers": 1}),
    "mismatched": report_mismatched,
    "refusals": report_refusals,
}

if __name__ == "__main__":
    main(SETS, __doc__)
