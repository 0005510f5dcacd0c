"""What a second photo's outline adds to a first photo, on held-out generated meals.

    python -m benchmarks.views EXAMPLES FOODS

EXAMPLES is the folder `shapes` that `python -m training` makes. Both photos' true masks are used.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from perbite_core.errors import Unmeasurable
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.masks import touches_frame
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast.heads import Heads
from perbite_core.models.fast.labels import Label
from perbite_core.reconstruction import fusion
from perbite_core.records.codec import mask_blob
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import CalibratedView
from perbite_core.vessels.edge_on import edge_on_rim
from perbite_core.vessels.rim import rim_of_mask
from perbite_core.vessels.vessel import Vessel
from training.examples import generator
from training.fit import shape_examples
from training.fit.calibrate import measured, seen_through
from training.fit.thickness_fitting import is_held_out
from training.scenes import plates
from training.scenes.render import Renderer
from training.scenes.scans import Scans

ELEVATIONS_DEG = {"nearly edge-on": (6, 14), "from 20 to 40 degrees": (20, 40)}
_FIRST_FRUIT = 6000


def located(renderer: Renderer, camera: Camera, vessel: Vessel) -> CalibratedView:
    intrinsics = camera.intrinsics
    whole = Roi(0, 0, intrinsics.width, intrinsics.height)
    food, plate = (
        shape_examples.mask(renderer, camera, whole, label, size=256)
        for label in (Label.FOOD, Label.PLATE)
    )
    rim = plate.any() and (edge_on_rim(plate, not touches_frame(plate)) or rim_of_mask(plate, food))
    if not (rim and food.any()):
        raise Unmeasurable("The plate or the food is out of view.")
    return seen_through(camera, vessel, rim, mask_blob("mask.png", food))


def trials(
    folder: Path, foods: Path
) -> Iterator[tuple[str, Reconstruction, tuple[CalibratedView, CalibratedView], float]]:
    heads, scans = Heads(), Scans.read(foods)
    for path in filter(is_held_out, sorted(folder.glob("*-0.npz"))):
        if int(path.name[:6]) >= _FIRST_FRUIT:
            break
        shape, first, true_ml = measured(heads, path)
        if first.camera.elevation_deg < 55:
            continue
        rng = generator("shapes", int(path.name[:6]))
        meal = plates.meal(np.random.default_rng(rng.integers(2**31)), scans)
        renderer = Renderer(meal.parts)
        for name, between in ELEVATIONS_DEG.items():
            camera = plates.handheld(rng, meal.plate, rng.uniform(*between), rng.uniform(0.7, 1.3))
            try:
                yield name, shape, (first, located(renderer, camera, meal.plate)), true_ml
            except Unmeasurable:
                continue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path)
    parser.add_argument("foods", type=Path)
    options, errors = parser.parse_args(), {name: [] for name in ELEVATIONS_DEG}
    for name, shape, scenes, true_ml in trials(options.examples, options.foods):
        both = (shape, fusion.fuse((shape,), scenes))
        errors[name].append([100 * abs(one.volume_ml / true_ml - 1) for one in both])
    for name, of_kind in errors.items():
        alone, fused = np.transpose(of_kind)
        print(
            f"{name}: {len(alone)} meals, MAPE {alone.mean():.1f} to {fused.mean():.1f}; over ten "
            f"points better {sum(alone - fused > 10)}, worse {sum(fused - alone > 10)}"
        )


if __name__ == "__main__":
    main()
