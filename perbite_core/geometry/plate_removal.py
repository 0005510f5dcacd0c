"""Cutting the food from its plate, along the plate's own surface.

The work is done with the plate pressed flat, z being the height above it. That shear keeps
every volume, and makes the underside of the food a plane.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.holes import fill_holes
from perbite_core.geometry.plate_surface import PlateSurface
from perbite_core.geometry.repair import Cleanup, solidify
from perbite_core.geometry.surface import Surface

MAX_SAG_MM = 0.1
TOUCHING_MM = 2.0
MAX_FLOATER_ML = 2.0
"""Anything larger is food that the generator left hovering."""


@dataclass(frozen=True)
class PlacedPlate:
    """A plate's surface in the plate frame."""

    shape: PlateSurface
    radius_mm: float

    def height_mm(self, points_mm: Floats) -> Floats:
        return (self.shape.height(points_mm / self.radius_mm) - self.shape.floor) * self.radius_mm

    def clearance_mm(self, points_mm: Floats) -> Floats:
        return self.shape.clearance(points_mm / self.radius_mm) * self.radius_mm

    def sheared(self, surface: Surface, sign: int) -> Surface:
        vertices = surface.vertices.copy()
        vertices[:, 2] += sign * self.height_mm(vertices)
        return Surface(vertices, surface.faces)


def remove_plate(cleanup: Cleanup, plate: PlacedPlate) -> None:
    """Leave only closed pieces of food, their undersides following the plate."""

    def is_above(points_mm: Floats) -> Mask:
        return points_mm[:, 2] > plate.height_mm(points_mm) + plate.clearance_mm(points_mm)

    whole = _follow_plate(cleanup.surface, plate, is_above)
    near_food = whole.only(np.flatnonzero(is_above(whole.vertices)[whole.faces].any(axis=1)))
    food = fill_holes(_cut(plate.sheared(near_food, -1), plate), lambda rim: not rim[:, 2].any())
    cleanup.apply("remove_plate", food)

    pieces = food.pieces()
    cleanup.keep_pieces("drop_plate_remnants", pieces, [_stands_out(p, plate) for p in pieces])
    solidify(cleanup, on_floor=True)
    pieces = cleanup.surface.pieces()
    supported = _supported(pieces, plate)
    large_piece = [piece.signed_volume > 1000 * MAX_FLOATER_ML for piece in pieces]
    if any(large and not held for large, held in zip(large_piece, supported, strict=True)):
        cleanup.flags.append("food_off_plate")
    kept = [large or held for large, held in zip(large_piece, supported, strict=True)]
    cleanup.keep_pieces("drop_floaters", pieces, kept)
    cleanup.surface = plate.sheared(_follow_plate(cleanup.surface, plate), +1)


def _follow_plate(
    surface: Surface, plate: PlacedPlate, matters: Callable[[Floats], Mask] | None = None
) -> Surface:
    """Halve edges until the plate is straight beneath each, so that shearing bends none."""
    for _ in range(7):
        edges = surface.edges
        tails, heads = edges.tails[edges.first], edges.heads[edges.first]
        start, end = surface.vertices[tails], surface.vertices[heads]
        long = np.flatnonzero(np.hypot(*(end - start)[:, :2].T) > 0.03 * plate.radius_mm)
        probes = np.linspace(start[long], end[long], 5)
        heights_mm = plate.height_mm(probes.reshape(-1, 3)).reshape(5, -1)
        sag_mm = np.abs(heights_mm - np.linspace(heights_mm[0], heights_mm[-1], 5)).max(axis=0)
        chosen = np.zeros(len(start), dtype=bool)
        chosen[long] = sag_mm > MAX_SAG_MM
        if matters is not None:
            chosen[long] &= matters(probes.reshape(-1, 3)).reshape(5, -1).any(axis=0)
        if not chosen.any():
            break
        surface = surface.split_edges(chosen, (start[chosen] + end[chosen]) / 2)
    return surface


def _cut(flat: Surface, plate: PlacedPlate) -> Surface:
    """What rises clear of the plate's roughness, with a skirt from the cut down to the plate."""
    lead_mm = flat.vertices[:, 2] - plate.clearance_mm(flat.vertices)
    above = lead_mm > 0
    tails, heads = flat.edges.tails[flat.edges.first], flat.edges.heads[flat.edges.first]
    crossing = above[tails] != above[heads]
    tails, heads = tails[crossing], heads[crossing]
    along = (lead_mm[tails] / (lead_mm[tails] - lead_mm[heads])).clip(1e-4, 1 - 1e-4)[:, None]
    on_cut = flat.vertices[tails] * (1 - along) + flat.vertices[heads] * along
    split = flat.split_edges(crossing, on_cut)
    kept = np.append(above, np.ones(len(on_cut), dtype=bool))[split.faces].all(axis=1)
    upper = Surface(split.vertices, split.faces[kept])

    tails, heads = upper.edges.tails[upper.edges.lone], upper.edges.heads[upper.edges.lone]
    along_cut = np.minimum(tails, heads) >= len(above)
    tails, heads = tails[along_cut], heads[along_cut]
    low_tails, low_heads = tails + len(on_cut), heads + len(on_cut)
    skirt = np.column_stack([heads, tails, low_tails, heads, low_tails, low_heads]).reshape(-1, 3)
    skirted = Surface(
        np.concatenate([upper.vertices, on_cut * [1, 1, 0]]), np.concatenate([upper.faces, skirt])
    )
    return skirted.only(np.arange(len(skirted.faces)))


def _stands_out(piece: Surface, plate: PlacedPlate) -> bool:
    """Whether a piece is more than a ripple in the plate or a sliver of its rim."""
    radii = np.hypot(piece.vertices[:, 0], piece.vertices[:, 1]) / plate.radius_mm
    lead_mm = piece.vertices[:, 2] - plate.clearance_mm(piece.vertices)
    ripple = 0.03 if radii.min() > 0.9 else float(plate.shape.clearances.min())
    return bool(lead_mm.max() > ripple * plate.radius_mm)


def _supported(pieces: list[Surface], plate: PlacedPlate) -> list[bool]:
    """Which pieces lie on the plate, or on a piece that does."""
    held = []
    for piece in pieces:
        over_plate = np.hypot(piece.vertices[:, 0], piece.vertices[:, 1]) < plate.radius_mm
        held.append(bool(np.any(piece.vertices[over_plate, 2] < TOUCHING_MM)))
    fresh = [piece for piece, rests in zip(pieces, held, strict=True) if rests]
    while fresh and not all(held):
        base = Surface.joined(fresh)
        spread = base.sample(int(base.areas.sum() / TOUCHING_MM**2) + 1, np.random.default_rng(0))
        tree, fresh = KDTree(np.concatenate([base.vertices, spread])), []
        for index, piece in enumerate(pieces):
            if not held[index]:
                gaps_mm = tree.query(piece.vertices, distance_upper_bound=TOUCHING_MM)[0]
                if np.isfinite(gaps_mm).any():
                    held[index] = True
                    fresh.append(piece)
    return held
