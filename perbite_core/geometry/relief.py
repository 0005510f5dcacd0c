"""How tall a solid made from one photo must be to fit the food's outline in other photos.

A solid can be raised or flattened along its own camera's rays without changing its own outline.
The plate is the common frame, but a round plate does not say from which side another photo was
taken, and the food may have been turned. So every bearing is tried.
"""

import numpy as np
from scipy.special import logsumexp

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.camera import PlateCamera
from perbite_core.geometry.outline import landing_mm

GAINS = np.geomspace(0.35, 2.8, 22)
GRAZING_DEG = 25
_LOG_GAINS = np.log(GAINS)
_BEARINGS = np.linspace(0, 2 * np.pi, 36, endpoint=False)
_TURNS = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_UNTURNED_CHANCE = 0.7
_COLUMNS = 24
_WORST_FIT = 30
"""A chi-square over at most twelve directions, beyond which the outline is of something else."""


def with_relief(points_mm: Floats, camera: PlateCamera, gain: float) -> Floats:
    """The points moved along their rays to `gain` times their distance from the plate."""
    pixels = camera.project(points_mm)
    landing = landing_mm(camera, pixels)
    return camera.unproject(pixels, landing - gain * (landing - camera.to_camera(points_mm)[:, 2]))


def relief_evidence(
    points_mm: Floats, own: PlateCamera, other: PlateCamera, food: Mask, whole_plate: bool = True
) -> Floats | None:
    """The likelihood of each of GAINS, up to 1, or None if no gain explains the other outline."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    mm_per_px = other.to_camera(np.zeros(3))[2] / other.lens.focal_px
    outline = np.argwhere(food)[:, ::-1].astype(float)
    reach_mm = (outline @ directions.T).max(axis=0) * mm_per_px
    radii_mm = (reach_mm + np.roll(reach_mm, len(angles) // 2)) / 2

    # Allowed for: each reach's own error, a nudge across and along the plate, and the rim's scale.
    # From a grazing angle the pose is rough, and little but the outline's proportions is left.
    across_mm, upward_mm, scale = (
        (60, 40, 0.1) if other.elevation_deg < GRAZING_DEG else (10, 8, 0.04)
    )
    scale = scale if whole_plate else 3 * scale
    causes = np.stack(
        [across_mm * directions[:, 0], upward_mm * directions[:, 1], scale * radii_mm]
    )
    precision = np.linalg.inv(np.diag((1 + 0.05 * radii_mm) ** 2) + causes.T @ causes)
    # The near rim hides the food's foot.
    hidden_mm = other.plate.depth_mm - other.plate.radius_mm * np.tan(
        np.radians(other.elevation_deg)
    )
    turn_chances = np.full(len(_TURNS), (1 - _UNTURNED_CHANCE) / (len(_TURNS) - 1))
    turn_chances[0] = _UNTURNED_CHANCE

    some_mm, misfits = points_mm[:: max(1, len(points_mm) // 1500)], []
    for gain in GAINS:
        moved = _placed(_extremes(_raised(some_mm, own, gain, hidden_mm)), _BEARINGS, _TURNS)
        errors_mm = (other.project(moved) @ directions.T).max(axis=2) * mm_per_px - reach_mm
        misfits.append(np.sum(errors_mm @ precision * errors_mm, axis=-1))
    if np.min(misfits) > _WORST_FIT:
        return None
    evidence = logsumexp(-np.array(misfits) / 2, axis=(1, 2), b=turn_chances)

    # Reaches tell the height of the peak. How full the outline is tells how much lies under it.
    gain, bearing, turn = np.unravel_index(np.argmin(misfits), np.shape(misfits))
    best = _placed(
        _raised(points_mm, own, GAINS[gain], hidden_mm), _BEARINGS[[bearing]], _TURNS[[turn]]
    )
    fuller = np.log(_fullness(outline) / _fullness(other.project(best[0, 0])))
    return np.asarray(np.interp(_LOG_GAINS - fuller, _LOG_GAINS, np.exp(evidence - evidence.max())))


def _raised(points_mm: Floats, own: PlateCamera, gain: float, hidden_mm: float) -> Floats:
    raised = with_relief(points_mm, own, gain)
    raised[:, 2] = np.maximum(raised[:, 2], hidden_mm)
    return raised


def _placed(points_mm: Floats, bearings: Floats, turns: Floats) -> Floats:
    """(bearings, turns, points, 3): turned about their middle, then about the plate's."""
    flat = points_mm[:, 0] + 1j * points_mm[:, 1]
    middle = complex(*(points_mm.min(axis=0) + points_mm.max(axis=0))[:2] / 2)
    turned = middle + np.exp(1j * turns)[:, None] * (flat - middle)
    placed = np.exp(1j * bearings)[:, None, None] * turned
    return np.stack(np.broadcast_arrays(placed.real, placed.imag, points_mm[:, 2]), axis=-1)


def _fullness(pixels: Floats) -> float:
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
