"""A dish's floor and wall, from the bare parts of it in all of an item's depth images."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from perbite_core.arrays import Floats
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import mask_of, rises_of
from perbite_core.records.observation import CalibratedView
from perbite_core.scale.depth.points import depths_mm, pixels_within
from perbite_core.vessels.vessel import Profile, Vessel

_RINGS, _LEAST_POINTS = 40, 12
_RING_ERROR_MM = 0.7
_FARTHEST = 0.2
"""From the section that the dish seems to have, over its radius."""
_ERRORS = np.array([2.0, 0.25, 0.35, 0.04, 0.25, 0.3])
"""Of the depth in mm, the floor, the log of the power, the lip, and the logs of the bulge and
of the fullness."""


def fit_profile(views: tuple[tuple[CalibratedView, Blob], ...], keeps_depth: bool) -> Vessel:
    """Each view has its rises. What food hides in all of them stays as the dish looks."""
    vessel = views[0][0].vessel
    usual, radius_mm = vessel.section, vessel.width_mm / 2
    gauges, below_mm = np.hstack([_section_points(*one) for one in views])
    # Cutlery, or food that the mask missed, lies far from any wall that the dish could have.
    near = abs(_off_mm(vessel, gauges, below_mm)) < _FARTHEST * radius_mm
    gauges, below_mm = gauges[near], below_mm[near]
    # Numbered along the section, so that an upright wall has as many rings as a flat floor.
    along_mm = gauges * radius_mm - below_mm + vessel.depth_mm
    rings = np.floor(along_mm / (radius_mm + vessel.depth_mm) * _RINGS)
    medians = [
        (np.median(gauges[own]), np.median(below_mm[own]))
        for ring in range(_RINGS - 1)
        if (own := rings == ring).sum() >= _LEAST_POINTS
    ]
    if not medians:
        return vessel
    gauges, below_mm = np.array(medians).T
    start = np.array(
        [vessel.depth_mm, usual.floor, math.log(usual.power), usual.lip, math.log(usual.bulge)]
    )

    def vessel_of(tried: Floats) -> Vessel:
        depth_mm, floor, power, lip, bulge = tried.tolist()
        depth_mm = vessel.depth_mm if keeps_depth else depth_mm
        profile = Profile(min(floor, 0.995 * lip), math.exp(power), lip, math.exp(bulge))
        return replace(vessel, depth_mm=depth_mm, profile=profile)

    def residuals(tried: Floats) -> Floats:
        bent = vessel_of(tried)
        fuller = math.log(bent.section.fullness() / usual.fullness())
        # Heavy tails for the rings alone, or a few of the lip's would outvote the rim's height.
        misfits = np.arcsinh(_off_mm(bent, gauges, below_mm) / _RING_ERROR_MM)
        return np.append(misfits, np.append(tried - start, fuller) / _ERRORS)

    bounds = np.array([[0.5, 0, -0.7, 0.7, -0.5], [2 * vessel.depth_mm + 20, 1, 2.5, 1.001, 1.2]])
    fit = least_squares(
        residuals, start.clip(*bounds), bounds=bounds, x_scale=_ERRORS[:5], max_nfev=40
    )
    return vessel_of(fit.x)


def _off_mm(vessel: Vessel, gauges: Floats, below_mm: Floats) -> Floats:
    """The signed distance from the section, as if that were straight."""
    section, above_mm = vessel.section, vessel.depth_mm - below_mm
    up_mm = above_mm - section.level(gauges) * vessel.depth_mm
    levels = np.clip(above_mm / max(vessel.depth_mm, 1e-3), 0, 1)
    in_mm = abs(section.radius(levels) - gauges) * vessel.width_mm / 2
    return np.asarray(up_mm * in_mm / (np.hypot(up_mm, in_mm) + 1e-9))


def _section_points(view: CalibratedView, rises: Blob) -> Floats:
    """(2, n): the gauge of each point of its inside, and how far that is below the rim."""
    camera, vessel = view.camera, view.vessel
    pixels, own = pixels_within(mask_of(view.segmentation.plate_mask), rises_of(rises))
    points_mm = camera.unproject(pixels, depths_mm(view, pixels, own))
    at_rim = np.full_like(own, view.segmentation.detection.rim_rise)
    # The outer wall is seen beside the opening, not through it.
    inside = vessel.gauge(camera.unproject(pixels, depths_mm(view, pixels, at_rim))) < 0.98
    gauges = vessel.gauge(points_mm)
    return np.array([gauges, vessel.depth_mm - points_mm[:, 2]])[:, inside & (gauges < 1)]
