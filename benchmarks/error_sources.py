"""Splits the `fast` profile's error on the rendered set, by handing it the truth piece by piece.

    python -m benchmarks.error_sources DATA

Only the states that have true depth are used, each on its own, so that all rows compare.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.meshes import point_maps, truth_file, view_of
from perbite_core import Settings
from perbite_core.execution.inline import InlineRunner
from perbite_core.execution.keys import key_of
from perbite_core.geometry.camera import Intrinsics
from perbite_core.pipeline import measure_item
from perbite_core.reconstruction.depth.completion import food_from_points
from perbite_core.records.study import Item, Sizes, State, View
from perbite_core.scale.pose import camera_from_rim
from perbite_core.vessels.rim import rim_of_mask


class Remembering(InlineRunner):
    def __init__(self) -> None:
        self._outputs = {}

    async def __call__(self, stage, *args):
        key = key_of(stage.__name__, args)
        if key not in self._outputs:
            self._outputs[key] = stage(*args)
        return self._outputs[key]


def volumes_ml(folder: Path, row: dict[str, str], points_m: np.ndarray) -> dict[str, float]:
    runner, diameter_mm = Remembering(), float(row["plate_diameter_mm"])

    def measured(view: View, depth_mm: float | None = None) -> float:
        item = Item("", (State("before", (view,)),), Sizes(diameter_mm, depth_mm))
        return runner.finish(measure_item(item, Settings(), [runner]))[0].volume_ml or 0

    food, plate, _, assumed = view_of(folder, row)
    intrinsics = Intrinsics.from_35mm(food.shape[1], food.shape[0], float(row["true_focal_35mm"]))
    camera = camera_from_rim(rim_of_mask(plate, food).ellipse.conic, intrinsics, assumed)
    from_depth = food_from_points(points_m, food, plate, camera, assumed)
    plain = View(folder / row["image"])
    with_food = replace(plain, food_mask=truth_file(folder, row, "food"))
    with_plate = replace(with_food, plate_mask=truth_file(folder, row, "plate"))
    with_intrinsics = replace(with_plate, focal_35mm=intrinsics.focal_35mm)
    return {
        "nothing": measured(plain),
        "food mask": measured(with_food),
        "and plate mask, so pose": measured(with_plate),
        "and focal length": measured(with_intrinsics),
        "and plate depth": measured(with_intrinsics, from_depth.plate_depth_mm),
        "and visible surface, leaving the hidden side": from_depth.volume_ml,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder, errors = parser.parse_args().data / "rendered", {}
    for row, points_m in point_maps(folder, degraded=False):
        for given, volume_ml in volumes_ml(folder, row, points_m).items():
            errors.setdefault(given, []).append(
                100 * (volume_ml / float(row["true_volume_ml"]) - 1)
            )
    for given, percent in errors.items():
        print(f"given {given}: MAPE {np.abs(percent).mean():.1f}, bias {np.mean(percent):+.1f}")


if __name__ == "__main__":
    main()
