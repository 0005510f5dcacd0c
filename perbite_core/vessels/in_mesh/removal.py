"""Cutting the food from its plate, along the plate's own surface.

The work is done with the plate pressed flat, z being the height above it. That shear keeps
every volume, and makes the underside of the food a plane.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.mesh.holes import fill_holes
from perbite_core.geometry.mesh.repair import Cleanup, solidify
from perbite_core.geometry.mesh.surface import Surface
from perbite_core.geometry.polar import sample_polar
from perbite_core.vessels.in_mesh.surface_fit import SurfaceFit
from perbite_core.vessels.vessel import Vessel

MAX_SAG_MM = 0.1
TOUCHING_MM = 2.0
MAX_FLOATER_ML = 2.0
"""Anything larger is food that the generator left hovering."""
RIM_MARGIN = 1.05
"""In rim radii. Beyond this nothing is plate, so food may hang lower than the rim."""


def remove_plate(cleanup: Cleanup, fit: SurfaceFit) -> None:
    """Leave only closed pieces of food, their undersides following the plate."""
    plate = fit.plate

    def is_above(points_mm: Floats) -> Mask:
        return points_mm[:, 2] > _support_mm(plate, points_mm) + _clearance_mm(fit, points_mm)

    whole = _follow_plate(cleanup.surface, plate, is_above)
    near_food = whole.only(np.flatnonzero(is_above(whole.vertices)[whole.faces].any(axis=1)))
    food = fill_holes(_cut(_sheared(plate, near_food, -1), fit), lambda rim: not rim[:, 2].any())
    cleanup.apply("remove_plate", food)

    components = food.components()
    cleanup.keep_components(
        "drop_plate_remnants", components, [_stands_out(p, fit) for p in components]
    )
    solidify(cleanup, on_floor=True)
    components = cleanup.surface.components()
    supported = _supported(components, plate)
    large_component = [component.signed_volume > 1000 * MAX_FLOATER_ML for component in components]
    if any(large and not held for large, held in zip(large_component, supported, strict=True)):
        cleanup.flags.append("food_off_plate")
    kept = [large or held for large, held in zip(large_component, supported, strict=True)]
    cleanup.keep_components("drop_floaters", components, kept)
    cleanup.surface = _sheared(plate, _follow_plate(cleanup.surface, plate), +1)


def _support_mm(plate: Vessel, points_mm: Floats) -> Floats:
    beyond_mm = np.hypot(points_mm[:, 0], points_mm[:, 1]) - RIM_MARGIN * plate.radius_mm
    return np.asarray(plate.height_mm(points_mm) - 8 * np.maximum(beyond_mm, 0))


def _clearance_mm(fit: SurfaceFit, points_mm: Floats) -> Floats:
    return sample_polar(fit.clearances_mm, points_mm / fit.plate.radius_mm)


def _sheared(plate: Vessel, surface: Surface, sign: int) -> Surface:
    vertices = surface.vertices.copy()
    vertices[:, 2] += sign * _support_mm(plate, vertices)
    return Surface(vertices, surface.faces)


def _follow_plate(
    surface: Surface, plate: Vessel, matters: Callable[[Floats], Mask] | None = None
) -> Surface:
    """Halve edges until the plate is straight beneath each, so that shearing bends none."""
    for _ in range(7):
        edges = surface.edges
        tails, heads = edges.tails[edges.first], edges.heads[edges.first]
        start, end = surface.vertices[tails], surface.vertices[heads]
        long = np.flatnonzero(np.hypot(*(end - start)[:, :2].T) > 0.03 * plate.radius_mm)
        probes = np.linspace(start[long], end[long], 5)
        heights_mm = _support_mm(plate, probes.reshape(-1, 3)).reshape(5, -1)
        sag_mm = np.abs(heights_mm - np.linspace(heights_mm[0], heights_mm[-1], 5)).max(axis=0)
        chosen = np.zeros(len(start), dtype=bool)
        chosen[long] = sag_mm > MAX_SAG_MM
        if matters is not None:
            chosen[long] &= matters(probes.reshape(-1, 3)).reshape(5, -1).any(axis=0)
        if not chosen.any():
            break
        surface = surface.split_edges(chosen, (start[chosen] + end[chosen]) / 2)
    return surface


def _cut(flat: Surface, fit: SurfaceFit) -> Surface:
    """What rises clear of the plate's roughness, with a skirt from the cut down to the plate."""
    lead_mm = flat.vertices[:, 2] - _clearance_mm(fit, flat.vertices)
    above = lead_mm > 0
    tails, heads = flat.edges.tails[flat.edges.first], flat.edges.heads[flat.edges.first]
    crossing = above[tails] != above[heads]
    tails, heads = tails[crossing], heads[crossing]
    along = (lead_mm[tails] / (lead_mm[tails] - lead_mm[heads])).clip(1e-4, 1 - 1e-4)[:, None]
    on_cut = flat.vertices[tails] * (1 - along) + flat.vertices[heads] * along
    split = flat.split_edges(crossing, on_cut)
    kept = np.append(above, np.ones(len(on_cut), dtype=bool))[split.faces].all(axis=1)
    upper = Surface(split.vertices, split.faces[kept])

    tails, heads = upper.edges.tails[upper.edges.boundary], upper.edges.heads[upper.edges.boundary]
    along_cut = np.minimum(tails, heads) >= len(above)
    tails, heads = tails[along_cut], heads[along_cut]
    low_tails, low_heads = tails + len(on_cut), heads + len(on_cut)
    skirt = np.column_stack([heads, tails, low_tails, heads, low_tails, low_heads]).reshape(-1, 3)
    skirted = Surface(
        np.concatenate([upper.vertices, on_cut * [1, 1, 0]]), np.concatenate([upper.faces, skirt])
    )
    return skirted.only(np.arange(len(skirted.faces)))


def _stands_out(component: Surface, fit: SurfaceFit) -> bool:
    """Whether a piece is more than a ripple in the plate or a sliver of its rim."""
    radii = np.hypot(component.vertices[:, 0], component.vertices[:, 1]) / fit.plate.radius_mm
    lead_mm = component.vertices[:, 2] - _clearance_mm(fit, component.vertices)
    ripple_mm = 0.03 * fit.plate.radius_mm if radii.min() > 0.9 else fit.clearances_mm.min()
    return bool(lead_mm.max() > ripple_mm)


def _supported(components: list[Surface], plate: Vessel) -> list[bool]:
    """Which pieces lie on the plate, or on a piece that does."""
    held = []
    for component in components:
        over_plate = np.hypot(component.vertices[:, 0], component.vertices[:, 1]) < plate.radius_mm
        held.append(bool(np.any(component.vertices[over_plate, 2] < TOUCHING_MM)))
    fresh = [component for component, rests in zip(components, held, strict=True) if rests]
    while fresh and not all(held):
        base = Surface.joined(fresh)
        spread = base.sample(int(base.areas.sum() / TOUCHING_MM**2) + 1)
        tree, fresh = KDTree(np.concatenate([base.vertices, spread])), []
        for index, component in enumerate(components):
            if not held[index]:
                gaps_mm = tree.query(component.vertices, distance_upper_bound=TOUCHING_MM)[0]
                if np.isfinite(gaps_mm).any():
                    held[index] = True
                    fresh.append(component)
    return held
