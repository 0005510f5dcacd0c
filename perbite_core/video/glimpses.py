"""A quick look at a video twice a second: is the plate in view, and is anything in the way?"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.blobs import Blob
from perbite_core.errors import Unmeasurable
from perbite_core.geometry import prompts, regions
from perbite_core.geometry.window import Window
from perbite_core.inputs import photos, videos
from perbite_core.models.fast_specs import PriorSpec
from perbite_core.models.labels import WHOLE_PHOTO_PX, Label
from perbite_core.models.loaded import loaded

STEP_S = 0.5
_FRAME_PX = 640
_GLANCE_PX = 168
_MAP_PX = 128
_HAND_SHARE = 0.07
"""Of the plate. Cutlery covers less."""
CHROMA_BINS = 32
"""Along each of log(red / green) and log(blue / green), in steps of a tenth."""


class Sight(StrEnum):
    CLEAR = "clear"
    COVERED = "covered"
    """Something small, such as a fork, lies over the food."""
    HAND = "hand"
    LOST = "lost"
    """There is no plate, or too little of its rim."""


@dataclass(frozen=True)
class Glimpse:
    time_s: float
    sight: Sight
    sharpness: float = 0.0
    rim_share: float = 0.0
    food_share: float = 0.0
    """The food's area over the plate's."""
    plain_colours: dict[int, float] = field(default_factory=dict)
    """The share of the plate that is smooth and of each chromaticity bin, the plate's own apart."""


def glimpse_clip(spec: PriorSpec, clip: Blob, start_s: float, end_s: float) -> tuple[Glimpse, ...]:
    model, glimpses = loaded(spec), []
    window: Window | None = None
    for time_s, pixels in _sharpest_of_each_step(videos.frames(clip, start_s, end_s)):
        glimpse = Glimpse(time_s, Sight.LOST)
        # The plate is first sought where it last was, which takes a far smaller picture.
        for afresh in (False, True)[window is None :]:
            if afresh:
                whole = Window(0, 0, pixels.shape[1], pixels.shape[0])
                dish = _dish(model.label_chances(whole.crop(pixels, WHOLE_PHOTO_PX)), pixels.shape)
                window = None if dish is None else _around(dish)
            if window is None:
                break
            chances = cv2.resize(
                model.label_chances(window.crop(pixels, _GLANCE_PX)), (_MAP_PX,) * 2
            )
            dish = _dish(chances, chances.shape)
            if dish is None or (_is_off_window(dish) and not afresh):
                continue
            glimpse = _judged(time_s, pixels, window, chances, dish)
            if glimpse.sight is not Sight.HAND:
                window = _around(window.paste(dish.astype(np.float32), pixels.shape) > 0.5)
            break
        glimpses.append(glimpse)
    return tuple(glimpses)


def extract_frame(clip: Blob, time_s: float) -> Blob:
    for frame in videos.frames(clip, time_s - 1e-3, time_s + STEP_S):
        return Blob("frame.jpg", photos.jpeg_bytes(frame.displayed(photos.WORKING_PX), 95))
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


def _dish(chances: Floats, shape: tuple[int, ...]) -> Mask | None:
    try:
        return regions.main_plate(prompts.dishes(chances, shape))[0]
    except Unmeasurable:
        return None


def _around(dish: Mask) -> Window:
    return Window.around(dish, margin=0.15, max_stretch=1.5)


def _is_off_window(dish: Mask) -> bool:
    return any(edge.mean() > 0.25 for edge in (dish[0], dish[-1], dish[:, 0], dish[:, -1]))


def _judged(time_s: float, pixels: Pixels, window: Window, chances: Floats, dish: Mask) -> Glimpse:
    disc, label = regions.hull(dish), chances.argmax(axis=2)
    foreign = label == Label.FOREIGN
    surround = cv2.dilate(disc.astype(np.uint8), np.ones((7, 7), np.uint8)).astype(bool) & ~disc
    in_frame = window.crop(np.ones(pixels.shape[:2], np.float32), _MAP_PX) > 0.5
    rim_share = float((in_frame & ~foreign)[surround].mean()) if surround.any() else 0.0
    if foreign[disc | surround].sum() > _HAND_SHARE * disc.sum():
        sight = Sight.HAND
    elif rim_share < 0.5:
        sight = Sight.LOST
    else:
        sight = (
            Sight.COVERED
            if regions.is_covered((label == Label.FOOD) & disc, foreign)
            else Sight.CLEAR
        )
    grey = cv2.cvtColor(window.crop(pixels, 256), cv2.COLOR_RGB2GRAY)
    food_share = float(np.clip(2 * chances[..., Label.FOOD] - 0.5, 0, 1)[disc].mean())
    colours = _plain_colours(window.crop(pixels, _MAP_PX), disc & in_frame, label == Label.PLATE)
    return Glimpse(time_s, sight, _sharpness(grey), rim_share, food_share, colours)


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
    """Of the worse direction, since motion blurs only along itself."""
    return min(float(np.square(np.diff(grey.astype(np.float32), axis=a)).mean()) for a in (0, 1))
