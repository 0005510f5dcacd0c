"""A region of interest in a photo, resampled to the square grid that a network works on."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from perbite_core.arrays import Floats, Mask


@dataclass(frozen=True)
class Roi:
    """Its edges are in pixel-edge coordinates, and may lie outside the photo."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, mask: Mask, margin: float, max_stretch: float = 1.0) -> Roi:
        """The mask's bounding box, widened until its sides differ by at most `max_stretch`."""
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        shortest = max(width, height, 8) / max_stretch
        wide, high = (round(max(side, shortest) * (1 + 2 * margin)) for side in (width, height))
        return cls(left - (wide - width) // 2, top - (high - height) // 2, wide, high)

    def pixels(self, size: int) -> Floats:
        """(size, size, 2) photo coordinates of the centres of the grid's cells."""
        steps = (np.arange(size) + 0.5) / size
        grid = np.meshgrid(self.left + steps * self.width, self.top + steps * self.height)
        return np.asarray(np.stack(grid, axis=-1) - 0.5)

    def to_photo(self, cells: Floats, size: int) -> Floats:
        """(..., 2) places on the grid, as x, y, in photo coordinates."""
        scale = np.array([self.width, self.height]) / size
        return np.asarray((cells + 0.5) * scale + [self.left - 0.5, self.top - 0.5])

    def iou(self, other: Roi) -> float:
        wide = min(self.left + self.width, other.left + other.width) - max(self.left, other.left)
        high = min(self.top + self.height, other.top + other.height) - max(self.top, other.top)
        common = max(wide, 0) * max(high, 0)
        return common / (self.width * self.height + other.width * other.height - common)

    def crop(self, image: NDArray[Any], size: int) -> NDArray[Any]:
        """The region at size x size; what lies outside the photo is zero."""
        canvas = np.zeros((self.height, self.width, *image.shape[2:]), image.dtype)
        in_photo, in_roi = self._overlap(*image.shape[:2])
        canvas[in_roi] = image[in_photo]
        shrinking = self.width * self.height > size * size
        how = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        return cv2.resize(canvas, (size, size), interpolation=how)

    def paste(self, grid: Floats, photo_shape: tuple[int, ...], outside: float = 0) -> Floats:
        """The inverse of `crop`, for one channel."""
        photo = np.full(photo_shape[:2], outside, np.float32)
        in_photo, in_roi = self._overlap(*photo_shape[:2])
        photo[in_photo] = cv2.resize(grid.astype(np.float32), (self.width, self.height))[in_roi]
        return photo

    def _overlap(self, height: int, width: int) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
        top, bottom = max(self.top, 0), min(self.top + self.height, height)
        left, right = max(self.left, 0), min(self.left + self.width, width)
        return (slice(top, bottom), slice(left, right)), (
            slice(top - self.top, bottom - self.top),
            slice(left - self.left, right - self.left),
        )
