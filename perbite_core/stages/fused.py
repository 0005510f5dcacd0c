"""A unitless mesh of food on its plate, measured by that plate."""

import trimesh

from perbite_core.blobs import Blob
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.fused import food_on_plate
from perbite_core.results import Shape
from perbite_core.stages.solids import mesh_of, shape_of


def measure_mesh(file: Blob, diameter_mm: float | None, depth_mm: float | None) -> Shape:
    if diameter_mm is None:
        raise Unmeasurable("A mesh has no size of its own. Give plate_diameter_mm for this item.")
    return plated_shape(mesh_of(file), diameter_mm, depth_mm)


def plated_shape(mesh: trimesh.Trimesh, diameter_mm: float, depth_mm: float | None) -> Shape:
    food = food_on_plate(mesh, diameter_mm, depth_mm=depth_mm)
    evidence = {
        "scale_mm_per_unit": food.scale_mm_per_unit,
        "rim_diameter_units": food.rim_diameter_units,
        "measured_plate_depth_mm": food.plate_depth_mm,
    }
    return shape_of(
        food.mesh, "plate_in_mesh", flags=food.flags, cleanup=food.steps, evidence=evidence
    )
