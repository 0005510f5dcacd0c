"""The ellipse that a plate's rim makes in a photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable

LEAST_VISIBLE_SHARE = 0.25
_LEAST_AGREEMENT = 0.6
_TOLERANCE = 0.012
"""How far a point of the rim may stray from the ellipse, as a share of the plate's radius."""
_TRIALS = 300
_SECTORS = 48

NO_PLATE = (
    "No plate was found, and the plate is what gives the scale. "
    "Photograph the food on a round plate with its rim in view."
)
NOT_ROUND = (
    "No plate with a round rim was found: what lies under the food is not round, so its diameter "
    "gives no scale. Use a round plate, or supply a plate_mask if this one is round."
)
LITTLE_RIM = (
    "Too little of the plate's rim is in view to give a scale. "
    "Step back so that most of the rim is in the photo, with nothing covering it."
)


@dataclass(frozen=True)
class Rim:
    centre_px: tuple[float, float]
    radii_px: tuple[float, float]
    angle_rad: float
    """From the photo's x axis to the first radius."""
    visible_share: float = 1.0

    @property
    def to_circle(self) -> Floats:
        """The 3 x 3 map of pixels that turns the ellipse into the unit circle."""
        cos, sin = np.cos(self.angle_rad), np.sin(self.angle_rad)
        linear = np.array([[cos, sin], [-sin, cos]]) / np.array(self.radii_px)[:, None]
        return np.vstack([np.column_stack([linear, -linear @ self.centre_px]), [0, 0, 1]])

    @property
    def conic(self) -> Floats:
        return np.asarray(self.to_circle.T @ np.diag([1, 1, -1]) @ self.to_circle)

    def disc(self, shape: tuple[int, ...]) -> Mask:
        """The pixels within the rim."""
        canvas = np.zeros(shape[:2], np.uint8)
        box = self.centre_px, [2 * radius for radius in self.radii_px], np.degrees(self.angle_rad)
        cv2.ellipse(canvas, box, 1, cv2.FILLED)
        return canvas > 0


def fit_rim(plate: Mask, food: Mask) -> Rim:
    """The rim of a plate that may be partly hidden, overhung by food or cut off by the frame."""
    if plate.sum() < 200:
        raise Unmeasurable(NO_PLATE)
    tolerance_px = max(1.0, _TOLERANCE * np.sqrt((plate | food).sum() / np.pi))
    points = _free_edge(plate, food, tolerance_px)
    if len(points) < 30:
        raise Unmeasurable(LITTLE_RIM)

    rng = np.random.default_rng(0)
    sparse = points[:: max(1, len(points) // 400)]
    trials = [_ellipse(sparse[rng.choice(len(sparse), 6, replace=False)]) for _ in range(_TRIALS)]
    rim = max(trials, key=lambda trial: _support(_offsets_px(trial, sparse) / tolerance_px))
    for _ in range(3):
        on_rim = points[abs(_offsets_px(rim, points)) < tolerance_px]
        if len(on_rim) < _LEAST_AGREEMENT * len(points) / 2:
            break
        rim = _ellipse(on_rim)
    if len(on_rim) < _LEAST_AGREEMENT * len(points):
        raise Unmeasurable(NOT_ROUND)

    x, y = (on_rim @ rim.to_circle[:2, :2].T + rim.to_circle[:2, 2]).T
    visible_share = len(np.unique(np.floor(np.arctan2(y, x) / (2 * np.pi) * _SECTORS))) / _SECTORS
    if visible_share < LEAST_VISIBLE_SHARE:
        raise Unmeasurable(LITTLE_RIM)
    # The edge's pixel centres lie half a pixel inside the true edge.
    first, second = (radius + 0.5 for radius in rim.radii_px)
    return Rim(rim.centre_px, (first, second), rim.angle_rad, min(visible_share, 1.0))


def _free_edge(plate: Mask, food: Mask, tolerance_px: float) -> Floats:
    """Edge pixels that can be rim: not food, not the frame, and not a dent made by an occluder."""
    contours, _ = cv2.findContours(
        (plate | food).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    largest = max(cv2.contourArea(contour) for contour in contours)
    edge = np.concatenate([c[:, 0] for c in contours if cv2.contourArea(c) >= 0.02 * largest])
    near_food = cv2.dilate(food.astype(np.uint8), np.ones((7, 7), np.uint8))
    edge = edge[near_food[edge[:, 1], edge[:, 0]] == 0]
    if len(edge) < 3:
        return edge.astype(float)
    hull = cv2.convexHull(edge)
    dent_px = np.array([cv2.pointPolygonTest(hull, point, True) for point in edge.tolist()])
    in_frame = ((edge > 2) & (edge < np.array(plate.shape[::-1]) - 3)).all(axis=1)
    return np.asarray(edge[in_frame & (dent_px < 2 * tolerance_px)], float)


def _ellipse(points: Floats) -> Rim:
    (x, y), (width, height), angle_deg = cv2.fitEllipseDirect(points.astype(np.float32))
    return Rim((x, y), (max(width / 2, 1e-3), max(height / 2, 1e-3)), float(np.radians(angle_deg)))


def _offsets_px(rim: Rim, points: Floats) -> Floats:
    """Distance outside the ellipse, to first order."""
    to_circle = rim.to_circle
    on_circle = points @ to_circle[:2, :2].T + to_circle[:2, 2]
    radius = np.linalg.norm(on_circle, axis=1)
    slope = np.linalg.norm(on_circle @ to_circle[:2, :2], axis=1)
    return np.asarray(np.nan_to_num((radius - 1) * radius / (slope + 1e-12), nan=1e6))


def _support(offsets: Floats) -> float:
    # Something may hide the rim, but the plate cannot reach beyond it.
    return float(np.clip(1 - offsets**2, 0, 1).sum() - 0.3 * (offsets > 2).sum())
