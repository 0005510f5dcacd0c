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
from training.scenes import fills, foods, paints, plates, shapes, tableware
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
_PLACES_MM = {"plate": (-115, -35), "bowl": (130, -75), "cup": (170, 95), "table": (35, 105)}
_TRAY = np.array([0.2, 0.3, 0.42], "f")


def render_meal(folder: Path, name: str, seed: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng([2, seed])
    make_shape, palette, white, eaten_up = MEALS[name]
    radius_mm = float(rng.choice([110, 120, 130]))
    dish = tableware.dish(rng, "plate").sized(radius_mm)
    glaze = paints.plain(np.array([0.92, 0.92, 0.9] if white else [0.16, 0.2, 0.3], "f"))
    fork = [
        part.moved([radius_mm + 30, 70, -5], rotation_z(-1.5)) for part in tableware.cutlery(rng)
    ]
    laid = [*plates.table(rng), *fork, replace(dish.part(rng, glaze), dish=1)]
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


def render_setting(folder: Path, name: str, pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Soup alone, or on a tray with a plate, a mug and a roll. Adds its tableware to `pieces`."""
    rng, on_tray = np.random.default_rng([2, len(name), ord(name[0])]), name == "tray"
    sizes_mm = {"bowl": 75} | ({"plate": 115, "cup": 41} if on_tray else {})
    dishes = {kind: tableware.dish(rng, kind).sized(size) for kind, size in sizes_mm.items()}
    names = [f"{name} {kind}" for kind in dishes]
    for piece, (kind, dish) in zip(names, dishes.items(), strict=True):
        capacity_ml = "" if kind == "plate" else round(dish.volume_ml(dish.depth_mm))
        sizes = {"diameter_mm": round(2 * dish.radius_mm), "depth_mm": round(dish.depth_mm)}
        pieces.append({"name": piece, "shape": "round", **sizes, "capacity_ml": capacity_ml})
    glaze, table = paints.plain(np.array([0.92, 0.92, 0.9], "f")), plates.table(rng)
    if on_tray:
        tray = tableware.tray(rng, np.array([265, 190])).part(rng, paints.plain(_TRAY))
        table = [part.moved([0, 0, -4]) for part in table] + [tray.moved([0, 0, -9])]
    solids = {
        "plate": (shapes.roughened(rng, shapes.mound(rng, 60)), paints.MEAT),
        "table": (shapes.roughened(rng, shapes.lump(rng)), paints.BAKED),
    }
    rows, look = [], rng.integers(2**31)
    for state, level, side in (("before", 0.85, 1), ("after", 0.45, -1)):
        parts, volume_ml = list(table), 0.0
        for kind in [*dishes, *["table"] * on_tray]:
            own, holder = np.random.default_rng(look), dishes.get(kind)
            laid = [holder.part(own, glaze)] if holder else []
            if kind in solids:
                eaten = (lambda at: -at[:, 0]) if (state, kind) == ("after", "plate") else None
                food = foods.food_part(own, *solids[kind], Scans(), eaten)
                assert food is not None
                laid.append(
                    foods.resting(food, holder.floor if holder else lambda at: at[:, 0] * 0 - 8)
                )
                volume_ml += trimesh.Trimesh(food.vertices, food.faces).volume / 1000
            elif holder:
                filled = fills.fill(
                    own, holder, Scans(), "drink" if kind == "cup" else "soup", level
                )
                laid, volume_ml = laid + filled.parts, volume_ml + filled.volume_ml
            x, y = np.multiply(_PLACES_MM[kind], on_tray)
            parts += [part.moved([side * x, y, 0]) for part in laid]
        row = {"item": name, "state": state, "image": f"{name}_{state}.jpg"}
        rows.append(row | {"true_volume_ml": round(volume_ml, 1), "tableware": "; ".join(names)})
        _photograph(rng, parts, Vessel.round(470 if on_tray else 230), folder / row["image"], 10)
    return rows


def _photograph(
    rng: np.random.Generator, parts: list[Part], plate: Vessel, path: Path, higher_deg: float = 0
) -> None:
    up = np.radians(rng.uniform(42, 58) + higher_deg)
    position = rotation_z(rng.normal(0, 0.3)) @ [0, -np.cos(up), np.sin(up)] * plate.length_mm * 1.3
    camera = Camera.looking_at(Intrinsics.from_35mm(*SIZE, FOCAL_35MM), position, np.zeros(3))
    renderer = Renderer(parts)
    seen = renderer.see(camera, Roi(0, 0, *SIZE).pixels(1200))
    radiance = renderer.shade(seen, int(rng.integers(2**31)))
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = FOCAL_35MM
    Image.fromarray(develop(rng, radiance, SIZE)).save(path, quality=88, exif=exif)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    rows = [row for seed, name in enumerate(MEALS) for row in render_meal(folder, name, seed)]
    pieces: list[dict[str, Any]] = []
    rows += [row for name in ("soup", "tray") for row in render_setting(folder, name, pieces)]
    for name, table in (("manifest", rows), ("tableware", pieces)):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            columns = dict.fromkeys(column for row in table for column in row)
            writer = csv.DictWriter(file, columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(table)


if __name__ == "__main__":
    main()
