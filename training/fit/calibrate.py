"""Fits pairing and the intervals on held-out meals, and writes them into the package."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from perbite_core.geometry.camera import Camera
from perbite_core.intake.comparison import compare_states
from perbite_core.intake.intervals import SPREADS_TO_90
from perbite_core.models import calibration
from perbite_core.models.calibration import Calibration
from perbite_core.models.fast.heads import Heads
from perbite_core.reconstruction.prior.rays import cast_rays
from perbite_core.reconstruction.prior.stages import build_solid
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import array_blob, mask_of
from perbite_core.records.meal import Estimate, Reconstruction
from perbite_core.records.observation import CalibratedView, Detection, Photo, Segmentation
from perbite_core.records.predictions import Appearance
from perbite_core.scale.pose import camera_from_rim
from perbite_core.vessels.rim import Rim
from perbite_core.vessels.vessel import Vessel
from training.fit.shape_examples import stored_view
from training.fit.thickness_fitting import is_held_out

Meals = list[list[Reconstruction]]
UNPAIRED = Calibration(0, 1, 2, 1, 0.3, 0.3)


def seen_through(true: Camera, plate: Vessel, rim: Rim, food: Blob) -> CalibratedView:
    """With the camera that the rim gives."""
    detection = Detection("vessel", rim, Appearance({}, {}, 0, 0, 1, 1, (0, 0, 0)), 1)
    return CalibratedView(
        Photo(food, true.intrinsics.width, true.intrinsics.height, None),
        Segmentation(detection, food, food, food),
        camera_from_rim(rim.ellipse.conic, true.intrinsics, plate),
        plate,
    )


def measured(heads: Heads, path: Path) -> tuple[Reconstruction, CalibratedView, float]:
    """What the product makes of an example, with its spread as yet uncalibrated; and the truth."""
    with np.load(path) as stored:
        example = dict(stored)
    (true, plate), mask = stored_view(example), Blob("", bytes(example["food"]))
    view, food = (
        seen_through(true, plate, Rim.of(true.project(plate.rim_mm())), mask),
        mask_of(mask),
    )
    rays = cast_rays(view.camera, plate, food)
    predicted = heads.thickness(
        example["features"][None], example["picture"].transpose(1, 2, 0), rays.input_channels
    )
    solid = build_solid(view, array_blob("", rays.in_mm(predicted.lengths)))
    shape = replace(solid, log_spread=predicted.log_spread, embedding=predicted.embedding)

    outline = cast_rays(true, plate, food)
    chords = example["thickness"] * (example["front"] + example["thickness"] / 2) ** 2
    true_ml = np.sum(outline.cover * chords) * outline.cell_area * outline.size_mm**3 / 1000
    return shape, view, true_ml


def held_out_meals(folder: Path) -> tuple[Meals, np.ndarray]:
    heads, meals, truths = Heads(), [], []
    for after in filter(is_held_out, sorted(folder.glob("*-1.npz"))):
        paths = after.with_name(after.name.replace("-1", "-0")), after
        shapes, _, true_ml = zip(*(measured(heads, path) for path in paths), strict=True)
        meals.append(list(shapes))
        truths.append(true_ml)
    return meals, np.array(truths)


def estimates(meals: Meals, fitted: Calibration) -> list[list[Estimate]]:
    spread = [[replace(s, log_spread=fitted.spread(s.log_spread)) for s in m] for m in meals]
    return [list(filter(None, compare_states(meal, calibration=fitted))) for meal in spread]


def volumes_ml(meals: Meals, fitted: Calibration) -> np.ndarray:
    """(meals, 2), once the states have been compared."""
    return np.array([[one.volume_ml for one in meal] for meal in estimates(meals, fitted)])


def calibrate(folder: Path) -> None:
    compared, true_ml = held_out_meals(folder)
    plain = [[replace(state, embedding=()) for state in meal] for meal in compared]

    def errors(meals: Meals, fitted: Calibration) -> np.ndarray:
        return np.log(volumes_ml(meals, fitted) / true_ml)

    trials = [
        replace(UNPAIRED, height_shrinkage=k / 10, shrinkage_cutoff=reach)
        for k in range(3, 9)
        for reach in (0.4, 0.6, 0.9, 1.5)
    ]
    best = min(trials, key=lambda trial: abs(np.diff(errors(plain, trial))).mean())
    eaten_ml = np.maximum(-np.diff(true_ml)[:, 0], 0)
    much = eaten_ml > 0.2 * true_ml[:, 0]

    def consumed_mape(meals: Meals, fitted: Calibration) -> float:
        found_ml = -np.diff(volumes_ml(meals, fitted))[:, 0]
        return abs(found_ml[much] / eaten_ml[much] - 1).mean()

    trials = [replace(best, shrinkage_kept=k / 10) for k in range(11)]
    best = min(trials, key=lambda trial: consumed_mape(compared, trial))
    sizes = abs(errors(plain, UNPAIRED))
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

    best = replace(best, shared_error=shared(plain), shared_error_compared=shared(compared))
    calibration.PATH.write_text(json.dumps(asdict(best), indent=2) + "\n")
    print(f"{len(compared)} meals: {best}")
    for name, meals, fitted in (
        ("unpaired", plain, replace(best, height_shrinkage=0)),
        ("heights shrunk", plain, best),
        ("compared", compared, best),
    ):
        volumes = volumes_ml(meals, fitted)
        low, high = np.array([after.consumed_ml for _, after in estimates(meals, fitted)]).T
        found_ml = -np.diff(volumes)[:, 0]
        print(
            f"{name}: state MAPE {abs(volumes / true_ml - 1).mean():.1%}; consumed MAPE where over "
            f"a fifth was eaten {consumed_mape(meals, fitted):.1%}, "
            f"bias {found_ml.sum() / eaten_ml.sum() - 1:+.1%}; consumed intervals "
            f"cover {np.mean((low <= eaten_ml) & (eaten_ml <= high)):.0%}"
        )
