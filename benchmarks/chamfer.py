"""Whether Chamfer depends on pose, and its speed and distance beside Open3D's ICP.

python -m benchmarks.chamfer DATA [--only pose|open3d] [--pairs N] [--all-points]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from perbite_core.geometry.chamfer import SAMPLES_PER_MESH, chamfer
from perbite_core.inputs.meshes import read_mesh
from tests.open3d_chamfer import open3d_chamfer_mm


def moved(mesh: trimesh.Trimesh, random: np.random.Generator) -> trimesh.Trimesh:
    """With its faces shuffled too, so that other points are sampled from it."""
    vertices = Rotation.random(rng=random).apply(np.array(mesh.vertices))
    faces = random.permutation(mesh.faces)
    return trimesh.Trimesh(vertices + random.uniform(-500, 500, 3), faces, process=False)


def pose_independence(meshes: dict[str, trimesh.Trimesh]) -> None:
    random, started = np.random.default_rng(0), time.process_time()
    changes_mm = {
        name: abs(chamfer(moved(mesh, random), mesh).distance_mm - chamfer(mesh, mesh).distance_mm)
        for name, mesh in meshes.items()
    }
    worst = max(changes_mm, key=changes_mm.__getitem__)
    print(
        f"{len(meshes)} moved copies: worst change {changes_mm[worst]:.3f} mm ({worst}), "
        f"{(time.process_time() - started) / (2 * len(meshes)):.2f} CPU s a score"
    )


def against_open3d(meshes: dict[str, trimesh.Trimesh], count: int, all_points: bool) -> None:
    """A part-eaten food stands for an imperfect estimate of the whole one."""
    random = np.random.default_rng(0)
    items = [name.removesuffix("_after") for name in meshes if name.endswith("_after")]
    for item in random.permutation(items)[:count]:
        mesh, reference = moved(meshes[f"{item}_after"], random), meshes[f"{item}_before"]
        started = time.process_time()
        ours_mm, ours_s = chamfer(mesh, reference).distance_mm, time.process_time() - started
        line = f"{item}: ours {ours_mm:.3f} mm in {ours_s:.2f} CPU s"
        # Open3D's cost is in the points it moves, so it is also given the benefit of fewer.
        for points in (1024, SAMPLES_PER_MESH) if all_points else (1024,):
            started = time.process_time()
            theirs_mm = open3d_chamfer_mm(mesh, reference, points)
            ratio = (time.process_time() - started) / ours_s
            line += f"; Open3D on {points} points {theirs_mm:.3f} mm, {ratio:.1f} times as long"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["pose", "open3d"])
    parser.add_argument("--pairs", type=int, default=6)
    parser.add_argument("--all-points", action="store_true", help="about a minute a pair")
    options = parser.parse_args()
    paths = sorted((options.data / "rendered" / "truth").glob("*.ply"))
    meshes = {path.stem: read_mesh(path.read_bytes(), path.suffix) for path in paths}
    if options.only != "open3d":
        pose_independence(meshes)
    if options.only != "pose":
        against_open3d(meshes, options.pairs, options.all_points)


if __name__ == "__main__":
    main()
