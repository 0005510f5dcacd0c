"""A unitless mesh of food on its plate, measured by that plate."""

from perbite_core.errors import Unmeasurable
from perbite_core.reconstruction.solids import mesh_of, solid_of
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import Reconstruction
from perbite_core.records.results import Evidence
from perbite_core.vessels.in_mesh.extraction import PlatedFood, food_on_plate


def measure_mesh(
    file: Blob, diameter_mm: float | None, depth_mm: float | None
) -> tuple[Reconstruction, tuple[float, float]]:
    """The food, and the diameter and depth of the plate that it was on."""
    if diameter_mm is None:
        raise Unmeasurable("A mesh has no size of its own. Give plate_diameter_mm for this item.")
    food = food_on_plate(mesh_of(file), diameter_mm, depth_mm=depth_mm)
    return plated_reconstruction(food), (diameter_mm, food.plate_depth_mm)


def plated_reconstruction(food: PlatedFood) -> Reconstruction:
    evidence: Evidence = {
        "scale_mm_per_unit": food.scale_mm_per_unit,
        "rim_diameter_units": food.rim_diameter_units,
        "measured_plate_depth_mm": food.plate_depth_mm,
    }
    return Reconstruction(
        *solid_of(food.mesh),
        "plate_in_mesh",
        flags=food.flags,
        cleanup=food.steps,
        evidence=evidence,
    )
