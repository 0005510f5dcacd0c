"""Integrals over a closed mesh in millimetres."""

import numpy as np
import trimesh

from perbite_core.errors import Unmeasurable


def closed_volume_ml(mesh: trimesh.Trimesh) -> float:
    """The signed volume of a mesh in millimetres, refusing one that encloses none."""
    if len(mesh.faces) == 0:
        return 0.0
    if not (mesh.is_watertight and mesh.is_winding_consistent):
        raise Unmeasurable(
            "The food's mesh could not be closed, so it has no volume. "
            "Try another photo or mesh of this plate."
        )
    with np.errstate(divide="ignore", invalid="ignore"):  # A flat mesh has no centre of mass.
        return float(mesh.volume) / 1000


def effective_height_mm(mesh: trimesh.Trimesh) -> float:
    """The height of the box whose mass is as spread out along z, so that no one vertex sways it."""
    inertia = mesh.moment_inertia / mesh.volume
    return float(np.sqrt(12 * max(np.trace(inertia) / 2 - inertia[2, 2], 0)))
