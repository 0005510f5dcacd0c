"""The food in a unitless mesh of a whole plate, scaled by the plate's rim (Eq. 3-4)."""

from dataclasses import dataclass

import numpy as np
import trimesh

from perbite_core.errors import Unmeasurable
from perbite_core.geometry.mesh.holes import fill_holes
from perbite_core.geometry.mesh.repair import Cleanup, checked_surface, face_outward, mend
from perbite_core.geometry.mesh.steps import CleanupStep
from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.vessels.in_mesh.removal import remove_plate
from perbite_core.vessels.in_mesh.rim_fit import find_plate
from perbite_core.vessels.in_mesh.surface_fit import fit_plate_surface
from perbite_core.vessels.vessel import kind_by_depth


@dataclass(frozen=True)
class PlatedFood:
    mesh: trimesh.Trimesh
    """Closed, in millimetres in the table frame. It has no faces if the plate is bare."""
    volume_ml: float
    scale_mm_per_unit: float
    rim_diameter_units: float
    plate_depth_mm: float
    steps: tuple[CleanupStep, ...]
    flags: tuple[str, ...]


def food_on_plate(
    mesh: trimesh.Trimesh, diameter_mm: float, *, depth_mm: float | None
) -> PlatedFood:
    """Find the plate, scale the mesh by it, and take it away.

    `depth_mm` is needed for a bowl, and is used wherever food hides the whole floor.
    Raises NoPlateInMesh if there is no plate, and Unmeasurable for one that cannot be used.
    """
    cleanup = Cleanup(checked_surface(mesh))
    mend(cleanup)
    # A scan of the top alone ends at the rim. Patching that border would put a lid on the plate.
    half_size = cleanup.surface.size / 2
    patched = fill_holes(cleanup.surface, lambda rim: bool(np.ptp(rim, axis=0).max() < half_size))
    added_area = patched.areas.sum() - cleanup.surface.areas.sum()
    cleanup.apply("fill_holes", patched)
    if cleanup.surface.is_closed:
        face_outward(cleanup)

    frame, heights = find_plate(cleanup.surface)
    radius_mm = diameter_mm / 2
    fit = fit_plate_surface(heights, diameter_mm, depth_mm)
    measured_depth_mm = fit.plate.depth_mm
    if depth_mm is None and kind_by_depth(fit.plate.depth_mm / fit.plate.width_mm) != "plate":
        raise Unmeasurable(
            f"The dish is a bowl, about {measured_depth_mm:.0f} mm deep, and food hides a bowl's "
            "floor. Measure its inside depth and give it as plate_depth_mm."
        )
    cleanup.flags += fit.flags
    if depth_mm is not None and abs(measured_depth_mm - depth_mm) > max(5, 0.25 * depth_mm):
        cleanup.flags.append("plate_depth_disagrees")
    if added_area > 0.1 * np.pi * frame.radius**2:
        cleanup.flags.append("large_holes_filled")

    scale = radius_mm / frame.radius
    vertices_mm = (frame.local(cleanup.surface.vertices) - [0, 0, fit.floor]) * radius_mm
    cleanup.place(vertices_mm, scale)
    remove_plate(cleanup, fit)

    food = cleanup.surface.to_trimesh()
    return PlatedFood(
        mesh=food,
        volume_ml=closed_volume_ml(food),
        scale_mm_per_unit=scale,
        rim_diameter_units=2 * frame.radius,
        plate_depth_mm=measured_depth_mm,
        steps=tuple(cleanup.steps),
        flags=tuple(dict.fromkeys(cleanup.flags)),
    )
