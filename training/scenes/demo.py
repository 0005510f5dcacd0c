"""Renders the demo: a few meals before and after, with their true volumes and meshes.

    python -m training.scenes.demo perbite_tui/demo

No scanned food is used, so the pictures are wholly the project's own.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import ExifTags, Image

from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.geometry.roi import Roi
from perbite_core.vessels.vessel import Vessel
from training.scenes import foods, paints, plates, shapes, tableware
from training.scenes.parts import Part, rotation_z
from training.scenes.render import Renderer, develop
from training.scenes.scans import Scans

SIZE, FOCAL_35MM = (800, 600), 28
# Each meal's shape, colours, whether its plate is white, and whether it is eaten up.
MEALS = {
    "doughnut": (shapes.ring, paints.BAKED, True, False),
    "fillet": (shapes.slab, paints.MEAT, True, False),
    "roll": (shapes.lump, paints.BAKED, False, False),
    "mash": (lambda rng: shapes.mound(rng, 55), paints.PALE, True, True),
}


def render_meal(folder: Path, name: str, seed: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng([2, seed])
    make_shape, palette, white, eaten_up = MEALS[name]
    radius_mm = float(rng.choice([110, 120, 130]))
    dish = tableware.dish(rng, "plate")
    dish = replace(dish, radius_mm=radius_mm, radii_mm=dish.radii_mm * radius_mm / dish.radius_mm)
    glaze = paints.plain(np.array([0.92, 0.92, 0.9] if white else [0.16, 0.2, 0.3], "f"))
    fork = [
        part.moved([radius_mm + 30, 70, -5], rotation_z(-1.5)) for part in tableware.cutlery(rng)
    ]
    laid = [*plates.table(rng), *fork, replace(dish.part(rng, glaze), measured=True)]
    shape = shapes.roughened(rng, make_shape(rng))
    bitten, look = shapes.eaten_part(rng, shape), rng.integers(2**31)

    rows = []
    for state, eaten in (("before", None), ("after", bitten)):
        food = foods.food_part(np.random.default_rng(look), shape, palette, Scans(), eaten)
        assert food is not None
        food = foods.resting(
            food.moved([*rng.normal(0, 8, 2), 0], rotation_z(rng.normal())), dish.floor
        )
        served = [] if eaten and eaten_up else [food]
        row: dict[str, Any] = {"item": name, "state": state, "image": f"{name}_{state}.jpg"}
        row |= {"plate_diameter_mm": round(2 * radius_mm), "true_volume_ml": 0}
        if served:
            mesh = trimesh.Trimesh(food.vertices, food.faces, process=False)
            row |= {
                "true_volume_ml": round(mesh.volume / 1000, 1),
                "reference_mesh": f"{name}_{state}.ply",
            }
            mesh.export(folder / row["reference_mesh"])
        _photograph(
            rng, laid + served, Vessel.round(2 * radius_mm, dish.depth_mm), folder / row["image"]
        )
        rows.append(row)
    return rows


def _photograph(rng: np.random.Generator, parts: list[Part], plate: Vessel, path: Path) -> None:
    up = np.radians(rng.uniform(42, 58))
    position = (
        rotation_z(rng.normal(0, 0.3)) @ [0, -np.cos(up), np.sin(up)] * plate.diameter_mm * 1.3
    )
    camera = Camera.looking_at(Intrinsics.from_35mm(*SIZE, FOCAL_35MM), position, np.zeros(3))
    radiance = Renderer(parts).shade(
        camera, Roi(0, 0, *SIZE).pixels(1200), int(rng.integers(2**31))
    )
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = FOCAL_35MM
    Image.fromarray(develop(rng, radiance, SIZE)).save(path, quality=88, exif=exif)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    rows = [row for seed, name in enumerate(MEALS) for row in render_meal(folder, name, seed)]
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
