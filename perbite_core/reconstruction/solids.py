"""Meshes as they pass between stages."""

from dataclasses import replace
from pathlib import PurePath

import numpy as np
import trimesh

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
    return replace(food, mesh=rescale(food.mesh, volume_ml / food.volume_ml), volume_ml=volume_ml)


def nothing_left(camera: Camera | None) -> Reconstruction:
    return Reconstruction(*solid_of(trimesh.Trimesh()), "plate_rim", camera, flags=("bare_plate",))


def mesh_of(blob: Blob) -> trimesh.Trimesh:
    return read_mesh(blob.read(), PurePath(blob.name).suffix)


def rescale(mesh: Blob, volume_ratio: float) -> Blob:
    """Scaled about the middle of its base, so that it still rests on the plate."""
    solid = mesh_of(mesh)
    base = np.append(solid.bounds.mean(axis=0)[:2], solid.bounds[0, 2])
    solid.vertices = base + (solid.vertices - base) * np.cbrt(volume_ratio)
    return Blob("mesh.ply", ply_bytes(solid))
