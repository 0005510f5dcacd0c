"""The camera's tilt over the table, from the outlines of the dishes on it.

Seen from straight above, each rim is a superellipse. The tilt is the one under which all the rims,
back-projected onto a level plane, best fit the shapes that are expected of them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import least_squares

from perbite_core.arrays import Floats
from perbite_core.geometry import superellipse
from perbite_core.geometry.camera import Camera, Intrinsics, normalised
from perbite_core.records.observation import MarkerCorners
from perbite_core.vessels.vessel import Vessel

_RIM_ERROR, _OUTLIER = 0.016, 0.012
"""Of a rim's point, over the radius. Neighbours err alike, so the first is generous."""
_MARKER_ERROR = 0.003
_STEP = 1e-5


class Shape(NamedTuple):
    """What is expected of an outline, with the errors of the logs."""

    aspect: float = 1.0
    aspect_error: float = 0.001
    exponent: float = 2.0
    exponent_error: float = 0.001

    @classmethod
    def of(cls, vessel: Vessel) -> Shape:
        cornered = vessel.exponent > 2
        return cls(
            vessel.length_mm / vessel.width_mm, 0.001, vessel.exponent, 0.001 + 0.3 * cornered
        )


class Tilt(NamedTuple):
    """What is expected of the table's normal in the camera's frame."""

    up: Floats
    error: float


@dataclass(frozen=True)
class Footprint:
    """An outline on the level plane that lies one unit below the camera."""

    centre: Floats
    size: float
    """The geometric mean of its length and its width."""
    aspect: float = 1.0
    yaw: float = 0.0
    exponent: float = 2.0


@dataclass(frozen=True)
class TableFit:
    intrinsics: Intrinsics
    axes: Floats
    """As a `Camera`'s. The table's x axis lies along the photo's rows, as far as it can."""
    footprints: list[Footprint]
    cost: float
    """The negative log of its posterior."""
    marker_height_mm: float | None

    def camera_over(self, footprint: Footprint, vessel: Vessel) -> Camera:
        """In the frame of a vessel that has this footprint."""
        above_mm = math.sqrt(vessel.length_mm * vessel.width_mm) / footprint.size
        position_mm = np.append(-above_mm * footprint.centre, above_mm + vessel.depth_mm)
        camera = Camera.posed(self.intrinsics, position_mm, self.axes)
        return camera if vessel.is_round else camera.in_frame(np.zeros(3), footprint.yaw)

    def footprint_of(self, points_px: Floats) -> Footprint:
        """Of something that has no rim."""
        flat = _on_plane(_rays(self.intrinsics, points_px), self.axes[None])[0]
        return Footprint(flat.mean(axis=0), float(np.ptp(flat, axis=0).max()) + 1e-3)


def fit_table(
    intrinsics: Intrinsics,
    rims: Sequence[tuple[Floats, Shape]],
    tilt: Tilt,
    marker: MarkerCorners | None = None,
) -> TableFit:
    """Levenberg-Marquardt over roll, pitch and six numbers for each rim's (n, 2) pixels."""
    x, y, z = normalised(tilt.up)
    expected = np.array([math.asin(x), math.atan2(y, -z)])
    outlines = [
        _Outline(_rays(intrinsics, rim), shape, _axes(expected[None])) for rim, shape in rims
    ]
    corners = _rays(intrinsics, np.reshape(marker.points_px if marker else (), (-1, 2)))

    def of_tilt(angles: Floats) -> Floats:
        # Heavy tails, since a camera is now and then held quite otherwise than it looks.
        prior = 1.5 * np.arcsinh((angles - expected) / (1.5 * tilt.error))
        if marker is None:
            return np.asarray(prior)
        return np.hstack([prior, _similarity(_on_plane(corners, _axes(angles)), marker)[0]])

    def blocks(tried: Floats, steps: Floats) -> list[Floats]:
        angles, own = tried[:2] + steps[:, :2], tried[2:].reshape(-1, 1, 6) + steps[:, 2:]
        axes = _axes(angles)
        fits = (one.residuals(axes, its) for one, its in zip(outlines, own, strict=True))
        return [of_tilt(angles), *fits]

    def residuals(tried: Floats) -> Floats:
        return np.hstack(blocks(tried, np.zeros((1, 8)))).ravel()

    def jacobian(tried: Floats) -> Floats:
        """Each rim has eight unknowns, so nine evaluations serve for all."""
        rows = []
        for n, block in enumerate(blocks(tried, _STEP * np.eye(9, 8, -1))):
            slopes, row = (block[1:] - block[0]).T / _STEP, np.zeros((block.shape[1], len(tried)))
            row[:, :2] = slopes[:, :2]
            if n:
                row[:, 6 * n - 4 : 6 * n + 2] = slopes[:, 2:]
            rows.append(row)
        return np.vstack(rows)

    start = np.concatenate([expected, *(one.start for one in outlines)])
    fit = least_squares(residuals, start, jacobian, method="lm", ftol=1e-5, x_scale=1, max_nfev=60)
    axes, height_mm = _axes(fit.x[None, :2]), None
    if marker:
        height_mm = float(_similarity(_on_plane(corners, axes), marker)[1][0])
    own = zip(outlines, fit.x[2:].reshape(-1, 6), strict=True)
    footprints = [one.footprint(axes, its) for one, its in own]
    return TableFit(intrinsics, axes[0], footprints, float(fit.cost), height_mm)


def camera_from_rim(conic: Floats, intrinsics: Intrinsics, plate: Vessel) -> Camera:
    """Pose from a circle alone: the rim is seen as the ellipse p' conic p = 0, with p = (x, y, 1).

    The rays through the ellipse form a cone with two families of circular sections. Of the two
    poses, the one that holds the camera more nearly upright is taken.
    """
    cone = intrinsics.matrix.T @ conic @ intrinsics.matrix
    (low, middle, high), basis = np.linalg.eigh(cone * -np.sign(np.linalg.det(cone)))
    axis = basis[:, 0] * np.sign(basis[2, 0])
    along, across = (math.sqrt(gap / (high - low)) for gap in (middle - low, high - middle))
    reach = plate.radius_mm / math.sqrt(-high * low)
    poses = [
        (-along * axis - across * side, reach * (high * along * axis + low * across * side))
        for side in (basis[:, 2], -basis[:, 2])
    ]
    up, rim_centre = min(poses, key=lambda pose: pose[0][0] ** 2 + 2 * max(pose[0][1], 0) ** 2)
    axes = _axes(np.array([[math.asin(up[0]), math.atan2(up[1], -up[2])]]))[0]
    return Camera.posed(intrinsics, np.array([0, 0, plate.depth_mm]) - rim_centre @ axes, axes)


def refocused(camera: Camera, rim_px: Floats, vessel: Vessel, intrinsics: Intrinsics) -> Camera:
    """The camera that sees the same rim through another lens."""
    fit = fit_table(
        intrinsics, [(rim_px, Shape.of(vessel))], Tilt(np.array(camera.axes)[:, 2], 0.1)
    )
    return fit.camera_over(fit.footprints[0], vessel)


class _Outline:
    """Its unknowns are a shift, the logs of size and aspect, the yaw and the log of the exponent.

    They apply to its points once centred and scaled, and so hardly depend on the tilt.
    """

    def __init__(self, rays: Floats, shape: Shape, axes: Floats) -> None:
        self._rays, self._shape = rays, shape
        points = self._normalised(axes)[0][0].astype(np.float32)
        fitted = cv2.minAreaRect if shape.exponent > 2 else cv2.fitEllipseDirect
        centre, (first, second), angle_deg = fitted(points)
        yaw = math.radians(angle_deg) + (math.pi / 2) * (second > first)
        size = math.sqrt(max(first * second, 1e-3)) / 2
        self.start = np.array([*centre, *np.log([size, shape.aspect]), yaw, np.log(shape.exponent)])

    def residuals(self, axes: Floats, tried: Floats) -> Floats:
        x, y, log_size, log_aspect, yaw, log_exponent = tried.T[..., None]
        points = self._normalised(axes)[0]
        turned = (points[..., 0] - x + 1j * (points[..., 1] - y)) * np.exp(-1j * yaw - log_size)
        stretch = np.exp(log_aspect.clip(-3, 3) / 2)
        unit = np.stack([turned.real / stretch, turned.imag * stretch], -1)
        outside = superellipse.gauge(unit, np.exp(log_exponent.clip(0, 3.5))) - 1
        errors = [self._shape.aspect_error, 3, self._shape.exponent_error]
        misfit = np.arcsinh(outside / _OUTLIER) * _OUTLIER / _RIM_ERROR
        return np.hstack([misfit, (tried - self.start)[:, 3:] / errors])

    def footprint(self, axes: Floats, fitted: Floats) -> Footprint:
        _, middle, spread = self._normalised(axes)
        x, y, log_size, log_aspect, yaw, log_exponent = fitted.tolist()
        return Footprint(
            middle.ravel() + spread.item() * np.array([x, y]),
            2 * spread.item() * math.exp(log_size),
            math.exp(abs(log_aspect)),
            yaw + (math.pi / 2) * (log_aspect < 0),
            math.exp(min(log_exponent, 3.5)),
        )

    def _normalised(self, axes: Floats) -> tuple[Floats, Floats, Floats]:
        points = _on_plane(self._rays, axes)
        middle = points.mean(axis=1, keepdims=True)
        spread = np.sqrt(2 * np.mean((points - middle) ** 2, axis=(1, 2), keepdims=True))
        return (points - middle) / spread, middle, spread


def _axes(angles: Floats) -> Floats:
    """(n, 2) rolls and pitches, both 0 when looking straight down, to (n, 3, 3) camera axes."""
    (cos_roll, cos_pitch), (sin_roll, sin_pitch) = np.cos(angles.T), np.sin(angles.T)
    east = [cos_roll, -sin_roll * sin_pitch, sin_roll * cos_pitch]
    north = [0 * cos_roll, -cos_pitch, -sin_pitch]
    up = [sin_roll, cos_roll * sin_pitch, -cos_roll * cos_pitch]
    return np.array([east, north, up]).T


def _rays(intrinsics: Intrinsics, points_px: Floats) -> Floats:
    return Camera.posed(intrinsics, np.zeros(3), np.eye(3)).rays(points_px)


def _on_plane(rays: Floats, axes: Floats) -> Floats:
    level = rays @ axes
    return np.asarray(level[..., :2] / np.maximum(-level[..., 2:], 0.02))


def _similarity(points: Floats, marker: MarkerCorners) -> tuple[Floats, Floats]:
    """For (n, corners, 2) points: how far they are from the card's, and its mm to their unit."""
    seen, card = (np.asarray(one) @ [1, 1j] for one in (points, marker.points_mm))
    seen, card = seen - seen.mean(axis=1, keepdims=True), card - card.mean()
    factor = (seen @ card.conj())[:, None] / np.sum(abs(card) ** 2)
    errors = (seen / factor - card) / np.ptp(card.real) / _MARKER_ERROR
    return np.hstack([errors.real, errors.imag]), 1 / abs(factor[:, 0])
