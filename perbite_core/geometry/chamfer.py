"""The MetaFood challenge's Chamfer distance, after rigid alignment."""

from dataclasses import dataclass

import numpy as np
import trimesh

from perbite_core.arrays import Floats
from perbite_core.geometry.registration import Samples, register, search_tree, transformed

SAMPLES_PER_MESH = 16_384
_UNIT_MISMATCH_RATIO = 8
"""Centimetres for millimetres is tenfold. A wrong estimate is not 500 times off in volume."""


@dataclass(frozen=True)
class Chamfer:
    to_reference_mm: float
    from_reference_mm: float
    pose: Floats
    """(4, 4), which lays the mesh on its reference."""
    size_ratio: float
    """The mesh's length for each unit of the reference's."""

    @property
    def distance_mm(self) -> float:
        return self.to_reference_mm + self.from_reference_mm

    @property
    def units_differ(self) -> bool:
        return not 1 / _UNIT_MISMATCH_RATIO < self.size_ratio < _UNIT_MISMATCH_RATIO


def sample_pair(mesh: trimesh.Trimesh, reference: trimesh.Trimesh) -> tuple[Samples, Samples]:
    # With one seed for both, a copy would score 0 and the same surface meshed anew would not.
    return Samples.of(mesh, SAMPLES_PER_MESH, 1), Samples.of(reference, SAMPLES_PER_MESH, 2)


def mean_distances_mm(points_mm: Floats, reference_mm: Floats) -> tuple[float, float]:
    """Mean unsquared nearest-neighbour distance to the reference, and from it."""
    return (
        float(search_tree(reference_mm).query(points_mm)[0].mean()),
        float(search_tree(points_mm).query(reference_mm)[0].mean()),
    )


def chamfer(mesh: trimesh.Trimesh, reference: trimesh.Trimesh) -> Chamfer:
    """Both meshes are in millimetres. Neither need be closed."""
    moving, fixed = sample_pair(mesh, reference)
    pose = register(moving, fixed)
    distances_mm = mean_distances_mm(transformed(pose, moving.points_mm), fixed.points_mm)
    size_ratio = np.linalg.norm(moving.spreads_mm) / np.linalg.norm(fixed.spreads_mm)
    return Chamfer(*distances_mm, pose, float(size_ratio))
