"""A quick look at a video twice a second: is the plate in view, and is anything in the way?"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.masks import (
    connected_components,
    convex_hull,
    dilated,
    is_occluded,
    touches_frame,
    union,
)
from perbite_core.geometry.roi import Roi
from perbite_core.inputs import photos, videos
from perbite_core.models.fast.labels import TRACKING_PX, Label
from perbite_core.models.loaded import loaded
from perbite_core.models.protocols import Loads, Prior
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import jpeg_blob

STEP_S = 0.5
_FRAME_PX = 640
_MAP_PX = 128
_HAND_SHARE = 0.07
"""Of the plate. Cutlery covers less."""
CHROMA_BINS = 32
"""Along each of log(red / green) and log(blue / green), in steps of a tenth."""


class Visibility(StrEnum):
    CLEAR = "clear"
    COVERED = "covered"
    """Something small, such as a fork, lies over the food."""
    HAND = "hand"
    LOST = "lost"
    """There is no plate, or too little of its rim."""


@dataclass(frozen=True)
class FrameQuality:
    time_s: float
    visibility: Visibility
    sharpness: float = 0.0
    rim_share: float = 0.0
    food_share: float = 0.0
    """The food's area over the plate's."""
    plain_colours: dict[int, float] = field(default_factory=dict)
    """The share of the plate that is smooth and of each chromaticity bin, the plate's own apart."""


def assess_clip(
    spec: Loads[Prior], clip: Blob, start_s: float, end_s: float
) -> tuple[FrameQuality, ...]:
    model, frames = loaded(spec), []
    roi: Roi | None = None
    for time_s, pixels in _sharpest_of_each_step(videos.frames(clip, start_s, end_s)):
        frame = FrameQuality(time_s, Visibility.LOST)
        # The plate is first sought where it last was, which takes a far smaller picture.
        for afresh in (False, True)[roi is None :]:
            if afresh:
                roi = _meal_in(model, pixels)
            if roi is None:
                break
            coarse = model.label_probabilities(
                roi.crop(pixels, TRACKING_PX), roi.width / roi.height
            )
            probabilities = np.asarray(cv2.resize(coarse, (_MAP_PX, _MAP_PX)), np.float32)
            dish = _dish(probabilities)
            if dish is None or (_is_off_roi(dish) and not afresh):
                continue
            frame = _quality(time_s, pixels, roi, probabilities, dish)
            if frame.visibility is not Visibility.HAND:
                roi = _around(roi.paste(dish.astype(np.float32), pixels.shape) > 0.5)
            break
        frames.append(frame)
    return tuple(frames)


def extract_frame(clip: Blob, time_s: float) -> Blob:
    for frame in videos.frames(clip, time_s - 1e-3, time_s + STEP_S):
        return jpeg_blob("frame.jpg", frame.displayed(photos.WORKING_PX), 95)
    raise Unmeasurable(
        f"{clip.name} has no frame at {time_s:.1f} s. Copy it again from the camera."
    )


def _sharpest_of_each_step(frames: Iterator[videos.Frame]) -> Iterator[tuple[float, Pixels]]:
    def detail(frame: videos.Frame) -> float:
        return _sharpness(
            frame.coded.to_ndarray(format="gray", width=480, height=270, interpolation="POINT")
        )

    tenths = (next(same) for _, same in groupby(frames, lambda frame: frame.time_s // 0.1))
    for _, step in groupby(tenths, lambda frame: frame.time_s // STEP_S):
        best = max(step, key=detail)
        yield best.time_s, best.displayed(_FRAME_PX)


def _meal_in(model: Prior, pixels: Pixels) -> Roi | None:
    """About all the dishes that the frame does not cut in half."""
    rois = [one.roi for one in model.survey(pixels).proposals if not one.is_tray]
    if not rois:
        return None
    covered = np.zeros(pixels.shape[:2], bool)
    for roi in rois:
        inner = np.pad(np.ones((16, 16), np.float32), 2)
        own = roi.paste(inner, pixels.shape) > 0.5
        if roi.width == max(one.width for one in rois) or own.sum() > 0.5 * roi.width**2:
            covered |= own
    return _around(covered)


def _dish(probabilities: Floats) -> Mask | None:
    """The dishes with what is on them, in a crop's (rows, columns, labels) map."""
    label = probabilities.argmax(axis=2)
    laid = np.isin(label, [Label.PLATE, Label.FOOD, Label.INEDIBLE])
    enclosed = ndimage.binary_fill_holes(ndimage.binary_closing(laid, iterations=4))
    parts = connected_components(laid | (enclosed & (label == Label.FOREIGN)), 8)
    if not parts or parts[0].mean() < 0.015:
        return None
    others = (one for one in parts[1:] if one.mean() > 0.015 and not touches_frame(one))
    return union([parts[0], *others], laid.shape)


def _around(dish: Mask) -> Roi:
    return Roi.around(dish, margin=0.15, max_stretch=1.5)


def _is_off_roi(dish: Mask) -> bool:
    return any(edge.mean() > 0.25 for edge in (dish[0], dish[-1], dish[:, 0], dish[:, -1]))


def _quality(
    time_s: float, pixels: Pixels, roi: Roi, probabilities: Floats, dish: Mask
) -> FrameQuality:
    disc, label = convex_hull(dish), probabilities.argmax(axis=2)
    foreign = label == Label.FOREIGN
    surround = dilated(disc, 7) & ~disc
    in_frame = roi.crop(np.ones(pixels.shape[:2], np.float32), _MAP_PX) > 0.5
    rim_share = float((in_frame & ~foreign)[surround].mean()) if surround.any() else 0.0
    if foreign[disc | surround].sum() > _HAND_SHARE * disc.sum():
        visibility = Visibility.HAND
    elif rim_share < 0.5:
        visibility = Visibility.LOST
    else:
        visibility = (
            Visibility.COVERED
            if is_occluded((label == Label.FOOD) & disc, foreign)
            else Visibility.CLEAR
        )
    grey = cv2.cvtColor(roi.crop(pixels, 256), cv2.COLOR_RGB2GRAY)
    food_share = float(np.clip(2 * probabilities[..., Label.FOOD] - 0.5, 0, 1)[disc].mean())
    colours = _plain_colours(roi.crop(pixels, _MAP_PX), disc & in_frame, label == Label.PLATE)
    return FrameQuality(time_s, visibility, _sharpness(grey), rim_share, food_share, colours)


def _plain_colours(picture: Pixels, disc: Mask, plate: Mask) -> dict[int, float]:
    """Relative to the plate's colour, so that exposure and white balance drop out."""
    if not (disc & plate).any():
        return {}
    logs = np.log(picture.astype(np.float32) + 12)
    chroma = logs[..., [0, 2]] - logs[..., [1]]
    steps = np.rint((chroma - np.median(chroma[disc & plate], axis=0)) * 10).astype(int)
    ranges = cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    counted = disc & (ranges.max(axis=2) < 0.06) & steps.any(axis=2)
    bins = (steps[counted] + CHROMA_BINS // 2).clip(0, CHROMA_BINS - 1) @ [CHROMA_BINS, 1]
    shares = np.bincount(bins) / disc.sum()
    return {one: round(float(shares[one]), 4) for one in np.flatnonzero(shares > 0.001).tolist()}


def _sharpness(grey: NDArray[Any]) -> float:
    """Mean squared gradient, in the worse direction, as motion blurs only one."""
    return min(float(np.square(np.diff(grey.astype(np.float32), axis=a)).mean()) for a in (0, 1))
