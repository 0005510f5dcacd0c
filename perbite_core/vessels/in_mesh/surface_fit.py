"""The eating surface of a plate in a mesh, both where it shows and under the food.

It is a surface of revolution, plus a gentle warp. Lengths are in rim radii.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.polar import ANGLES, RADII, RINGS, SECTORS
from perbite_core.vessels.in_mesh.polar_heights import PolarHeights, ring_quantile
from perbite_core.vessels.in_mesh.rim_fit import NoPlateInMesh
from perbite_core.vessels.vessel import FittedVessel, Vessel

LEVEL_TOLERANCE = 0.004
"""Half a millimetre on a dinner plate."""
FLOOR_RADIUS = 0.6
"""Inside this a plate only gets flatter. Outside it, a level flange may hide a well."""
MAX_DOME = 0.03
MAX_BASE = 0.12
"""How thick a shallow plate can be beneath its floor."""


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    plate: Vessel
    floor: float
    """The height of the plate's floor in the rim's frame."""
    clearances_mm: Floats
    """(RINGS, SECTORS): how far above the surface the plate's own roughness may reach."""
    flags: tuple[str, ...]


def fit_plate_surface(
    heights: PolarHeights, diameter_mm: float, depth_mm: float | None
) -> SurfaceFit:
    """By iterated inlier selection. `depth_mm` places the floor where food hides all of it."""
    radius_mm = diameter_mm / 2
    known_depth = None if depth_mm is None else depth_mm / radius_mm
    warp: Floats = np.zeros((RINGS, SECTORS))
    slope: Floats = np.zeros(RINGS)
    for tolerance in (0.03, 0.015, 0.008, 0.008):
        flat = heights.top - warp
        reach = tolerance * np.hypot(1, slope)[:, None]
        # Food only ever adds height, so the plate is the lowest cluster of each ring.
        on_plate = np.abs(flat - ring_quantile(flat, 0.1)[:, None]) < reach
        level = _interpolated(ring_quantile(np.where(on_plate, flat, np.nan), 0.5))
        underside = _interpolated(ring_quantile(heights.bottom - warp, 0.5))
        profile, bare, flags = _profile(level, underside, known_depth)
        slope = _slope(profile)
        on_plate &= bare[:, None]
        warp = _warp(heights.top, on_plate, slope)
    _refuse_stacked(level, profile, np.abs(flat - level[:, None]) < 2 * reach)

    surface = profile[:, None] + warp
    errors = np.abs(heights.top - surface) / np.hypot(1, slope)[:, None]
    roughness = 1.5 * np.median(errors[on_plate]) if on_plate.any() else 0.0
    clearance = np.clip(5 * roughness, 0.003, 0.02)
    # On a wall, being a little further out is the same as being higher.
    envelope = ndimage.maximum_filter1d(surface, 5, axis=0) + clearance
    floor, depth = float(profile.min()), float(np.ptp(profile))
    if floor - np.median(underside[RADII < 0.4]) > max(MAX_BASE, depth):
        raise NoPlateInMesh  # A heap with a thin skirt, whose base would pass for a bare plate.
    if depth < 0.02:
        flags += ("flat_plate",)
    plate = FittedVessel(
        diameter_mm, diameter_mm, depth * radius_mm, heights_mm=(surface - floor) * radius_mm
    )
    return SurfaceFit(plate, floor, (envelope - surface) * radius_mm, flags)


def _profile(
    level: Floats, underside: Floats, known_depth: float | None
) -> tuple[Floats, Mask, tuple[str, ...]]:
    """The plate's height on every ring, the rings on which it shows, and flags."""
    underside = ndimage.grey_closing(underside, size=RINGS // 6, mode="nearest")  # No foot ring.
    stretch = np.hypot(1, _slope(underside))
    thickness = (level - underside) / stretch
    wall = float(np.quantile(thickness[(RADII > 0.8) & (RADII < 0.96)], 0.25))
    two_sided = wall > LEVEL_TOLERANCE
    thin = thickness < 1.25 * wall + LEVEL_TOLERANCE
    bare = _bare_rings(level, underside if two_sided else np.zeros(RINGS), thin)

    flags: tuple[str, ...] = ()
    seen_depth = level[bare].max() - level[bare].min()
    if two_sided and (known_depth is None or known_depth > seen_depth + 0.03):
        fill_edge = _fill_edge(level, bare & (thickness > 2 * wall + 0.06), thin)
        if fill_edge:
            bare[:fill_edge], flags = False, ("level_fill",)
    # The rings beside food are raised by the fillet with which it joins the plate.
    bare = ndimage.binary_erosion(bare, iterations=2, border_value=1)
    profile = np.interp(RADII, RADII[bare], level[bare])

    edge = int(np.argmax(bare))
    if edge == 0:
        return profile, bare, flags
    outward = min(edge + 6, RINGS - 1)
    edge_slope = max((profile[outward] - profile[edge]) * RINGS / (outward - edge), 0)
    bowl_shaped = edge_slope * (RADII[edge] ** 2 - RADII[:edge] ** 2) / (2 * RADII[edge])
    drop = bowl_shaped
    if two_sided:
        following = underside + stretch * np.median(thickness[edge : edge + RINGS // 8])
        drop = np.maximum.accumulate((profile[edge] - following[:edge]).clip(0)[::-1])[::-1]
    if RADII[edge] < FLOOR_RADIUS:
        drop = np.minimum(drop, edge_slope * (RADII[edge] - RADII[:edge]))
    if RADII[edge] > FLOOR_RADIUS or edge_slope > 0.1:
        wanted = None if known_depth is None else known_depth - (profile.max() - profile[edge])
        if wanted is None or wanted <= 0:
            flags += ("plate_floor_hidden",)
        else:
            shape = drop if drop[0] > 0.01 else 1 - (RADII[:edge] / RADII[edge]) ** 4
            drop = shape * wanted / shape[0]
    profile[:edge] -= drop
    return profile, bare, flags


def _bare_rings(level: Floats, underside: Floats, thin: Mask) -> Mask:
    """Walking in from the rim, a plate goes down or stays level. Food goes up."""
    bare = RADII > 0.95
    last = int(np.argmax(bare))
    lowest = last
    for ring in range(last - 1, -1, -1):
        # Under food the plate is expected to have gone down with its underside.
        rise = level[ring] - level[lowest] - min(underside[ring + 1] - underside[last], 0)
        in_rim = thin[ring] and RADII[ring] > 0.85 and rise < 2 * MAX_DOME
        # Many floors are slightly domed. Unlike a slice of ham, a dome begins without a step.
        gentle = last == ring + 1 and level[ring] - level[ring + 3] < 0.1 * 3 / RINGS
        if in_rim or rise < (MAX_DOME if gentle and thin[ring] else LEVEL_TOLERANCE):
            bare[ring], last = True, ring
            if in_rim or level[ring] <= level[lowest]:
                lowest = ring
    return bare


def _fill_edge(level: Floats, too_thick: Mask, thin: Mask) -> int:
    """The ring at which soup or porridge meets the wall, or 0 if there is none.

    A level fill passes for a floor, except that the plate is far too thick beneath it and the
    wall leaves it at an angle.
    """
    deep = np.flatnonzero(too_thick & (RADII < 0.85))
    if len(deep) < RINGS // 6:
        return 0
    fill_edge = int(deep[-1] + np.argmax(thin[deep[-1] :]))
    outside, inside = min(fill_edge + 6, RINGS - 1), fill_edge - 8
    bend = (level[outside] - level[fill_edge]) / 6 - (level[inside] - level[inside - 6]) / 6
    return fill_edge if bend * RINGS > 0.2 else 0


def _refuse_stacked(level: Floats, profile: Floats, even: Mask) -> None:
    """A second, perfectly round rim above the plate's, with a dish falling away inside it."""
    outer = np.flatnonzero((RADII > 0.7) & (even.mean(axis=1) > 0.7) & (level - profile > 0.04))
    if len(outer) and level[outer].max() - level[RADII < 0.7].min() > 0.12:
        raise Unmeasurable(
            "The mesh shows one dish standing in another, so it is unclear which the diameter "
            "belongs to. Photograph the food on a single plate."
        )


def _warp(top: Floats, on_plate: Mask, slope: Floats) -> Floats:
    """Tilt, saddle-shaped bending, and a wall that is slightly off centre or oval."""
    radial: dict[int, list[Floats]] = {
        1: [RADII, RADII**3, slope],
        2: [RADII**2, RADII**4, slope],
        3: [RADII**3],
    }
    terms = np.stack(
        [
            np.outer(shape, wave(order * ANGLES))
            for order, shapes in radial.items()
            for shape in shapes
            for wave in (np.cos, np.sin)
        ],
        axis=-1,
    )
    # Taking out each ring's mean leaves the profile no say in the fit.
    both = np.where(on_plate[..., None], np.dstack([terms, top]), 0)
    means = both.sum(axis=1, keepdims=True) / np.maximum(on_plate.sum(axis=1), 1)[:, None, None]
    rows = ((both - means) / np.hypot(1, slope)[:, None, None])[on_plate]
    known, wanted = rows[:, :-1], rows[:, -1]
    weights = np.linalg.solve(known.T @ known + np.eye(terms.shape[-1]), known.T @ wanted)
    return np.asarray(terms @ weights)


def _slope(profile: Floats) -> Floats:
    smooth = ndimage.gaussian_filter1d(profile, 1.5, mode="nearest")
    return np.asarray(np.gradient(smooth, RADII).clip(-3, 3))


def _interpolated(profile: Floats) -> Floats:
    known = np.isfinite(profile)
    return np.asarray(np.interp(RADII, RADII[known], profile[known]))
