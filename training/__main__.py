"""Fits the heads from nothing, and writes them into the package.

    python -m training DATA WORK [dishes] [thickness]

DATA holds `foods/`, `nutrition5k/photos/` and `plate_waste/`. The same command resumes.
"""

import argparse
import shutil
from functools import partial
from pathlib import Path

from perbite_core.models.fast.heads import weights_of_head
from training import examples
from training.fit import heads
from training.fit.calibrate import calibrate
from training.fit.real_photos import photos_in


def fit_dishes(data: Path, work: Path) -> None:
    """Each round's head labels the real photos for the next."""
    plain, mixed, first, second = (work / name for name in ("tables", "mixed", "real1", "real2"))
    photos = photos_in(data)
    examples.make(partial(examples.table, data, None, plain), range(2300))
    head = _fitted("dishes", work / "dishes1.safetensors", [plain], 5)

    plated = [n for n, path in enumerate(photos) if "nutrition5k" in path.parts]
    examples.make(partial(examples.real, data, first), plated)
    examples.make(partial(examples.table, data, first, mixed), range(3000, 4700))
    head = _fitted("dishes", work / "dishes2.safetensors", [plain, mixed, first], 7, head, 0.8)

    examples.make(partial(examples.real, data, second), range(len(photos)))
    examples.make(partial(examples.table, data, second, mixed), range(5000, 6000))
    _fitted("dishes", work / "dishes3.safetensors", [plain, mixed, second], 8, head, 0.6)


def fit_thickness(data: Path, work: Path) -> None:
    shapes = work / "shapes"
    examples.make(partial(examples.shape, data, "shapes", shapes), range(5500))
    head = _fitted("thickness", work / "thickness1.safetensors", [shapes], 16)
    examples.make(partial(examples.shape, data, "fruit", shapes), range(6000, 6400))
    _fitted("thickness", work / "thickness2.safetensors", [shapes], 2, head, 0.2)
    calibrate(shapes)


def _fitted(
    name: str,
    path: Path,
    folders: list[Path],
    epochs: int,
    start: Path | None = None,
    pace: float = 1,
) -> Path:
    if not path.exists():
        head = heads.fit(heads.RECIPES[name], folders, epochs, start, pace)
        heads.save(head, path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
    shutil.copyfile(path, weights_of_head(name))
    return path


if __name__ == "__main__":
    steps = {"dishes": fit_dishes, "thickness": fit_thickness}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("heads", nargs="*", help=f"of {', '.join(steps)}; by default both")
    options = parser.parse_args()
    for chosen in options.heads or steps:
        steps[chosen](options.data, options.work)
