"""Registering a point map to the table frame by its plate, and fitting the plate's surface."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.polar import RADII, SECTORS
from perbite_core.geometry.robust import robust_fit
from perbite_core.vessels.vessel import FittedVessel, Vessel

MIN_POINTS = 50
NO_RIM_DEPTH = (
    "The depth model gave no usable depth along the plate's rim, so there is no scale. "
    "Retake the photo in even light, with the rim in view and clear of food."
)
_KNOTS = np.linspace(0, 1, 15)


@dataclass(frozen=True, eq=False)
class PlateFit:
    """A similarity transform and a polynomial warp from the map to the table frame."""

    plate: Vessel
    scale_mm_per_unit: float
    rotation: Floats
    translation_mm: Floats
    warp_mm: Floats
    error_mm: float
    """The median distance of the plate's own points from its fitted surface."""

    def to_table_frame(self, points: Floats) -> Floats:
        """For (n, 3) points of the map."""
        points_mm = self.scale_mm_per_unit * points @ self.rotation.T + self.translation_mm
        points_mm[:, 2] -= _warp_terms(points_mm / self.plate.radius_mm) @ self.warp_mm
        return np.asarray(points_mm)


def has_depth(points: Floats) -> Mask:
    return np.asarray(np.isfinite(points).all(axis=-1) & (points[..., 2] > 0))


def edge_band_px(plate_mask: Mask, food_mask: Mask) -> float:
    """How far from an outline a depth model blends the two sides: 1% of the plate's radius."""
    return max(1.0, 0.01 * float(np.sqrt(np.sum(plate_mask | food_mask) / np.pi)))


def fit_plate(
    points: Floats, food_mask: Mask, plate_mask: Mask, camera: Camera, assumed: Vessel
) -> PlateFit:
    """Aligns the (H, W, 3) map on the rim, then fits a piecewise-linear radial profile."""
    inset_px = ndimage.distance_transform_edt(plate_mask & ~food_mask)
    usable = (inset_px > edge_band_px(plate_mask, food_mask)) & has_depth(points)
    rows, columns = (index[:: max(1, usable.sum() // 8000)] for index in np.nonzero(usable))
    pixels = np.column_stack([columns, rows]).astype(float)
    seen = points[rows, columns].astype(float)
    assumed_mm = camera.unproject(pixels, assumed.ray_depth_mm(camera, pixels))
    radii = assumed.gauge(assumed_mm)
    # Only near the rim is the plate's height known rather than assumed.
    near_rim = (radii > 0.88) & (radii < 1)
    if near_rim.sum() < MIN_POINTS:
        raise Unmeasurable(NO_RIM_DEPTH)
    scale, rotation, translation_mm = _similarity(seen[near_rim], assumed_mm[near_rim])

    points_mm = scale * seen @ rotation.T + translation_mm
    unit = points_mm / assumed.radius_mm
    radii = assumed.gauge(points_mm)
    hats = np.column_stack([np.interp(radii, _KNOTS, knot) for knot in np.eye(len(_KNOTS))])
    # Where food hides the plate, these rows keep it to its assumed shape and free of warp.
    unknowns = np.eye(len(_KNOTS) + 8)
    prior = [np.sqrt(5) * np.diff(unknowns[: len(_KNOTS)], axis=0), unknowns[len(_KNOTS) :]]
    terms = np.vstack([np.hstack([hats, _warp_terms(unit)]), *prior])
    excess_mm = points_mm[:, 2] - assumed.height_mm(points_mm[:, :2])
    excess_mm = np.pad(excess_mm, (0, len(unknowns) - 1))
    fit = robust_fit(lambda tried: terms @ tried - excess_mm, np.linalg.lstsq(terms, excess_mm)[0])

    corrections_mm, warp_mm = np.split(fit, [len(_KNOTS)])
    profile_mm = assumed.height_mm(np.outer(RADII * assumed.radius_mm, [1, 0]))
    profile_mm = profile_mm + np.interp(RADII, _KNOTS, corrections_mm)
    plate = FittedVessel(**vars(assumed), heights_mm=np.outer(profile_mm, np.ones(SECTORS)))
    error_mm = float(np.median(np.abs(terms @ fit - excess_mm)))
    return PlateFit(plate, scale, rotation, translation_mm, warp_mm, error_mm)


def _similarity(source: Floats, target: Floats) -> tuple[float, Floats, Floats]:
    """Scale, rotation and translation between (n, 3) points: Kabsch, with Cauchy reweighting."""
    weights = _cauchy(np.linalg.norm(source - np.median(source, axis=0), axis=1)) ** 2
    for _ in range(6):
        source_mean, target_mean = (np.average(p, 0, weights) for p in (source, target))
        moving, fixed = source - source_mean, target - target_mean
        variances = np.linalg.eigvalsh((moving.T * weights) @ moving)
        if not variances[1] > 1e-6 * variances[2]:
            raise Unmeasurable(NO_RIM_DEPTH)
        rotation = Rotation.align_vectors(fixed, moving, weights)[0].as_matrix()
        rotated = moving @ rotation.T
        # Dividing this way round keeps noise in the source from shrinking the scale.
        scale = np.sum(weights @ fixed**2) / np.sum(weights @ (rotated * fixed))
        weights = _cauchy(np.linalg.norm(scale * rotated - fixed, axis=1))
    return float(scale), rotation, target_mean - scale * rotation @ source_mean


def _cauchy(errors: Floats) -> Floats:
    return np.asarray(1 / (1 + (errors / (4 * np.median(errors) + 1e-12)) ** 2))


def _warp_terms(unit: Floats) -> Floats:
    """(n, 8): smooth bends that a surface of revolution cannot make."""
    x, y = unit[:, 0], unit[:, 1]
    return np.column_stack([x, y, x * y, x * x - y * y, x**3, x * x * y, x * y * y, y**3])
