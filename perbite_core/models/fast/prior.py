"""What a photo alone cannot show, learned from generated scenes: thickness, and the dish."""

from pathlib import Path

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast import labels
from perbite_core.models.fast.heads import Heads
from perbite_core.models.fast.runtime import network, precision_on
from perbite_core.records.predictions import Inspection, Thickness


class DinoPrior:
    def __init__(self, dino: Path, device: str, precision: str) -> None:
        self.precision = precision_on(device, precision)
        self._dino = network("dino", dino / "model.safetensors", device)
        self._heads = Heads(device)

    def label_probabilities(self, picture: Pixels) -> Floats:
        """Always in full precision, since a video's frames are chosen by it."""
        return self._heads.label_probabilities(*self._dino(picture[None]))

    def inspect(self, pixels: Pixels, dish: Mask) -> Inspection:
        """A look at the dish that knows nothing of what the segmenter took for food."""
        roi = Roi.around(dish, labels.PLATE_MARGIN, labels.PLATE_MAX_STRETCH)
        return self._heads.inspection(self.features(roi.crop(pixels, labels.INSPECTION_PX)))

    def thickness(self, crop: Pixels, input_channels: Floats) -> Thickness:
        return self._heads.thickness(self.features(crop), crop, input_channels)

    def features(self, picture: Pixels) -> Floats:
        return self._dino(picture[None], precision=self.precision)[0]
