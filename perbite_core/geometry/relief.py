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
_BEARINGS = np.linspace(0, 2 * np.pi, 36, endpoint=False)
_TURNS = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_UNTURNED_CHANCE = 0.7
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
    """The log-likelihood of each of GAINS, or None if no gain explains the other outline."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    mm_per_px = other.to_camera(np.zeros(3))[2] / other.lens.focal_px
    outline = np.argwhere(food)[:, ::-1]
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

    points_mm, misfits = points_mm[:: max(1, len(points_mm) // 1500)], []
    for gain in GAINS:
        corners = _extremes(with_relief(points_mm, own, gain))
        corners[:, 2] = np.maximum(corners[:, 2], hidden_mm)
        flat = corners[:, 0] + 1j * corners[:, 1]
        turned = flat.mean() + np.exp(1j * _TURNS)[:, None] * (flat - flat.mean())
        placed = np.exp(1j * _BEARINGS)[:, None, None] * turned
        moved = np.stack(np.broadcast_arrays(placed.real, placed.imag, corners[:, 2]), axis=-1)
        errors_mm = (other.project(moved) @ directions.T).max(axis=2) * mm_per_px - reach_mm
        misfits.append(np.sum(errors_mm @ precision * errors_mm, axis=-1))
    if np.min(misfits) > _WORST_FIT:
        return None
    return np.asarray(logsumexp(-np.array(misfits) / 2, axis=(1, 2), b=turn_chances))


def _extremes(points_mm: Floats) -> Floats:
    directions = np.random.default_rng(0).normal(size=(3, 150))
    return np.asarray(points_mm[np.unique((points_mm @ directions).argmax(axis=0))])
