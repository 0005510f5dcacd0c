"""The plate as a point map shows it: the map's scale and warp, and the plate's metric size."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.camera import PlateCamera
from perbite_core.geometry.plate import Plate
from perbite_core.geometry.rim import fit_rim

_KNOTS = np.linspace(0, 1, 15)
_MIN_POINTS = 50


@dataclass(frozen=True, eq=False)
class SeenPlate:
    """The way from a point map to the plate frame, and the plate's surface there."""

    plate: Plate
    scale_mm_per_unit: float
    turn: Floats
    shift_mm: Floats
    warp_mm: Floats
    corrections_mm: Floats
    """How far the plate is above its assumed profile, at each knot."""
    error_mm: float
    """The typical distance of the plate's own points from that surface."""

    def to_plate_frame(self, points: Floats) -> Floats:
        points_mm = self.scale_mm_per_unit * points @ self.turn.T + self.shift_mm
        points_mm[:, 2] -= _warp_terms(points_mm / self.plate.radius_mm) @ self.warp_mm
        return np.asarray(points_mm)

    def height_mm(self, xy_mm: Floats) -> Floats:
        radii = np.hypot(xy_mm[..., 0], xy_mm[..., 1]) / self.plate.radius_mm
        return self.plate.height_mm(xy_mm) + np.interp(radii, _KNOTS, self.corrections_mm)


def has_depth(points: Floats) -> Mask:
    return np.asarray(np.isfinite(points).all(axis=-1) & (points[..., 2] > 0))


def edge_band_px(plate_mask: Mask, food_mask: Mask) -> float:
    """How far from an outline a depth model blends the two sides: 1% of the plate's radius."""
    return max(1.0, 0.01 * float(np.sqrt(np.sum(plate_mask | food_mask) / np.pi)))


def see_plate(points: Floats, food_mask: Mask, plate_mask: Mask, camera: PlateCamera) -> SeenPlate:
    """Lay the point map's rim on the camera's, then read the plate's shape from the map."""
    inset_px = ndimage.distance_transform_edt(plate_mask & ~food_mask)
    usable = (inset_px > edge_band_px(plate_mask, food_mask)) & has_depth(points)
    rows, columns = (index[:: max(1, usable.sum() // 8000)] for index in np.nonzero(usable))
    pixels = np.column_stack([columns, rows]).astype(float)
    seen = points[rows, columns].astype(float)
    assumed_mm = camera.unproject(pixels, camera.plate_depth_mm(pixels))
    radii = np.hypot(assumed_mm[:, 0], assumed_mm[:, 1]) / camera.plate.radius_mm
    # Only near the rim is the plate's height known rather than assumed.
    near_rim = (radii > 0.88) & (radii < 1)
    if near_rim.sum() < _MIN_POINTS:
        raise _no_rim_depth()
    scale, turn, shift_mm = _similarity(seen[near_rim], assumed_mm[near_rim])

    points_mm = scale * seen @ turn.T + shift_mm
    unit = points_mm / camera.plate.radius_mm
    radii = np.hypot(unit[:, 0], unit[:, 1])
    hats = np.column_stack([np.interp(radii, _KNOTS, knot) for knot in np.eye(len(_KNOTS))])
    terms = np.hstack([hats, _warp_terms(unit)])
    excess_mm = points_mm[:, 2] - camera.plate.height_mm(points_mm[:, :2])
    # Where food hides the plate, it keeps its assumed shape and has no warp.
    steps = np.diff(np.eye(len(_KNOTS), terms.shape[1]), axis=0)
    prior = 5 * steps.T @ steps + np.diag(np.arange(terms.shape[1]) >= len(_KNOTS))
    weights: Floats = np.ones(len(terms))
    for _ in range(5):
        weighted = terms.T * weights
        fit = np.linalg.solve(weighted @ terms + prior, weighted @ excess_mm)
        errors_mm = np.abs(excess_mm - terms @ fit)
        weights = _trust(errors_mm)
    corrections_mm, warp_mm = np.split(fit, [len(_KNOTS)])
    error_mm = float(np.median(errors_mm))
    return SeenPlate(camera.plate, scale, turn, shift_mm, warp_mm, corrections_mm, error_mm)


def plate_diameter_mm(points_m: Floats, food_mask: Mask, plate_mask: Mask) -> float:
    """The rim's diameter according to an (H, W, 3) point map in metres."""
    rim = fit_rim(plate_mask, food_mask)
    rows, columns = np.nonzero(plate_mask & ~food_mask & has_depth(points_m))
    pixels = np.column_stack([columns, rows, np.ones(len(rows))])
    radii = np.linalg.norm(pixels @ rim.to_circle[:2].T, axis=1)
    near_rim = (radii > 0.94) & (radii < 0.985)
    if near_rim.sum() < _MIN_POINTS:
        raise _no_rim_depth()
    pixels, seen_m = pixels[near_rim], points_m[rows[near_rim], columns[near_rim]].astype(float)

    # Depth on the outline itself is a blend of plate and table. So the outline's rays are met
    # with the plane of the points just inside it; on a plane, 1 / depth is linear in the pixel.
    to_ray = np.linalg.lstsq(pixels, seen_m / seen_m[:, 2:])[0]
    nearness, weights = 1 / seen_m[:, 2], np.ones(len(pixels))
    for _ in range(5):
        plane = np.linalg.lstsq(pixels * weights[:, None], nearness * weights)[0]
        weights = np.sqrt(_trust(np.abs(pixels @ plane - nearness)))
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    outline = np.column_stack([np.cos(angles), np.sin(angles), np.ones(90)])
    outline = outline @ np.linalg.inv(rim.to_circle).T
    if np.any(outline @ plane <= 0):
        raise _no_rim_depth()
    rim_m = outline @ to_ray / (outline @ plane)[:, None]
    area_m2 = np.linalg.norm(np.cross(rim_m, np.roll(rim_m, 1, axis=0)).sum(axis=0)) / 2
    return float(2000 * np.sqrt(area_m2 / np.pi))


def _similarity(source: Floats, target: Floats) -> tuple[float, Floats, Floats]:
    """Scale, turn and shift from one set of points to another, ignoring strays."""
    weights = _trust(np.linalg.norm(source - np.median(source, axis=0), axis=1)) ** 2
    for _ in range(6):
        source_middle, target_middle = (np.average(p, 0, weights) for p in (source, target))
        source_arms, target_arms = source - source_middle, target - target_middle
        spreads = np.linalg.eigvalsh((source_arms.T * weights) @ source_arms)
        if not spreads[1] > 1e-6 * spreads[2]:
            raise _no_rim_depth()
        turn = Rotation.align_vectors(target_arms, source_arms, weights)[0].as_matrix()
        turned = source_arms @ turn.T
        # Dividing this way round keeps noise in the source from shrinking the scale.
        scale = np.sum(weights @ target_arms**2) / np.sum(weights @ (turned * target_arms))
        weights = _trust(np.linalg.norm(scale * turned - target_arms, axis=1))
    return float(scale), turn, target_middle - scale * turn @ source_middle


def _trust(errors: Floats) -> Floats:
    return np.asarray(1 / (1 + (errors / (4 * np.median(errors) + 1e-12)) ** 2))


def _warp_terms(unit: Floats) -> Floats:
    """Smooth bends that a turned profile cannot make."""
    x, y = unit[:, 0], unit[:, 1]
    return np.column_stack([x, y, x * y, x * x - y * y, x**3, x * x * y, x * y * y, y**3])


def _no_rim_depth() -> Unmeasurable:
    return Unmeasurable(
        "The depth model gave no usable depth along the plate's rim, so there is no scale. "
        "Retake the photo in even light, with the rim in view and clear of food."
    )
