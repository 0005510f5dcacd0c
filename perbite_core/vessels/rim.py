"""The outline that a dish's rim makes in a photo."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.measure import find_contours

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.ellipse import Ellipse
from perbite_core.geometry.masks import connected_components, dilated, hull_points, resampled
from perbite_core.geometry.roi import Roi

POINTS = 64
WELL_SCALE = 0.94
"""A compartment's mask is drawn this much smaller than its rim, so that neighbours stay apart."""
_LEAST_POINTS = 14
_LEAST_WELL_SHARE = 0.012
_MOST_WELLS = 12


@dataclass(frozen=True)
class Rim:
    points: tuple[tuple[float, float], ...]
    """Pixels along as much of it as is in the photo."""
    in_frame: bool = True
    visible_share: float = 1.0

    @classmethod
    def of(cls, points_px: Floats, in_frame: bool = True, visible_share: float = 1.0) -> Rim:
        return cls(tuple((x, y) for x, y in points_px.round(2).tolist()), in_frame, visible_share)

    @property
    def points_px(self) -> Floats:
        return np.array(self.points)

    @property
    def ellipse(self) -> Ellipse:
        return Ellipse.through(self.points_px)

    @property
    def area_px(self) -> float:
        return cv2.contourArea(cv2.convexHull(self.points_px.astype(np.float32)))


def traced_rim(opening: Floats, hidden: Mask, roi: Roi, shape: tuple[int, ...]) -> Rim | None:
    """The zero level of a grid of logits over `roi`. None if too little is in the photo."""
    contours = find_contours(np.pad(opening, 1, constant_values=-50), 0)
    if not contours:
        return None
    cells = resampled(max(contours, key=len)[:, ::-1] - 1, POINTS)
    points_px = roi.to_photo(cells, len(opening))
    kept = _within(cells, opening.shape, 0) & _within(points_px, shape, 2)
    columns, rows = np.rint(cells[kept]).astype(int).T
    return _rim(points_px[kept], bool(kept.all()), np.sum(~hidden[rows, columns]))


def rim_of_mask(plate: Mask, food: Mask) -> Rim | None:
    """The stretches of a flat dish's outline that nothing dents, overhangs or cuts off."""
    points_px = hull_points(plate, POINTS)
    columns, rows = np.rint(points_px).astype(int).T
    in_photo = _within(points_px, plate.shape, 2)
    kept = in_photo & dilated(plate, 5)[rows, columns] & ~dilated(food, 7)[rows, columns]
    # The edge's pixel centres lie half a pixel inside the true edge.
    outwards = points_px - points_px.mean(axis=0)
    points_px += 0.5 * outwards / (np.linalg.norm(outwards, axis=1, keepdims=True) + 1e-9)
    return _rim(points_px[kept], bool(in_photo.all()), kept.sum())


def wells(logits: Floats) -> list[Mask]:
    """Each compartment, largest first. They are parted where the logits are low, and regrown."""
    cores = connected_components(logits > 1.5, _MOST_WELLS)
    return [dilated(one, 3) & (logits > 0) for one in cores if one.mean() > _LEAST_WELL_SHARE / 2]


def _rim(points_px: Floats, in_frame: bool, visible: np.integer) -> Rim | None:
    enough = len(points_px) >= _LEAST_POINTS and np.ptp(points_px, axis=0).min() > 4
    return Rim.of(points_px, in_frame, float(visible / POINTS)) if enough else None


def _within(points: Floats, shape: tuple[int, ...], margin: float) -> Mask:
    far = np.array(shape[1::-1]) - 1 - margin
    return np.asarray(((points > margin) & (points < far)).all(axis=1))
