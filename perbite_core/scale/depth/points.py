"""A depth image's pixels as points in a dish's frame."""

import numpy as np

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.masks import dilated
from perbite_core.records.observation import CalibratedView

_MOST_POINTS = 4000


def depths_mm(view: CalibratedView, pixels: Floats, rises: Floats) -> Floats:
    """Along the optical axis. They are tied to the rim, so any source of its size will do."""
    to_rim_mm = view.camera.position_mm[2] - view.vessel.depth_mm
    drop_mm = to_rim_mm * (1 - rises) / (1 - (view.segmentation.detection.rim_rise or 0))
    return np.asarray(drop_mm / np.maximum(-view.camera.rays(pixels)[..., 2], 1e-3))


def pixels_within(mask: Mask, rises: Floats) -> tuple[Floats, Floats]:
    """(n, 2) pixels and their rises, away from the mask's edge, across which a sensor blends."""
    known = mask & np.isfinite(rises)
    inside = known & ~dilated(~mask, 5)
    rows, columns = np.nonzero(inside if inside.sum() > known.sum() / 4 else known)
    rows, columns = (one[:: 1 + len(rows) // _MOST_POINTS] for one in (rows, columns))
    return np.column_stack([columns, rows]).astype(float), rises[rows, columns]
