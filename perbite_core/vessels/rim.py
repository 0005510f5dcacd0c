"""The ellipse that a plate's rim makes in a photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from perbite_core.arrays import Floats, Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.masks import dilated, touches_frame

LEAST_VISIBLE_SHARE = 0.25
_LEAST_INLIER_SHARE = 0.6
_TOLERANCE = 0.012
"""How far a point of the rim may stray from the ellipse, as a share of the plate's radius."""
_RANSAC_TRIALS = 300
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


class NoRim(Unmeasurable):
    """The photo has no plate that could give a scale."""


@dataclass(frozen=True)
class Rim:
    centre_px: tuple[float, float]
    radii_px: tuple[float, float]
    angle_rad: float
    """From the photo's x axis to the first radius."""
    visible_share: float = 1.0

    @property
    def to_circle(self) -> Floats:
        """The 3 x 3 affine map from the ellipse to the unit circle."""
        cos, sin = np.cos(self.angle_rad), np.sin(self.angle_rad)
        linear = np.array([[cos, sin], [-sin, cos]]) / np.array(self.radii_px)[:, None]
        return np.vstack([np.column_stack([linear, -linear @ self.centre_px]), [0, 0, 1]])

    @property
    def conic(self) -> Floats:
        return np.asarray(self.to_circle.T @ np.diag([1, 1, -1]) @ self.to_circle)

    @property
    def aspect(self) -> float:
        return min(self.radii_px) / max(self.radii_px)

    def points_px(self, share_of_radius: float = 1.0) -> Floats:
        """(180, 2) points around the rim, or around a ring within it."""
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        circle = share_of_radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return np.asarray(circle @ np.linalg.inv(self.to_circle[:2, :2]).T + self.centre_px)

    def disc(self, shape: tuple[int, ...]) -> Mask:
        """The pixels within the rim."""
        canvas = np.zeros(shape[:2], np.uint8)
        box = self.centre_px, [2 * radius for radius in self.radii_px], np.degrees(self.angle_rad)
        cv2.ellipse(canvas, box, 1, cv2.FILLED)
        return canvas > 0


def fit_rim(plate: Mask, food: Mask) -> Rim:
    """RANSAC over direct least-squares ellipses, on (height, width) masks.

    The rim may be partly hidden, overhung by food or cut off by the frame.
    """
    if plate.sum() < 200:
        raise NoRim(NO_PLATE)
    tolerance_px = max(1.0, _TOLERANCE * np.sqrt((plate | food).sum() / np.pi))
    points, concave = _free_contour(plate, food, tolerance_px)
    if len(points) < 12:
        raise NoRim(LITTLE_RIM if touches_frame(plate) else NO_PLATE)

    samples = points[np.random.default_rng(0).integers(len(points), size=(_RANSAC_TRIALS, 6))]
    trials = [fit_ellipse(sample) for sample in samples]
    offsets = _sampson_distances_px(trials, points[::3]) / tolerance_px
    # Something may hide the rim, but the plate cannot reach beyond it.
    rim = trials[np.argmax(np.sum(np.clip(1 - offsets**2, 0, 1) - 0.3 * (offsets > 2), axis=1))]
    for _ in range(3):
        inliers = abs(_sampson_distances_px([rim], points)[0]) < tolerance_px
        if inliers.sum() < 12:
            raise NoRim(NOT_ROUND)
        rim = fit_ellipse(points[inliers])
    # Whatever lies over the rim dents the outline, and says nothing of the plate's shape.
    if inliers.sum() < _LEAST_INLIER_SHARE * (inliers | ~concave).sum():
        raise NoRim(NOT_ROUND)
    if _plate_share_of_lip(rim, plate) < 0.3 or rim.disc(plate.shape)[plate].mean() < 0.4:
        raise NoRim(NO_PLATE)

    x, y = (points[inliers] @ rim.to_circle[:2, :2].T + rim.to_circle[:2, 2]).T
    sectors = np.floor(np.arctan2(y, x) / (2 * np.pi) * _SECTORS) % _SECTORS
    visible_share = len(np.unique(sectors)) / _SECTORS
    if visible_share < LEAST_VISIBLE_SHARE:
        raise NoRim(LITTLE_RIM)
    # The edge's pixel centres lie half a pixel inside the true edge.
    first, second = (radius + 0.5 for radius in rim.radii_px)
    return Rim(rim.centre_px, (first, second), rim.angle_rad, visible_share)


def _free_contour(plate: Mask, food: Mask, tolerance_px: float) -> tuple[Floats, Mask]:
    """(n, 2) contour points that are neither food nor frame, and which lie in a concavity."""
    contours, _ = cv2.findContours(
        (plate | food).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    edge = np.concatenate(
        [contours[n][:, 0] for n in np.flatnonzero(areas >= 0.05 * areas.max()).tolist()]
    )
    edge = np.asarray(edge[:: max(1, len(edge) // 700)], np.int32)
    edge = edge[~dilated(food, 7)[edge[:, 1], edge[:, 0]]]
    hull = cv2.convexHull(edge) if len(edge) else edge
    edge = edge[((edge > 2) & (edge < np.array(plate.shape[::-1]) - 3)).all(axis=1)]
    defect_px = np.array([cv2.pointPolygonTest(hull, point, True) for point in edge.tolist()])
    return edge.astype(float), defect_px > 2 * tolerance_px


def _plate_share_of_lip(rim: Rim, plate: Mask) -> float:
    """An ellipse can be drawn along many an edge. Just inside a true rim there is plate."""
    x, y = np.rint(rim.points_px(0.96)).clip(-1, 1e6).astype(int).T
    seen = (x >= 0) & (x < plate.shape[1]) & (y >= 0) & (y < len(plate))
    return float(plate[y[seen], x[seen]].mean()) if seen.any() else 0.0


def fit_ellipse(points: Floats) -> Rim:
    (x, y), (width, height), angle_deg = cv2.fitEllipseDirect(points.astype(np.float32))
    return Rim((x, y), (max(width / 2, 1e-3), max(height / 2, 1e-3)), float(np.radians(angle_deg)))


def _sampson_distances_px(rims: list[Rim], points: Floats) -> Floats:
    """(rims, points), positive outside each ellipse."""
    x, y, first, second, angle = np.array(
        [(*r.centre_px, *r.radii_px, r.angle_rad) for r in rims]
    ).T[..., None]
    rotated = (points[:, 0] - x + 1j * (points[:, 1] - y)) * np.exp(-1j * angle)
    radius = np.hypot(rotated.real / first, rotated.imag / second)
    slope = np.hypot(rotated.real / first**2, rotated.imag / second**2)
    return np.asarray(np.nan_to_num((radius - 1) * radius / (slope + 1e-12), nan=1e6))
