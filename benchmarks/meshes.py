"""Accuracy and speed of the mesh geometry, given true meshes, masks and depth.

python benchmarks/meshes.py DATA [--only fused|scaling|outline|depth] [--each]
"""

import argparse
import csv
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import trimesh
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.inputs.meshes import read_mesh
from perbite_core.reconstruction.depth.completion import food_from_points
from perbite_core.reconstruction.generated.silhouette_fit import fit_silhouette
from perbite_core.records.observation import TYPICAL_FOCAL_35MM
from perbite_core.scale.metric_depth import plate_diameter_mm
from perbite_core.scale.pose import camera_from_rim
from perbite_core.vessels.in_mesh.extraction import food_on_plate
from perbite_core.vessels.rim import rim_of_mask
from perbite_core.vessels.vessel import Vessel

Row = dict[str, str]
_EXIF_IFD, _FOCAL_35MM_TAG = 0x8769, 0xA405


class Measured(Protocol):
    @property
    def mesh(self) -> trimesh.Trimesh: ...
    @property
    def volume_ml(self) -> float: ...
    @property
    def flags(self) -> tuple[str, ...]: ...


Case = tuple[Row, Callable[[], Measured]]


def report(title: str, cases: Iterator[Case], each: bool) -> None:
    errors, seconds, failed, watertight = [], [], 0, 0
    for row, measure in cases:
        started = time.process_time()
        try:
            food = measure()
        except Unmeasurable as refusal:
            error, note, failed = 100.0, str(refusal), failed + 1
        else:
            error = 100 * (food.volume_ml / float(row["true_volume_ml"]) - 1)
            note, watertight = " ".join(food.flags), watertight + food.mesh.is_watertight
        seconds.append(time.process_time() - started)
        errors.append(abs(error))
        if each:
            print(f"  {row['item']} {row['state']}: {error:+.1f}% {note}")
    print(
        f"{title}: n {len(errors)}, failed {failed}, watertight {watertight}; volume error "
        f"mean {np.mean(errors):.1f}%, median {np.median(errors):.1f}%, worst {max(errors):.1f}%; "
        f"CPU mean {np.mean(seconds):.2f} s, worst {max(seconds):.2f} s"
    )


def rows_of(folder: Path) -> list[Row]:
    with (folder / "manifest.csv").open() as file:
        return list(csv.DictReader(file))


def load(path: Path) -> trimesh.Trimesh:
    return read_mesh(path.read_bytes(), path.suffix)


def fused_cases(folder: Path) -> Iterator[Case]:
    for row in rows_of(folder):
        mesh, diameter_mm = load(folder / row["mesh"]), float(row["plate_diameter_mm"])
        yield row, partial(food_on_plate, mesh, diameter_mm, depth_mm=None)


def report_scaling(folder: Path) -> None:
    row = rows_of(folder)[0]
    mesh = load(folder / row["mesh"])
    for finer in (mesh, mesh.subdivide(), mesh.subdivide().subdivide()):
        started = time.process_time()
        food = food_on_plate(finer, float(row["plate_diameter_mm"]), depth_mm=None)
        seconds = time.process_time() - started
        print(f"scaling: {len(finer.faces):,} faces, {food.volume_ml:.1f} ml, CPU {seconds:.2f} s")


def truth_file(folder: Path, row: Row, kind: str) -> Path:
    return folder / row["reference_mesh"].replace(".ply", f"_{kind}.png")


def view_of(folder: Path, row: Row) -> tuple[Mask, Mask, Camera, Vessel]:
    """The true masks, and the camera that the product would derive from them and the EXIF."""
    food, plate = (
        np.array(Image.open(truth_file(folder, row, kind))) > 0 for kind in ("food", "plate")
    )
    exif = Image.open(folder / row["image"]).getexif().get_ifd(_EXIF_IFD)
    focal_35mm = exif.get(_FOCAL_35MM_TAG, TYPICAL_FOCAL_35MM)
    intrinsics = Intrinsics.from_35mm(food.shape[1], food.shape[0], focal_35mm)
    dish = Vessel.round(float(row["plate_diameter_mm"]))
    return (
        food,
        plate,
        camera_from_rim(rim_of_mask(plate, food).ellipse.conic, intrinsics, dish),
        dish,
    )


def outline_cases(folder: Path, stretch: float) -> Iterator[Case]:
    """`stretch` distorts each mesh along random axes, as a generator's errors of shape would."""
    rng = np.random.default_rng(0)
    for row in rows_of(folder):
        food, _, camera, dish = view_of(folder, row)
        mesh = load(folder / row["reference_mesh"])
        vertices = Rotation.random(rng=rng).apply(np.array(mesh.vertices))
        vertices *= np.exp(stretch * rng.normal(size=3)) * rng.uniform(0.002, 0.05)
        unitless = trimesh.Trimesh(vertices, mesh.faces, process=False)
        yield row, partial(fit_silhouette, unitless, food, camera, dish)


def point_maps(folder: Path, degraded: bool) -> Iterator[tuple[Row, Floats]]:
    """In metres. Degraded ones have blurred edges, 0.2% noise and a smooth warp of about 1%."""
    rng = np.random.default_rng(0)
    for row in rows_of(folder):
        if not truth_file(folder, row, "depth").exists():
            continue
        depth_m = np.array(Image.open(truth_file(folder, row, "depth"))) / 10_000
        missing, (height, width) = depth_m == 0, depth_m.shape
        y, x = np.indices(depth_m.shape)
        if degraded:
            u, v = 2 * x / width - 1, 2 * y / height - 1
            warp = np.dstack([u, v, u * u, u * v, v * v]) @ rng.normal(0, 0.01, 5)
            depth_m = ndimage.gaussian_filter(depth_m, 2) * (
                1 + warp + rng.normal(0, 0.002, x.shape)
            )
        intrinsics = Intrinsics.from_35mm(width, height, float(row["true_focal_35mm"]))
        rays = np.dstack([x, y, np.ones_like(x)]) @ np.linalg.inv(intrinsics.matrix).T
        yield row, np.where(missing[..., None], np.inf, rays * depth_m[..., None])


def depth_cases(folder: Path, degraded: bool) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for row, points_m in point_maps(folder, degraded):
        yield row, partial(food_from_points, points_m * rng.uniform(0.2, 5), *view_of(folder, row))


def report_diameters(folder: Path) -> None:
    errors = []
    for row, points_m in point_maps(folder, degraded=False):
        food, plate, *_ = view_of(folder, row)
        found_mm = plate_diameter_mm(points_m, plate, rim_of_mask(plate, food).ellipse)
        errors.append(100 * abs(found_mm / float(row["plate_diameter_mm"]) - 1))
    print(f"diameter: n {len(errors)}; error mean {np.mean(errors):.1f}%, worst {max(errors):.1f}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds fused/ and rendered/")
    parser.add_argument("--only", choices=["fused", "scaling", "outline", "depth"])
    parser.add_argument("--each", action="store_true", help="also print every state's error")
    options = parser.parse_args()
    fused, rendered, each = options.data / "fused", options.data / "rendered", options.each
    if options.only in (None, "fused"):
        report("fused", fused_cases(fused), each)
    if options.only in (None, "scaling"):
        report_scaling(fused)
    if options.only in (None, "outline"):
        report("outline", outline_cases(rendered, stretch=0), each)
        report("outline, stretched 10%", outline_cases(rendered, stretch=0.1), each)
    if options.only in (None, "depth"):
        report("depth", depth_cases(rendered, degraded=False), each)
        report("depth, degraded", depth_cases(rendered, degraded=True), each)
        report_diameters(rendered)


if __name__ == "__main__":
    main()
