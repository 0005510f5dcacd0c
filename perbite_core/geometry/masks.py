"""Operations on (height, width) binary masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from perbite_core.arrays import Floats, Mask


def connected_components(mask: Mask, most: int | None = None) -> list[Mask]:
    """8-connected, largest first."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    order = sorted(range(1, count), key=lambda label: -stats[label, cv2.CC_STAT_AREA])
    return [labels == label for label in order[:most]]


def union(masks: Sequence[Mask], shape: tuple[int, ...]) -> Mask:
    return np.asarray(np.any([np.zeros(shape[:2], bool), *masks], axis=0))


def convex_hull(mask: Mask) -> Mask:
    canvas = np.zeros(mask.shape, np.uint8)
    contours, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    if contours:
        cv2.fillConvexPoly(canvas, cv2.convexHull(np.concatenate(contours)), 1)
    return canvas > 0


def hull_points(mask: Mask, count: int) -> Floats:
    """(count, 2) pixels along the convex hull of the mask, less its specks."""
    contours, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    areas = [cv2.contourArea(one) for one in contours]
    large = [one for one, area in zip(contours, areas, strict=True) if area >= 0.05 * max(areas)]
    return resampled(cv2.convexHull(np.concatenate(large))[:, 0].astype(float), count)


def outline_points(mask: Mask, count: int) -> Floats:
    """(count, 2) pixels along the outline of the mask's largest piece."""
    contours, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return resampled(max(contours, key=cv2.contourArea)[:, 0].astype(float), count)


def resampled(loop: Floats, count: int) -> Floats:
    """Points at even steps along a closed polygon."""
    closed = np.vstack([loop, loop[:1]])
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1)))
    steps = np.linspace(0, along[-1], count, endpoint=False)
    return np.column_stack([np.interp(steps, along, axis) for axis in closed.T])


def dilated(mask: Mask, side_px: int) -> Mask:
    """By a square."""
    return cv2.dilate(mask.astype(np.uint8), np.ones((side_px, side_px), np.uint8)) > 0


def iou(first: Mask, second: Mask) -> float:
    """Intersection over union; 1 for two empty masks."""
    either = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / either if either else 1.0


def touches_frame(mask: Mask) -> bool:
    return bool(mask[[0, -1]].any() or mask[:, [0, -1]].any())


def is_occluded(mask: Mask, occluder: Mask) -> bool:
    """Whether the occluder borders enough of the mask to be lying over it."""
    if not (mask.any() and occluder.any()):
        return False
    border = dilated(mask, 1 + 2 * round(0.008 * max(mask.shape))) & ~mask
    return bool(occluder[border].mean() > 0.04) if border.any() else False
