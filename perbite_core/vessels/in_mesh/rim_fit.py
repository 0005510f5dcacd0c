"""Where the plate is in a unitless mesh: its rim, and which way is up.

A plate is a circle that bounds most of the mesh, with a thin wall just inside it.
Lengths are in rim radii unless they are said to be in the mesh's units.
"""

from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.mesh.surface import Surface, basis_from_z
from perbite_core.geometry.polar import RADII, SECTORS
from perbite_core.vessels.in_mesh.polar_heights import PolarHeights, polar_heights, ring_quantile

RIM_TOLERANCE = 0.03
MIN_RIM_SHARE = 0.5
"""Food may hang over the rest."""
MAX_WALL = 0.12
"""14 mm on a dinner plate. Round foods are thicker than this at their edge."""
MIN_DISH_SLOPE = 0.04


class NoPlateInMesh(Unmeasurable):
    """Nothing in the mesh is shaped like a plate."""

    def __init__(
        self,
        message: str = "No plate was found in the mesh, so its size is unknown. "
        "Use a mesh of the food together with its whole round plate, or a photo.",
    ) -> None:
        super().__init__(message)


@dataclass(frozen=True, eq=False)
class RimFrame:
    """The rim's circle, in the mesh's units."""

    centre: Floats
    axes: Floats
    radius: float

    def local(self, points: Floats) -> Floats:
        return np.asarray((points - self.centre) @ self.axes.T / self.radius)

    def flipped(self) -> RimFrame:
        return RimFrame(self.centre, self.axes * [[1], [-1], [-1]], self.radius)


def find_plate(surface: Surface) -> tuple[RimFrame, PolarHeights]:
    """The rim's frame with z up, and the mesh's heights in that frame."""
    rng = np.random.default_rng(0)
    points = surface.sample(48_000)
    guesses = _axis_guesses(surface, points)
    frame, share = guesses[0], 0.0
    for guess in guesses:
        candidate, candidate_share = _refit_rim(guess, points[::2], rng)
        if candidate_share > share:
            frame, share = candidate, candidate_share
        if share > 0.9:
            break
    if share >= MIN_RIM_SHARE:
        frame, share = _refit_rim(frame, points, rng)

    outline = _outline(frame.local(points))
    # Where the outline leaves the circle but stays in its plane, it is plate and not food.
    astray = ~_on_rim(outline) & (np.abs(outline[:, 2]) < 0.015)
    if share < MIN_RIM_SHARE or astray.mean() > 0.25:
        if _is_other_dish(surface, points, guesses[0]):
            raise Unmeasurable(
                "The plate is not round, so its diameter gives no scale. "
                "Serve the food on a round plate."
            )
        raise NoPlateInMesh

    heights = polar_heights(Surface(frame.local(surface.vertices), surface.faces), np.ones(SECTORS))
    slope = _wall_slope(heights)
    if slope is None or np.isfinite(heights.top[RADII < 0.9]).mean() < 0.85:
        raise NoPlateInMesh
    if _is_upright(heights, slope):
        return frame, heights
    return frame.flipped(), heights.flipped()


def _axis_guesses(surface: Surface, points: Floats) -> list[RimFrame]:
    """The way most faces look, which suits plates, then the principal axes, which suit bowls."""
    spans = surface.area_vectors
    facing = np.linalg.eigh(spans.T @ (spans / np.maximum(surface.areas, 1e-300)[:, None]))[1]
    guesses = []
    for direction in [facing[:, 2], *np.linalg.eigh(np.cov(points.T))[1].T]:
        axes = basis_from_z(direction)
        low, high = np.quantile(points[::8] @ axes.T, [0.01, 0.99], axis=0)
        guesses.append(RimFrame((low + high) / 2 @ axes, axes, float(np.max(high - low)) / 2))
    return guesses


def _outline(local: Floats) -> Floats:
    """(SECTORS, 3): the outermost point in each sector about the z axis; NaN in an empty one."""
    radius = np.hypot(local[:, 0], local[:, 1])
    turn = np.arctan2(local[:, 1], local[:, 0]) / (2 * np.pi) % 1
    sector = np.minimum((turn * SECTORS).astype(int), SECTORS - 1)
    reach, low, high = np.full((3, SECTORS), np.nan)
    np.fmax.at(reach, sector, radius)
    outline = np.full((SECTORS, 3), np.nan)
    outermost = radius == reach[sector]
    outline[sector[outermost]] = local[outermost]
    # On an upright edge the outermost point is at any height, so take the edge's middle.
    edge = radius > 0.985 * reach[sector]
    np.fmin.at(low, sector[edge], local[edge, 2])
    np.fmax.at(high, sector[edge], local[edge, 2])
    outline[:, 2] = (low + high) / 2
    return outline


def _on_rim(local: Floats) -> Mask:
    off_circle = np.abs(np.hypot(local[:, 0], local[:, 1]) - 1)
    return np.asarray((off_circle < RIM_TOLERANCE) & (np.abs(local[:, 2]) < 1.5 * RIM_TOLERANCE))


def _refit_rim(frame: RimFrame, points: Floats, rng: np.random.Generator) -> tuple[RimFrame, float]:
    """Fit a circle to the outline and look again along its axis. Also the share that is on it."""
    share = 0.0
    for _ in range(3):
        outline = _outline(frame.local(points))
        outline = outline[np.isfinite(outline[:, 0])] * frame.radius @ frame.axes + frame.centre
        if len(outline) < MIN_RIM_SHARE * SECTORS:
            return frame, 0.0
        errors = _ransac_circle(outline, rng)
        on_rim = errors < RIM_TOLERANCE
        if on_rim.sum() < 12:
            return frame, 0.0
        for _ in range(3):
            frame = _fit_circle(outline[on_rim])
            local = frame.local(outline)
            errors = np.hypot(np.hypot(local[:, 0], local[:, 1]) - 1, local[:, 2] / 3)
            # The flanks of overhanging food are within the tolerance, and would widen the rim.
            on_rim = errors <= 4 * np.median(errors[on_rim])
        share = float(_on_rim(local).sum()) / SECTORS
    return frame, share


def _ransac_circle(outline: Floats, rng: np.random.Generator) -> Floats:
    """Each of (n, 3) points' distance, in radii, from RANSAC's best circle."""
    count = len(outline)
    picks = np.cumsum(
        rng.integers([0, count // 6, count // 6], [count, *[count // 3] * 2], (200, 3)), axis=1
    )
    origin, second, third = np.moveaxis(outline[picks % count], 1, 0)
    a, b = second - origin, third - origin
    normal = np.cross(a, b)
    a2, b2, normal2 = (np.sum(v * v, axis=1, keepdims=True) for v in (a, b, normal))
    with np.errstate(divide="ignore", invalid="ignore"):
        to_centre = np.cross(a2 * b - b2 * a, normal) / (2 * normal2)
        radius = np.linalg.norm(to_centre, axis=1)[:, None, None]
        offsets = (outline - (origin + to_centre)[:, None]) / radius
        height = np.einsum("cnd,cd->cn", offsets, normal / np.sqrt(normal2))
        errors = np.hypot(np.sqrt(np.sum(offsets**2, axis=2) - height**2) - 1, height / 1.5)
    # A huge circle passes close, for its size, to everything.
    errors[radius.ravel() > 0.75 * np.ptp(outline, axis=0).max()] = np.inf
    return np.asarray(errors[np.argmin(np.fmin(errors, RIM_TOLERANCE).sum(axis=1))])


def _fit_circle(points: Floats) -> RimFrame:
    """Kasa's algebraic fit, in the principal plane of (n, 3) points."""
    middle = points.mean(axis=0)
    axes = basis_from_z(np.linalg.eigh(np.cov(points.T))[1][:, 0])
    spread = float(np.std(points - middle))
    flat = (points - middle) @ axes[:2].T / spread
    terms = np.column_stack([2 * flat, np.ones(len(flat))])
    x, y, constant = np.linalg.lstsq(terms, np.sum(flat**2, axis=1))[0]
    radius = spread * float(np.sqrt(constant + x * x + y * y))
    return RimFrame(middle + spread * (x * axes[0] + y * axes[1]), axes, radius)


def _wall_slope(heights: PolarHeights) -> float | None:
    """How steeply the thin outer wall rises towards the rim, or None if there is no such wall."""
    thickness = heights.top - heights.bottom
    typical = ring_quantile(thickness, 0.3)
    # The thinnest sectors of a ring are those without food.
    middle = np.where(thickness <= typical[:, None] + 0.01, heights.top - thickness / 2, np.nan)
    level = ring_quantile(middle, 0.5)
    across = typical / np.hypot(1, np.gradient(level, RADII).clip(-3, 3))
    outer = (RADII > 0.6) & (RADII < 0.97) & np.isfinite(across)
    if not np.any(outer & (RADII < 0.93) & (across < MAX_WALL)):
        return None
    wall = outer & (across < 1.5 * np.quantile(across[outer & (RADII < 0.93)], 0.05) + 0.005)
    if wall.sum() < 3:
        return None
    # The rim's own height is zero, which is all that shows of an upright lip.
    return float(-np.mean(level[wall]) / np.mean(1 - RADII[wall]))


def _is_upright(heights: PolarHeights, wall_slope: float) -> bool:
    inner = RADII < 0.9
    top, bottom = heights.top[inner], heights.bottom[inner]
    # A plate's underside is the same all the way round, and food seldom is.
    above, below = (
        np.nanmean(np.abs(side - ring_quantile(side, 0.5)[:, None])) for side in (top, bottom)
    )
    if abs(wall_slope) > 3 * MIN_DISH_SLOPE:
        return wall_slope > 0
    if max(above, below) > 3 * min(above, below) + 0.002:
        return bool(above > below)
    if abs(wall_slope) > MIN_DISH_SLOPE:
        return wall_slope > 0
    rise, drop = np.nanquantile(top, 0.98), -np.nanquantile(bottom, 0.02)
    if abs(rise - drop) < 0.03:
        raise NoPlateInMesh  # A flat disc with nothing on it may as well be a pancake.
    return bool(rise > drop)


def _is_other_dish(surface: Surface, points: Floats, guess: RimFrame) -> bool:
    """Whether the mesh has a level edge and a thin, rising wall, whatever its outline."""
    frame = guess
    for _ in range(2):
        outline = _outline(frame.local(points))
        if np.isnan(outline).any():
            return False
        axes = basis_from_z(np.linalg.eigh(np.cov(outline.T))[1][:, 0]) @ frame.axes
        centre = frame.centre + frame.radius * np.median(outline[:, 2]) * frame.axes[2]
        frame = RimFrame(centre, axes, frame.radius)
    outline = _outline(frame.local(points))
    if not np.mean(np.abs(outline[:, 2]) < 1.5 * RIM_TOLERANCE) > 0.8 or np.isnan(outline).any():
        return False
    local = Surface(frame.local(surface.vertices), surface.faces)
    slope = _wall_slope(polar_heights(local, np.hypot(outline[:, 0], outline[:, 1])))
    return slope is not None and abs(slope) > 3 * MIN_DISH_SLOPE
