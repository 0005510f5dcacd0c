"""How tall a solid made from one photo must be to fit the food's silhouette in other photos.

A solid can be raised or flattened along its own camera's rays without changing its own silhouette.
Silhouettes are compared by their support functions, marginalising over the other camera's azimuth,
which a round plate does not give, and over a rotation of the food.
"""

import numpy as np
from scipy.special import logsumexp

from perbite_core.arrays import Floats, Mask
from perbite_core.records.observation import CalibratedView

HEIGHT_SCALES = np.geomspace(0.35, 2.8, 22)
GRAZING_DEG = 25
_LOG_SCALES = np.log(HEIGHT_SCALES)
_AZIMUTHS = np.linspace(0, 2 * np.pi, 36, endpoint=False)
_ROTATIONS = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_UNROTATED_PROBABILITY = 0.7
_COLUMNS = 24
_WORST_FIT = 30
"""A chi-square over at most twelve directions, beyond which the outline is of something else."""


def scaled_along_rays(points_mm: Floats, view: CalibratedView, height_scale: float) -> Floats:
    """The points moved along their rays to `height_scale` times their distance from the plate."""
    camera = view.camera
    pixels = camera.project(points_mm)
    support = view.vessel.support_depth_mm(camera, pixels)
    return camera.unproject(
        pixels, support - height_scale * (support - camera.to_camera(points_mm)[:, 2])
    )


def height_likelihood(
    points_mm: Floats, own: CalibratedView, view: CalibratedView, food: Mask
) -> Floats | None:
    """The likelihood of each of HEIGHT_SCALES, up to 1, or None if none fits."""
    other, plate = view.camera, view.vessel
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    mm_per_px = other.to_camera(np.zeros(3))[2] / other.intrinsics.focal_px
    outline = np.argwhere(food)[:, ::-1].astype(float)
    support_mm = (outline @ directions.T).max(axis=0) * mm_per_px
    radii_mm = (support_mm + np.roll(support_mm, len(angles) // 2)) / 2

    # Allowed for: each direction's error, a nudge across and along the plate, and the rim's scale.
    # From a grazing angle the pose is rough, and little but the outline's proportions is left.
    across_mm, upward_mm, scale = (
        (60, 40, 0.1) if other.elevation_deg < GRAZING_DEG else (10, 8, 0.04)
    )
    scale = scale if view.segmentation.detection.rim.in_frame else 3 * scale
    causes = np.stack(
        [across_mm * directions[:, 0], upward_mm * directions[:, 1], scale * radii_mm]
    )
    precision = np.linalg.inv(np.diag((1 + 0.05 * radii_mm) ** 2) + causes.T @ causes)
    # The near rim hides the food's foot.
    hidden_mm = plate.depth_mm - plate.radius_mm * np.tan(np.radians(other.elevation_deg))
    rotation_probabilities = np.full(
        len(_ROTATIONS), (1 - _UNROTATED_PROBABILITY) / (len(_ROTATIONS) - 1)
    )
    rotation_probabilities[0] = _UNROTATED_PROBABILITY

    some_mm, chi_squares = points_mm[:: max(1, len(points_mm) // 1500)], []
    for height_scale in HEIGHT_SCALES:
        moved = _placed(
            _extremes(_raised(some_mm, own, height_scale, hidden_mm)), _AZIMUTHS, _ROTATIONS
        )
        errors_mm = (other.project(moved) @ directions.T).max(axis=2) * mm_per_px - support_mm
        chi_squares.append(np.sum(errors_mm @ precision * errors_mm, axis=-1))
    if np.min(chi_squares) > _WORST_FIT:
        return None
    log_likelihood = logsumexp(-np.array(chi_squares) / 2, axis=(1, 2), b=rotation_probabilities)

    # Supports tell the height of the peak. How full the outline is tells how much lies under it.
    likeliest, azimuth, rotation = np.unravel_index(np.argmin(chi_squares), np.shape(chi_squares))
    best = _placed(
        _raised(points_mm, own, HEIGHT_SCALES[likeliest], hidden_mm),
        _AZIMUTHS[[azimuth]],
        _ROTATIONS[[rotation]],
    )
    fuller = np.log(_extent(outline) / _extent(other.project(best[0, 0])))
    return np.asarray(
        np.interp(_LOG_SCALES - fuller, _LOG_SCALES, np.exp(log_likelihood - log_likelihood.max()))
    )


def _raised(
    points_mm: Floats, own: CalibratedView, height_scale: float, hidden_mm: float
) -> Floats:
    raised = scaled_along_rays(points_mm, own, height_scale)
    raised[:, 2] = np.maximum(raised[:, 2], hidden_mm)
    return raised


def _placed(points_mm: Floats, azimuths: Floats, rotations: Floats) -> Floats:
    """(bearings, turns, points, 3): rotated about their middle, then about the plate's."""
    flat = points_mm[:, 0] + 1j * points_mm[:, 1]
    middle = complex(*(points_mm.min(axis=0) + points_mm.max(axis=0))[:2] / 2)
    rotated = middle + np.exp(1j * rotations)[:, None] * (flat - middle)
    placed = np.exp(1j * azimuths)[:, None, None] * rotated
    return np.stack(np.broadcast_arrays(placed.real, placed.imag, points_mm[:, 2]), axis=-1)


def _extent(pixels: Floats) -> float:
    """The share of its bounding box that an outline fills, column by column."""
    x, y = ((pixels - pixels.min(axis=0)) / (np.ptp(pixels, axis=0) + 1e-9)).T
    column = (x * _COLUMNS).astype(int)
    tops, bottoms = np.ones(_COLUMNS), np.zeros(_COLUMNS)
    np.minimum.at(tops, column, y)
    np.maximum.at(bottoms, column, y)
    return max(float(np.maximum(bottoms - tops, 0).mean()), 0.01)


def _extremes(points_mm: Floats) -> Floats:
    directions = np.random.default_rng(0).normal(size=(3, 150))
    return np.asarray(points_mm[np.unique((points_mm @ directions).argmax(axis=0))])
