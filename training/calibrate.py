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

from perbite_core.geometry.camera import PlateCamera
from perbite_core.geometry.outline import solid_along_rays, trace_outline
from perbite_core.geometry.window import Window
from perbite_core.inputs.photos import decode
from perbite_core.intervals import SPREADS_TO_90
from perbite_core.models import calibration, labels
from perbite_core.models.heads import ThicknessHead
from perbite_core.pairing import pair
from perbite_core.results import StateResult
from perbite_core.stages.solids import shape_of
from training.fit import is_held_out


def measured(head: ThicknessHead, path: Path) -> tuple[StateResult, float]:
    """What the product makes of an example, and its true volume."""
    with np.load(path) as example:
        camera = TypeAdapter(PlateCamera).validate_json(example["camera"].item())
        food = decode(example["food"].tobytes()) > 0
        window = Window.around(food, labels.FOOD_MARGIN)
        outline = trace_outline(camera, food, window, labels.THICKNESS_GRID)
        judged = head.judge(torch.from_numpy(example["features"]).float()[None], outline)
        chords = example["thickness"] * (example["front"] + example["thickness"] / 2) ** 2
    true_ml = np.sum(outline.cover * chords) * outline.cell_area * outline.size_mm**3 / 1000
    shape = shape_of(
        solid_along_rays(camera, food, window, judged.thickness_mm, judged.clearance_mm), ""
    )
    facts = {"log_spread": judged.log_spread, "evidence": shape.evidence}
    return StateResult(path.stem, volume_ml=shape.volume_ml, **facts), true_ml


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path)
    head, meals, truths = ThicknessHead.fitted("cpu"), [], []
    for after in filter(is_held_out, sorted(parser.parse_args().examples.glob("*-1.npz"))):
        states = (
            measured(head, path)
            for path in (after.with_name(after.name.replace("-1", "-0")), after)
        )
        results, true_ml = zip(*states, strict=True)
        meals.append(list(results))
        truths.append(true_ml)
    true_ml = np.array(truths)

    def column(fitted: calibration.Calibration, *names: str) -> np.ndarray:
        spread = [[replace(s, log_spread=fitted.spread(s.log_spread)) for s in m] for m in meals]
        paired = [pair(meal, calibration=fitted) for meal in spread]
        return np.array(
            [[[getattr(one, name) for one in meal] for meal in paired] for name in names], float
        )

    def errors(fitted: calibration.Calibration) -> np.ndarray:
        return np.log(column(fitted, "volume_ml")[0] / true_ml)

    def coverage(fitted: calibration.Calibration) -> float:
        low, high = column(fitted, "consumed_low_ml", "consumed_high_ml")[..., 1]
        eaten_ml = np.maximum(-np.diff(true_ml)[:, 0], 0)
        return float(np.mean((low <= eaten_ml) & (eaten_ml <= high)))

    unpaired = calibration.Calibration(0, 1, 2, 1, 0.3)
    trials = [
        replace(unpaired, height_pull=k / 10, height_reach=c)
        for k in range(2, 9)
        for c in (0.4, 0.6, 0.9, 1.5)
    ]
    best = min(trials, key=lambda trial: abs(np.diff(errors(trial))).mean())
    sizes, predicted = abs(errors(best)), np.array([[one.log_spread for one in m] for m in meals])
    factors = {
        power: np.quantile(sizes / predicted**power, 0.9) / SPREADS_TO_90
        for power in (0.25, 0.5, 0.75, 1.0)
    }
    power = min(factors, key=lambda power: factors[power] * np.mean(predicted**power))
    best = replace(best, spread_factor=round(factors[power], 3), spread_power=power)
    best = replace(best, shared_error=round(np.corrcoef(errors(best).T)[0, 1], 2))
    calibration.PATH.write_text(json.dumps(asdict(best), indent=2) + "\n")
    print(f"{len(meals)} meals: {best}; consumed intervals cover {coverage(best):.0%}")
    for name, fitted in (("unpaired", unpaired), ("paired", best)):
        error = errors(fitted)
        mape, ratio_error = abs(np.expm1(error)).mean(), abs(np.diff(error)).mean()
        print(f"{name}: state MAPE {mape:.1%}, error in the log of the ratio {ratio_error:.3f}")


if __name__ == "__main__":
    main()
