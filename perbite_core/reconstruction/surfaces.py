"""Food whose visible surface a depth image gives. Only what is hidden is still estimated."""

import numpy as np
from scipy.ndimage import gaussian_filter

from perbite_core.arrays import Floats
from perbite_core.geometry.robust import robust_fit
from perbite_core.reconstruction.filled import WIDEST_GAP, solid_of_fill
from perbite_core.reconstruction.prior.rays import cast_rays, solid_along_rays
from perbite_core.reconstruction.solids import solid_of
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import array_of, mask_of, rises_of
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import CalibratedView
from perbite_core.scale.depth.points import depths_mm, pixels_within
from perbite_core.vessels.fill import Fill

_LEAST_KNOWN = 0.3
"""Of the food's pixels, which must have a depth."""
_HEIGHT_ERROR_MM = 1.0
"""The mean error of a surface's height over what it rests on."""
_HIDDEN_ERROR = 0.25
"""The mean error in the log of a volume, over the share of the rays that is taken for air."""
SETUP_ERROR = 0.04
"""For a `Reconstruction`. Of mask, lens and vessel, only the mask is still in doubt."""


def is_seen(view: CalibratedView, rises: Blob) -> bool:
    food = mask_of(view.segmentation.food_mask)
    return bool(np.isfinite(rises_of(rises)[food]).sum() > max(_LEAST_KNOWN * food.sum(), 20))


def level_solid(view: CalibratedView, rises: Blob) -> Reconstruction | None:
    """A fill, whose level and rise are fitted to the surface. None if it spans no vessel."""
    vessel = view.vessel
    pixels, own = pixels_within(mask_of(view.segmentation.food_mask), rises_of(rises))
    points_mm = view.camera.unproject(pixels, depths_mm(view, pixels, own))
    gauges, heights_mm = vessel.gauge(points_mm), points_mm[:, 2]

    def level_of(level_mm: float) -> float:
        return min(max(level_mm / vessel.depth_mm, 0.01), 1)

    def residuals(tried: Floats) -> Floats:
        level_mm, rise_mm = tried
        outwards = gauges / vessel.section.radius(level_of(level_mm))
        return np.asarray(level_mm + 2 * rise_mm * (1 - outwards**2) - heights_mm)

    level_mm, rise_mm = robust_fit(residuals, np.array([np.median(heights_mm), 0])).tolist()
    fill = Fill(vessel, vessel.section, level_of(level_mm), 0)
    # A heap may stand above the rim.
    rise_mm += level_mm - fill.level * vessel.depth_mm
    # What is as flat as water reaches the wall, even where a shadow keeps the mask from it.
    is_liquid = np.percentile(abs(heights_mm - level_mm), 75) < 2 * _HEIGHT_ERROR_MM
    return solid_of_fill(view, fill, rise_mm, _HEIGHT_ERROR_MM, WIDEST_GAP * (1 + is_liquid))


def surface_solid(view: CalibratedView, rises: Blob, predicted_mm: Blob) -> Reconstruction:
    """Each ray's predicted thickness and clearance, stretched to reach the measured surface."""
    camera, food = view.camera, mask_of(view.segmentation.food_mask)
    rays, predicted = cast_rays(camera, view.vessel, food), array_of(predicted_mm)
    grid, own = len(rays.cover), np.where(food, rises_of(rises), np.nan)
    known = rays.roi.crop(np.isfinite(own).astype(np.float32), grid)
    own = rays.roi.crop(np.nan_to_num(own), grid) / np.maximum(known, 1e-6)
    measured_mm = rays.support_depth_mm - depths_mm(view, rays.roi.pixels(grid), own)
    # Holes take after their surroundings, and wide ones after the prior, by normalised convolution.
    expected_mm = np.maximum(predicted.sum(axis=0), 0.1)
    stretch = np.sum(known * measured_mm) / np.sum(known * expected_mm)
    excess_mm = known * (measured_mm - stretch * expected_mm)
    excess_mm = gaussian_filter(excess_mm, 1) / (gaussian_filter(known, 1) + 1e-3)
    lengths_mm = predicted / expected_mm * np.maximum(stretch * expected_mm + excess_mm, 0)
    mesh, volume_ml, _ = solid_of(solid_along_rays(camera, view.vessel, food, lengths_mm))
    error_ml = _HEIGHT_ERROR_MM * rays.size_mm**2 / 1000
    air = np.sum(rays.cover * predicted[1]) / np.sum(rays.cover * expected_mm)
    spread = float(np.hypot(_HIDDEN_ERROR * air, min(error_ml / max(volume_ml, 1e-3), 0.5)))
    # It is given no height, since one that is measured must not be evened out between states.
    return Reconstruction(mesh, volume_ml, 0.0, camera=camera, log_spread=spread)
