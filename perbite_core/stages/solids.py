"""Meshes as they pass between stages."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import trimesh

from perbite_core.arrays import Floats
from perbite_core.blobs import Blob
from perbite_core.geometry.solid import closed_volume_ml, effective_height_mm
from perbite_core.inputs.meshes import ply_bytes, read_mesh
from perbite_core.results import Shape


def shape_of(mesh: trimesh.Trimesh, scale_source: str, **provenance: Any) -> Shape:
    shape = Shape(Blob("mesh.ply", ply_bytes(mesh)), closed_volume_ml(mesh), scale_source)
    shape = replace(shape, **provenance)
    height = {"height_mm": effective_height_mm(mesh)} if shape.volume_ml > 0 else {}
    return replace(shape, evidence=shape.evidence | height)


def resized(shape: Shape, volume_ml: float) -> Shape:
    return replace(
        shape, mesh=rescale(shape.mesh, volume_ml / shape.volume_ml), volume_ml=volume_ml
    )


def nothing_left(scale_source: str) -> Shape:
    return shape_of(trimesh.Trimesh(), scale_source, flags=("bare_plate",))


def mesh_of(blob: Blob) -> trimesh.Trimesh:
    return read_mesh(blob.read(), "." + blob.name.rpartition(".")[2])


def rescale(mesh: Blob, volume_ratio: float) -> Blob:
    """Scaled about the middle of its base, so that it still rests on the plate."""
    solid = mesh_of(mesh)
    base = np.append(solid.bounds.mean(axis=0)[:2], solid.bounds[0, 2])
    solid.vertices = base + (solid.vertices - base) * np.cbrt(volume_ratio)
    return Blob("mesh.ply", ply_bytes(solid))


def array_blob(name: str, array: Floats) -> Blob:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return Blob(name, buffer.getvalue())


def array_of(blob: Blob) -> Floats:
    return np.asarray(np.load(io.BytesIO(blob.read())), float)
