"""A second opinion on scale, from the size of the food in a metric point map (Eq. 5-7)."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.errors import Unmeasurable
from perbite_core.vessels.in_point_map import has_depth

DESCRIPTORS = ("major_extent", "mid_extent", "box_long", "box_mid")
"""Table 3, in the order of every tuple here."""
MIN_POINTS = 30
_MAD_TO_SIGMA = 1.4826
_MIN_LOG_SIGMA = 0.02
"""Without a floor, three candidates that happen to coincide would reject a sound fourth."""


@dataclass(frozen=True)
class PcaScale:
    scale_mm_per_unit: float
    candidates: tuple[float | None, ...]
    """Each descriptor's scale; None where it has none."""
    accepted_count: int
    relative_iqr: float


def pca_scale(points_m: Floats, food_mask: Mask, vertices: Floats) -> PcaScale:
    """Compare the food in an (H, W, 3) point map in metres with (n, 3) points of its mesh.

    Percentiles follow the density of the points, so give a coarse mesh as samples of its surface.
    """
    metric_mm = descriptors(1000 * points_m[used_pixels(points_m, food_mask)].astype(float))
    return scale_from_descriptors(metric_mm, descriptors(vertices))


def descriptors(points: Floats) -> tuple[float, ...]:
    """Table 3's sizes of (n, 3) points; NaN if too few are finite."""
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < MIN_POINTS:
        return (math.nan,) * len(DESCRIPTORS)
    # A few points far behind the food would otherwise become its major axis.
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    aligned = _along_principal_axes(points[distances <= 3 * np.quantile(distances, 0.9)])
    low, high = np.quantile(aligned, [0.02, 0.98], axis=0)
    major, mid, _ = high - low
    margin = 0.1 * (high - low) + 1e-9 * major
    inliers = aligned[np.all((aligned >= low - margin) & (aligned <= high + margin), axis=1)]
    _, box_mid, box_long = np.sort(np.ptp(_along_principal_axes(inliers), axis=0))
    return float(major), float(mid), float(box_long), float(box_mid)


def scale_from_descriptors(metric_mm: tuple[float, ...], unitless: tuple[float, ...]) -> PcaScale:
    """The median of the ratios that survive a median absolute deviation rule in log space."""
    candidates = tuple(
        size_mm / size if 0 < size_mm < math.inf and 0 < size < math.inf else None
        for size_mm, size in zip(metric_mm, unitless, strict=True)
    )
    valid = np.array([candidate for candidate in candidates if candidate is not None])
    if len(valid) == 0:
        raise Unmeasurable(
            "The depth model gave too little depth on the food to estimate its size. "
            "Photograph the food on a round plate of known diameter."
        )
    deviations = np.abs(np.log(valid) - np.median(np.log(valid)))
    sigma = max(_MAD_TO_SIGMA * float(np.median(deviations)), _MIN_LOG_SIGMA)
    accepted = valid[deviations <= 3 * sigma]
    lower, scale, upper = np.quantile(accepted, [0.25, 0.5, 0.75]).tolist()
    return PcaScale(scale, candidates, len(accepted), (upper - lower) / scale)


def scale_disagreement(plate_mm_per_unit: float, pca_mm_per_unit: float) -> float:
    """Eq. 7. Small values are relative differences in length; in volume, three times that."""
    return abs(math.log(plate_mm_per_unit / pca_mm_per_unit))


def used_pixels(points_m: Floats, food_mask: Mask) -> Mask:
    """Food pixels with a depth, less the outermost, whose depth is partly the background's."""
    valid = food_mask & has_depth(points_m)
    inner = valid & ndimage.binary_erosion(food_mask)
    return np.asarray(inner if inner.sum() >= MIN_POINTS else valid)


def debug_picture(photo: Pixels, points_m: Floats, food_mask: Mask) -> Pixels:
    """Figure 3 as one RGB strip: the mask on the photo, depth (near is bright), used pixels."""
    rgb = photo[..., :3]
    overlay = np.where(food_mask[..., None], rgb // 2 + np.array([0, 110, 50], np.uint8), rgb)
    known = has_depth(points_m)
    depth = np.zeros_like(rgb)
    if known.any():
        near, far = np.quantile(points_m[known, 2], [0.02, 0.98])
        nearness = np.clip((far - points_m[known, 2]) / max(far - near, 1e-9), 0, 1)
        shades = np.rint(255 * nearness).astype(np.uint8)[:, None]
        depth[known] = cv2.applyColorMap(shades, cv2.COLORMAP_VIRIDIS)[:, 0, ::-1]
    used = rgb * used_pixels(points_m, food_mask)[..., None]
    return np.hstack([overlay, depth, used]).astype(np.uint8)


def _along_principal_axes(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    _, axes = np.linalg.eigh(centred.T @ centred)
    aligned: Floats = centred @ axes[:, ::-1]
    return aligned
