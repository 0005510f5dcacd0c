"""Meshes as they pass between stages."""

from dataclasses import replace
from pathlib import PurePath

import numpy as np
import trimesh

from perbite_core.arrays import Floats
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.mesh.volume import closed_volume_ml, effective_height_mm
from perbite_core.inputs.meshes import ply_bytes, read_mesh
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import Reconstruction


def solid_of(mesh: trimesh.Trimesh) -> tuple[Blob, float, float]:
    """A `Reconstruction`'s first three fields. An open mesh is refused."""
    volume_ml = closed_volume_ml(mesh)
    height_mm = effective_height_mm(mesh) if volume_ml > 0 else 0.0
    return Blob("mesh.ply", ply_bytes(mesh)), volume_ml, height_mm


def resized(food: Reconstruction, volume_ml: float) -> Reconstruction:
    mesh = gathered(((food.mesh, volume_ml / food.volume_ml, None),), None)
    return replace(food, mesh=mesh, volume_ml=volume_ml)


def nothing_left(camera: Camera | None) -> Reconstruction:
    return Reconstruction(*solid_of(trimesh.Trimesh()), camera=camera)


def mesh_of(blob: Blob) -> trimesh.Trimesh:
    return read_mesh(blob.read(), PurePath(blob.name).suffix)


def gathered(meshes: tuple[tuple[Blob, float, Camera | None], ...], camera: Camera | None) -> Blob:
    """One mesh of several, each rescaled by its volume ratio and brought to one frame.

    Each comes with one photo's camera in its own frame, and `camera` is that in the common one.
    A mesh that the photo does not show is set beside the others.
    """
    solids: list[trimesh.Trimesh] = []
    for mesh, volume_ratio, own in meshes:
        solid = _rescaled(mesh, volume_ratio)
        solid.vertices = reframed(np.asarray(solid.vertices), own, camera)
        if solids and not (own and camera):
            edge_mm = max(one.bounds[1, 0] for one in solids)
            solid.apply_translation([edge_mm + 50 - solid.bounds[0, 0], 0, 0])
        solids.append(solid)
    return Blob("mesh.ply", ply_bytes(sum(solids[1:], solids[0])))


def each_placed(
    meshes: tuple[tuple[Blob, float, Camera | None], ...], camera: Camera | None
) -> tuple[Blob, ...]:
    """As `gathered` places them, but each in a file of its own."""
    return tuple(gathered((one,), camera) for one in meshes)


def reframed(points_mm: Floats, own: Camera | None, camera: Camera | None) -> Floats:
    """From one frame to another, given one camera's pose in each."""
    if not (own and camera) or own == camera:
        return points_mm
    return np.asarray(own.to_camera(points_mm) @ np.array(camera.axes) + camera.position_mm)


def base_mm(solid: trimesh.Trimesh) -> Floats:
    """The middle of the bottom of its bounding box."""
    return np.append(solid.bounds.mean(axis=0)[:2], solid.bounds[0, 2])


def _rescaled(mesh: Blob, volume_ratio: float) -> trimesh.Trimesh:
    """Scaled about the middle of its base, so that it still rests on the plate."""
    solid = mesh_of(mesh)
    base = base_mm(solid)
    solid.vertices = base + (solid.vertices - base) * np.cbrt(volume_ratio)
    return solid
