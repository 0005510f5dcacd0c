"""Fits the heads from nothing, and writes them into the package.

    python -m training DATA WORK [dishes] [thickness]

DATA holds `foods/`, `nutrition5k/photos/` and `plate_waste/`. The same command resumes.
"""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from perbite_core.models.fast.heads import weights_of_head
from perbite_core.models.fast.networks.heads import Head
from perbite_core.models.loaded import device
from training import examples
from training.fit.calibrate import calibrate
from training.fit.dish_fitting import DishFitter
from training.fit.real_photos import photos_in
from training.fit.thickness_fitting import fit_thickness, is_held_out

_ROUNDS = ((range(3000), 2000), (range(3000, 10_000), 10_000), (range(10_000, 17_000), 12_000))
"""The seeds of each round's new scenes, and its steps on a GPU."""


def dishes(data: Path, work: Path) -> None:
    """Each round's head labels the real photos for the next, whose scenes serve their food."""
    head = real = None
    for number, (seeds, steps) in enumerate(_ROUNDS, 1):
        if head:
            real = work / f"real{number}"
            examples.make(partial(examples.real, data, real), range(len(photos_in(data))))
        examples.make(partial(examples.table, data, real, work / "tables"), seeds)
        paths = [path for one in (work / "tables", real) if one for path in one.glob("*-*.npz")]
        head = _kept(work / f"dishes{number}", "dishes", partial(_dish_head, paths, steps, head))


def thickness(data: Path, work: Path) -> None:
    shapes = work / "shapes"
    examples.make(partial(examples.shape, data, "shapes", shapes), range(5500))
    head = _kept(work / "thickness1", "thickness", partial(fit_thickness, shapes, 16))
    examples.make(partial(examples.shape, data, "fruit", shapes), range(6000, 6400))
    _kept(work / "thickness2", "thickness", partial(fit_thickness, shapes, 2, head, 0.2))
    calibrate(shapes)


def _dish_head(paths: list[Path], steps: int, start: Path | None) -> Head:
    fitter, size = DishFitter(examples.dino_folder(), device(), start), 96
    held_out = sorted(filter(is_held_out, paths))[:384]
    fitting = sorted(set(paths) - set(held_out))
    if device() == "cpu":
        # Features are then held in memory, and each example is varied only once.
        fitting, size = fitting[:: len(fitting) // 8000 + 1], 16
    fitter.add(fitting)
    for step in range(steps):
        fitter.step(size, step / steps, 0.6 if start else 1)
    fitter.fit_probe()
    print(f"{len(fitting)} examples", fitter.figures(held_out), flush=True)
    return fitter.head


def _kept(path: Path, name: str, fit: Callable[[], Head]) -> Path:
    """Fits unless that was done before, and installs the weights."""
    if not path.exists():
        fit().save(path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
    shutil.copyfile(path, weights_of_head(name))
    return path


if __name__ == "__main__":
    steps = {"dishes": dishes, "thickness": thickness}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("heads", nargs="*", help=f"of {', '.join(steps)}; by default both")
    options = parser.parse_args()
    for chosen in options.heads or steps:
        steps[chosen](options.data, options.work)
