"""What the fitted heads make of DINOv2's features, which are (1, channels, rows, columns)."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from perbite_core.arrays import Floats, Pixels
from perbite_core.models.calibration import FITTED
from perbite_core.models.fast.labels import CELLS_PER_PATCH, THICKNESS_GRID
from perbite_core.models.fast.runtime import network
from perbite_core.records.predictions import Thickness


class DishGrids(NamedTuple):
    """`DishOutputs` for one picture."""

    labels: Floats
    extents: Floats
    proposals: Floats
    boxes: Floats
    box_quality: Floats
    filling: Floats
    kind: Floats
    outline: Floats
    scalars: Floats
    up: Floats
    elevation: Floats

    def mirrored(self) -> DishGrids:
        """Of a crop, whose boxes are not read."""
        maps = {name: getattr(self, name)[..., ::-1] for name in ("labels", "extents", "filling")}
        return self._replace(**maps, up=self.up * np.float32([-1, 1, 1]))


def weights_of_head(name: str) -> Path:
    return FITTED / f"{name}.safetensors"


class Heads:
    def __init__(self, device: str = "cpu") -> None:
        self._dishes, self._thickness = (
            network(name, weights_of_head(name), device) for name in ("dishes", "thickness")
        )

    def dishes(self, features: Floats, picture: Pixels, crop: bool, stretch: float) -> DishGrids:
        detail = _shrunk(picture, features.shape[-1] * CELLS_PER_PATCH)
        return DishGrids(*self._dishes(features, detail[None], np.array([[crop, np.log(stretch)]])))

    def thickness(self, features: Floats, picture: Pixels, input_channels: Floats) -> Thickness:
        lengths, spread, embedding = self._thickness(
            features, input_channels[None], detail_of(picture)[None]
        )
        return Thickness(lengths, spread.item(), tuple(embedding.tolist()))


def detail_of(picture: Pixels) -> Pixels:
    """What the thickness head sees of a picture: two pixels to a cell."""
    return _shrunk(picture, 2 * THICKNESS_GRID)


def _shrunk(picture: Pixels, side: int) -> Pixels:
    """(3, side, side)."""
    small = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8).transpose(2, 0, 1)
