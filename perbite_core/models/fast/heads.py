"""What the fitted heads make of DINOv2's features, which are (1, channels, rows, columns)."""

from pathlib import Path

import cv2
import numpy as np

from perbite_core.arrays import Floats, Pixels
from perbite_core.models.calibration import FITTED
from perbite_core.models.fast.labels import THICKNESS_GRID
from perbite_core.models.fast.runtime import network
from perbite_core.records.predictions import Inspection, Thickness


def weights_of_head(name: str) -> Path:
    return FITTED / f"{name}.safetensors"


class Heads:
    def __init__(self, device: str = "cpu") -> None:
        self._regions, self._inspection, self._thickness = (
            network(name, weights_of_head(name), device)
            for name in ("regions", "inspection", "thickness")
        )

    def label_probabilities(self, features: Floats) -> Floats:
        """(rows, columns, labels), at four cells to a patch."""
        return self._regions(features)[0]

    def inspection(self, features: Floats) -> Inspection:
        return Inspection(*(one.item() for one in self._inspection(features)))

    def thickness(self, features: Floats, picture: Pixels, input_channels: Floats) -> Thickness:
        lengths, spread, embedding = self._thickness(
            features, input_channels[None], detail_of(picture)[None]
        )
        return Thickness(lengths, spread.item(), tuple(embedding.tolist()))


def detail_of(picture: Pixels) -> Pixels:
    """(3, rows, columns), at two pixels to a cell."""
    small = cv2.resize(picture, (2 * THICKNESS_GRID,) * 2, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8).transpose(2, 0, 1)
