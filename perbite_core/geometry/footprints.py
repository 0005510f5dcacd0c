"""How nearly two solids cover the same ground, once one is turned and moved onto the other."""

from typing import NamedTuple

import cv2
import numpy as np
import trimesh
from scipy.optimize import minimize

from perbite_core.arrays import Floats

_GRID, _FILLED = 128, 0.86
_SIZE_SLACK = 1.04
"""By which two photos' scales may differ."""


class Misfit(NamedTuple):
    share: float
    """The area that only one covers, over the first's."""
    lobe: float
    """The radius of the largest disc within that area, over the root of the first's."""


def footprint_misfit(first: trimesh.Trimesh, second: trimesh.Trimesh) -> Misfit:
    cell_mm = max(float(np.hypot(*one.extents[:2])) for one in (first, second)) / _GRID / _FILLED
    fixed, moving = (_footprint(one, cell_mm) for one in (first, second))
    target, middle = (np.argwhere(one).mean(axis=0)[::-1] for one in (fixed, moving))
    scale = np.clip(np.sqrt(fixed.sum() / moving.sum()), 1 / _SIZE_SLACK, _SIZE_SLACK)

    def gaps(tried: Floats) -> Floats:
        motion = cv2.getRotationMatrix2D(tuple(middle), tried[0], float(scale))
        motion[:, 2] = motion[:, 2] + target - middle + tried[1:]
        return np.asarray(abs(cv2.warpAffine(moving, motion, fixed.shape) - fixed))

    def cost(tried: Floats) -> float:
        return float(gaps(tried).sum())

    start = min((np.array([turn_deg, 0.0, 0.0]) for turn_deg in range(0, 360, 5)), key=cost)
    options = {"initial_simplex": start + 2 * np.eye(4, 3, -1), "maxfev": 60}
    apart = gaps(minimize(cost, start, method="Nelder-Mead", options=options).x) > 0.5
    widest = cv2.distanceTransform(apart.astype(np.uint8), cv2.DIST_L2, 3).max()
    return Misfit(float(apart.sum() / fixed.sum()), float(widest / np.sqrt(fixed.sum())))


def _footprint(solid: trimesh.Trimesh, cell_mm: float) -> Floats:
    """From straight above, with its bounding box in the middle of the grid."""
    picture = np.zeros((_GRID, _GRID), np.float32)
    corners = (solid.triangles[..., :2] - solid.bounds.mean(axis=0)[:2]) / cell_mm + _GRID / 2
    for face in np.rint(corners[solid.face_normals[:, 2] > 0] * 16).astype(np.int32):
        cv2.fillConvexPoly(picture, face, 1, cv2.LINE_8, 4)
    return picture
