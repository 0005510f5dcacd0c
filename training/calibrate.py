"""Fits pairing and the intervals on the held-out meals, and writes them into the package.

python -m training.calibrate EXAMPLES
"""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from pydantic import TypeAdapter

from perbite_core.blobs import Blob
from perbite_core.geometry.camera import PlateCamera
from perbite_core.geometry.outline import solid_along_rays, trace_outline
from perbite_core.geometry.rim import ellipse_through
from perbite_core.geometry.window import Window
from perbite_core.intervals import SPREADS_TO_90
from perbite_core.models import calibration, labels
from perbite_core.models.calibration import Calibration
from perbite_core.models.thickness_head import ThicknessHead
from perbite_core.pairing import pair
from perbite_core.results import Shape, StateResult
from perbite_core.stages.segmenting import Layout, Photo, Scene, mask_of
from perbite_core.stages.solids import shape_of
from training.fit import is_held_out

Meals = list[list[StateResult]]
UNPAIRED = Calibration(0, 1, 2, 1, 0.3, 0.3)


def measured(head: ThicknessHead, path: Path) -> tuple[Shape, Scene, float]:
    """What the product makes of an example, with its spread as yet uncalibrated; and the truth."""
    with np.load(path) as stored:
        example = dict(stored)
    true = TypeAdapter(PlateCamera).validate_json(example["camera"].item())
    rim, mask = ellipse_through(true.project(true.plate.rim_mm())), Blob("", bytes(example["food"]))
    photo = Photo(mask, true.lens.width, true.lens.height, None)
    scene = Scene(photo, Layout(mask, mask, rim, True, 1, ()), true.lens.focal_35mm, true.plate)
    food, camera = mask_of(mask), scene.camera()
    window = Window.around(food, labels.FOOD_MARGIN)
    outline = trace_outline(camera, food, window, labels.THICKNESS_GRID)
    features = torch.from_numpy(example["features"]).float()[None]
    judged = head.judge(features, example["picture"], outline)
    solid = solid_along_rays(camera, food, window, judged.thickness_mm, judged.clearance_mm)
    shape = shape_of(solid, "plate_rim", log_spread=judged.log_spread, traits=judged.traits)

    outline = trace_outline(true, food, window, labels.THICKNESS_GRID)
    chords = example["thickness"] * (example["front"] + example["thickness"] / 2) ** 2
    true_ml = np.sum(outline.cover * chords) * outline.cell_area * outline.size_mm**3 / 1000
    return shape, scene, true_ml


def held_out_meals(folder: Path) -> tuple[Meals, np.ndarray]:
    head, meals, truths = ThicknessHead.fitted("cpu"), [], []
    for after in filter(is_held_out, sorted(folder.glob("*-1.npz"))):
        paths = after.with_name(after.name.replace("-1", "-0")), after
        shapes, _, true_ml = zip(*(measured(head, path) for path in paths), strict=True)
        kept = ("volume_ml", "log_spread", "traits", "evidence")
        meals.append(
            [
                StateResult(str(n), **{name: getattr(shape, name) for name in kept})
                for n, shape in enumerate(shapes)
            ]
        )
        truths.append(true_ml)
    return meals, np.array(truths)


def columns(meals: Meals, fitted: Calibration, *names: str) -> np.ndarray:
    """(names, meals, 2), after pairing."""
    spread = [[replace(s, log_spread=fitted.spread(s.log_spread)) for s in m] for m in meals]
    paired = [pair(meal, calibration=fitted) for meal in spread]
    return np.array([[[getattr(s, name) for s in m] for m in paired] for name in names], float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path)
    compared, true_ml = held_out_meals(parser.parse_args().examples)
    levelled = [[replace(state, traits=()) for state in meal] for meal in compared]

    def errors(meals: Meals, fitted: Calibration) -> np.ndarray:
        return np.log(columns(meals, fitted, "volume_ml")[0] / true_ml)

    trials = [
        replace(UNPAIRED, height_pull=k / 10, height_reach=reach)
        for k in range(3, 9)
        for reach in (0.4, 0.6, 0.9, 1.5)
    ]
    best = min(trials, key=lambda trial: abs(np.diff(errors(levelled, trial))).mean())
    eaten_ml = np.maximum(-np.diff(true_ml)[:, 0], 0)
    much = eaten_ml > 0.2 * true_ml[:, 0]

    def consumed_mape(meals: Meals, fitted: Calibration) -> float:
        found_ml = -np.diff(columns(meals, fitted, "volume_ml")[0])[:, 0]
        return abs(found_ml[much] / eaten_ml[much] - 1).mean()

    trials = [replace(best, levelling_kept=k / 10) for k in range(11)]
    best = min(trials, key=lambda trial: consumed_mape(compared, trial))
    sizes = abs(errors(levelled, UNPAIRED))
    predicted = np.array([[state.log_spread for state in meal] for meal in compared])
    factors = {
        power: np.quantile(sizes / predicted**power, 0.9) / SPREADS_TO_90
        for power in (0.25, 0.5, 0.75, 1.0)
    }
    power = min(factors, key=lambda power: factors[power] * np.mean(predicted**power))
    best = replace(best, spread_factor=round(float(factors[power]), 3), spread_power=power)

    def shared(meals: Meals) -> float:
        """The correlation that makes the interval for the ratio of the two volumes hold 90%."""
        own = SPREADS_TO_90 * np.vectorize(best.spread)(predicted)
        gaps = abs(np.diff(errors(meals, best))[:, 0])
        return max(
            (
                rho / 100
                for rho in range(96)
                if np.mean(gaps**2 <= (own**2).sum(1) - 2 * rho / 100 * own.prod(1)) >= 0.9
            ),
            default=0.0,
        )

    best = replace(best, shared_error=shared(levelled), shared_error_compared=shared(compared))
    calibration.PATH.write_text(json.dumps(asdict(best), indent=2) + "\n")
    print(f"{len(compared)} meals: {best}")
    for name, meals, fitted in (
        ("unpaired", levelled, replace(best, height_pull=0)),
        ("heights levelled", levelled, best),
        ("compared", compared, best),
    ):
        volumes, low, high = columns(
            meals, fitted, "volume_ml", "consumed_low_ml", "consumed_high_ml"
        )
        found_ml = -np.diff(volumes)[:, 0]
        print(
            f"{name}: state MAPE {abs(volumes / true_ml - 1).mean():.1%}; consumed MAPE where over "
            f"a fifth was eaten {consumed_mape(meals, fitted):.1%}, "
            f"bias {found_ml.sum() / eaten_ml.sum() - 1:+.1%}; consumed intervals "
            f"cover {np.mean((low[:, 1] <= eaten_ml) & (eaten_ml <= high[:, 1])):.0%}"
        )


if __name__ == "__main__":
    main()
