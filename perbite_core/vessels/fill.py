"""Food that fills a vessel from wall to wall: its level, and the solid up to that level.

A level surface is seen as the vessel's section at that height, cut off where the near wall hides
it. Its offset from the rim tells its height, and its size tells the wall's profile there.
"""

import math
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.optimize import least_squares

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry import superellipse
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.masks import hull_points, outline_points
from perbite_core.vessels.vessel import Profile, Vessel

_POINTS = 64
_CONTACT_ERROR = 0.03
"""Of one point of the outline, over the vessel's radius. Generous, as neighbours err alike."""
_LEVEL_ERROR = 0.15
"""Of the level that the photo's look suggests."""
_PROFILE_ERRORS = np.array([0.2, 0.6, 0.03, 0.55, 0.01])
"""Of the floor, the log of the power, the lip, and the logs of the bulge and the capacity."""


@dataclass(frozen=True)
class Fill:
    vessel: Vessel
    profile: Profile
    """The vessel's own, bent to pass through the line of contact."""
    level: float
    """A share of the depth."""
    level_error: float

    @property
    def volume_ml(self) -> float:
        return self.vessel.prism_ml * self.profile.fullness(self.level)

    @property
    def area_mm2(self) -> float:
        return float(self.vessel.area_mm2 * self.profile.radius(self.level) ** 2)

    def solid(self, rise_mm: float) -> trimesh.Trimesh:
        """With a paraboloid on top, whose mean height above the level is `rise_mm`."""
        level_mm, steps = self.level * self.vessel.depth_mm, np.linspace(0, 1, 17)
        # A hollow stays clear of the floor and the wall.
        rise_mm = max(rise_mm, -0.3 * level_mm)
        levels, inwards = self.level * steps**2, steps[-2:0:-1]
        radii = np.append(self.profile.radius(levels), self.profile.radius(self.level) * inwards)
        top_mm = level_mm + 2 * rise_mm * (1 - inwards**2)
        heights_mm = np.append(levels * self.vessel.depth_mm, top_mm)
        outline_mm = superellipse.outline(self.vessel.exponent, 96) * self.vessel.half_mm
        rings = np.dstack([radii[:, None, None] * outline_mm, np.outer(heights_mm, np.ones(96))])
        poles = np.array([[0, 0, 0], [0, 0, level_mm + 2 * rise_mm]])
        return _closed_tube(rings, poles)


def fit_fill(camera: Camera, vessel: Vessel, food: Mask, expected_level: float) -> Fill:
    """The maximum a posteriori level and profile, from the outline of the food's mask."""
    slopes, usual = _slopes(camera, _in_frame(hull_points(food, _POINTS), food)), vessel.section
    start = np.array([usual.floor, np.log(usual.power), usual.lip, np.log(usual.bulge)])

    def profile_of(tried: Floats) -> Profile:
        _, floor, power, lip, bulge = tried.tolist()
        return Profile(floor, math.exp(power), lip, math.exp(bulge))

    def residuals(tried: Floats) -> Floats:
        level, profile = tried[0], profile_of(tried)
        outside = _beyond_wall(camera, vessel, slopes, level, profile)
        capacity = np.log(profile.fullness() / usual.fullness())
        return np.concatenate(
            [
                # A spoon, or a heap that hides the far wall, moves a part of the outline.
                np.arctan(outside / 0.04) * 0.04 / _CONTACT_ERROR,
                np.append(tried[1:] - start, capacity) / _PROFILE_ERRORS,
                [(level - expected_level) / _LEVEL_ERROR],
            ]
        )

    trials = (np.append(level, start) for level in np.linspace(0.04, 0.98, 16))
    nearest = min(trials, key=lambda tried: np.sum(residuals(tried) ** 2))
    bounds = [0.01, 0, -0.7, 0.7, -0.5], [1, 1, 2.5, 1.001, 1.2]
    fit = least_squares(residuals, nearest, bounds=bounds, x_scale=0.1, ftol=1e-4, max_nfev=25)
    error = np.sqrt(np.linalg.pinv(fit.jac.T @ fit.jac)[0, 0])
    return Fill(vessel, profile_of(fit.x), float(fit.x[0]), float(error))


def gap_to_wall(camera: Camera, fill: Fill, food: Mask) -> float:
    """The mean distance from the food's outline out to the wall, over the surface's radius."""
    slopes = _slopes(camera, _in_frame(outline_points(food, _POINTS), food))
    gaps = -_beyond_wall(camera, fill.vessel, slopes, fill.level, fill.profile)
    return float(gaps.clip(0).sum() / max(len(gaps), 1) / fill.profile.radius(fill.level))


def hidden_level(camera: Camera, vessel: Vessel) -> float:
    """The share of the depth up to which the near wall hides the whole of a level surface."""
    eye_mm, levels = np.array(camera.position_mm), np.linspace(0, 1, 21)
    sections_mm = vessel.section.radius(levels)[:, None, None] * vessel.rim_mm(24)[:, :2]
    towards_eye = (1 - levels) * vessel.depth_mm / (eye_mm[2] - levels * vessel.depth_mm)
    at_rim = vessel.gauge(sections_mm + (eye_mm[:2] - sections_mm) * towards_eye[:, None, None])
    return float(levels[np.argmax(at_rim.min(axis=1) < 0.9 * vessel.section.lip)])


def _beyond_wall(
    camera: Camera, vessel: Vessel, slopes: Floats, level: float, profile: Profile
) -> Floats:
    """For each ray, at that level; or beyond the near lip, which hides the surface."""
    eye_mm = np.array(camera.position_mm)
    at_level, at_rim = (
        vessel.gauge(eye_mm[:2] + slopes * (eye_mm[2] - share * vessel.depth_mm))
        for share in (level, 1)
    )
    return np.asarray(np.maximum(at_level - profile.radius(level), at_rim - profile.lip))


def _slopes(camera: Camera, pixels: Floats) -> Floats:
    """How far each ray runs across for each millimetre that it falls."""
    rays = camera.rays(pixels)
    return np.asarray(rays[:, :2] / np.maximum(-rays[:, 2:], 1e-3))


def _in_frame(points: Floats, food: Mask) -> Floats:
    return np.asarray(points[((points > 1) & (points < np.array(food.shape[::-1]) - 2)).all(1)])


def _closed_tube(rings: Floats, poles: Floats) -> trimesh.Trimesh:
    """Through (rings, points, 3) anticlockwise loops, with a fan to a pole at either end."""
    index = np.arange(rings.shape[0] * rings.shape[1]).reshape(rings.shape[:2])
    first, last = (np.full((1, rings.shape[1]), index.size + n) for n in range(2))
    index = np.vstack([first, index, last])
    following = np.roll(index, -1, axis=1)
    a, b, c, d = index[:-1], following[:-1], following[1:], index[1:]
    faces = np.vstack([np.stack([a, b, c], -1)[1:], np.stack([a, c, d], -1)[:-1]]).reshape(-1, 3)
    return trimesh.Trimesh(np.vstack([rings.reshape(-1, 3), poles]), faces, process=False)
