"""The surface that food rests on or fills, in the dish's frame.

That frame has its origin in the middle of the floor, x along the dish's length and z up. The rim
is a superellipse at z = depth, and every level section below it is a smaller copy of the rim.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.geometry import superellipse
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.polar import sample_polar

TYPICAL_DEPTH_PER_WIDTH = 0.075
BOWL_DEPTH_PER_WIDTH = 0.25
"""Deep dinner and pasta plates reach about 0.22; cereal bowls start near 0.3."""
CUP_DEPTH_PER_WIDTH = 0.7
_WALL_MM = 3.5
_BULGE = 1.4
_ROOTS, _GAUSS = np.polynomial.legendre.leggauss(12)
_NODES, _WEIGHTS = ((_ROOTS + 1) / 2) ** 2, _GAUSS * (_ROOTS + 1) / 2
"""A quadrature over 0 to 1 that is dense near the floor, where a wall turns fastest."""


class Profile(NamedTuple):
    """A flat floor, and a wall along the curve outwards^power + (1 - upwards)^bulge = 1.

    A bulge of 1 flares out to the top, and a power and a bulge of 2 make a part of an ellipsoid.
    `floor` and `lip`, the wall's inner top edge, are shares of the outer rim's radius.
    """

    floor: float
    power: float
    lip: float = 1.0
    bulge: float = 1.0

    def radius(self, level: Floats | float) -> Floats:
        """At a share of the depth."""
        outwards = (1 - (1 - level) ** self.bulge) ** (1 / self.power)
        return np.asarray(self.floor + (self.lip - self.floor) * outwards)

    def level(self, radius: Floats) -> Floats:
        outwards = np.clip((radius - self.floor) / (self.lip - self.floor), 0, 1)
        return np.asarray(1 - (1 - outwards**self.power) ** (1 / self.bulge))

    def fullness(self, level: float = 1.0) -> float:
        """The volume up to a share of the depth, over the rim's area times the whole depth."""
        return float(level * self.radius(level * _NODES) ** 2 @ _WEIGHTS)


@dataclass(frozen=True)
class Vessel:
    length_mm: float
    width_mm: float
    """Both across the outer rim."""
    depth_mm: float
    exponent: float = 2.0
    """Of the rim: 2 for an ellipse, and more for ever sharper corners."""
    profile: Profile | None = None
    """By default a plate's."""

    @classmethod
    def round(cls, diameter_mm: float, depth_mm: float | None = None) -> Vessel:
        typical_mm = TYPICAL_DEPTH_PER_WIDTH * diameter_mm
        return cls(diameter_mm, diameter_mm, typical_mm if depth_mm is None else depth_mm)

    def holding(self, capacity_ml: float) -> Vessel:
        """With the profile, between a cone's and a cylinder's, that gives this capacity."""
        lip = 1 - min(2 * _WALL_MM / self.width_mm, 0.1)
        path = [0, 0.45, 0.8, 1]

        def profile(step: float) -> Profile:
            floor, power, bulge = (
                float(np.interp(step, path, values))
                for values in (
                    [0.1, 0.28, 0.6, 0.99],
                    [1, 1.9, 2.6, 3],
                    [1, _BULGE, _BULGE, _BULGE],
                )
            )
            return Profile(floor * lip, power, lip, bulge)

        steps = np.linspace(0, 1, 41)
        fullness = [profile(step).fullness() for step in steps]
        chosen = np.interp(capacity_ml / self.prism_ml, fullness, steps)
        return replace(self, profile=profile(float(chosen)))

    @property
    def radius_mm(self) -> float:
        """Half the length."""
        return self.length_mm / 2

    @property
    def half_mm(self) -> Floats:
        return np.array([self.length_mm / 2, self.width_mm / 2])

    @property
    def is_round(self) -> bool:
        return self.length_mm == self.width_mm and self.exponent == 2

    @property
    def area_mm2(self) -> float:
        return self.length_mm * self.width_mm * superellipse.box_share(self.exponent)

    @property
    def prism_ml(self) -> float:
        """What it would hold with upright walls of no thickness."""
        return self.area_mm2 * self.depth_mm / 1000

    @property
    def capacity_ml(self) -> float:
        return self.prism_ml * self.section.fullness()

    @property
    def section(self) -> Profile:
        # The deeper a plate, the smaller its flat floor.
        floor = np.interp(self.depth_mm / self.width_mm, [0.08, 0.35], [0.6, 0.25])
        return self.profile or Profile(float(floor), 1.3)

    def gauge(self, xy_mm: Floats) -> Floats:
        """Of (..., 2) points: 0 in the middle and 1 on the rim."""
        return superellipse.gauge(xy_mm[..., :2] / self.half_mm, self.exponent)

    def height_mm(self, xy_mm: Floats) -> Floats:
        """Of the surface at (..., 2) points; level with the rim beyond it."""
        return self.depth_mm * self.section.level(self.gauge(xy_mm))

    def rim_mm(self, count: int = 180) -> Floats:
        """(count, 3) points around the rim."""
        outline_mm = superellipse.outline(self.exponent, count) * self.half_mm
        return np.column_stack([outline_mm, np.full(count, self.depth_mm)])

    def ray_depth_mm(self, camera: Camera, pixels: Floats) -> Floats:
        """Camera depth at which the rays through (..., 2) pixels meet the surface, by bisection."""
        rays = camera.rays(pixels)
        # Rays at or above the horizon never land; they are given a distant landing instead.
        descent = np.maximum(-rays[..., 2], 1e-3)
        near = (camera.position_mm[2] - self.depth_mm) / descent
        far = camera.position_mm[2] / descent
        for _ in range(math.ceil(math.log2(1 + 200 * self.depth_mm))):
            middle = (near + far) / 2
            points = rays * middle[..., None] + camera.position_mm
            above = points[..., 2] > self.height_mm(points[..., :2])
            near, far = np.where(above, middle, near), np.where(above, far, middle)
        return np.asarray((near + far) / 2)

    def support_depth_mm(self, camera: Camera, pixels: Floats) -> Floats:
        """The same, held near the dish for rays that pass over its far rim."""
        beyond = camera.to_camera(np.zeros(3))[2] + 1.3 * self.radius_mm
        return np.asarray(np.minimum(self.ray_depth_mm(camera, pixels), beyond))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedVessel(Vessel):
    """With the surface that a mesh or a point map shows, in place of a profile."""

    heights_mm: Floats
    """(RINGS, SECTORS)."""

    def height_mm(self, xy_mm: Floats) -> Floats:
        unit = xy_mm[..., :2] / self.half_mm
        radius = np.linalg.norm(unit, axis=-1)
        stretch = self.gauge(xy_mm) / np.maximum(radius, 1e-9)
        return sample_polar(self.heights_mm, unit * stretch[..., None])


def kind_by_depth(depth_per_width: float) -> str:
    if depth_per_width > CUP_DEPTH_PER_WIDTH:
        return "cup"
    return "bowl" if depth_per_width > BOWL_DEPTH_PER_WIDTH else "plate"
