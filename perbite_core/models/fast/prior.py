"""What a photo alone cannot show, judged from generated scenes: thickness, and the dish."""

from pathlib import Path

import torch

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast import labels
from perbite_core.models.fast.dino import shared_dino
from perbite_core.models.fast.heads import InspectionHead, RegionHead
from perbite_core.models.fast.network import quickest_precision
from perbite_core.models.fast.thickness_head import ThicknessHead
from perbite_core.records.predictions import Inspection, Thickness


class DinoPrior:
    def __init__(self, dino: Path, device: str, precision: str) -> None:
        self.precision = quickest_precision(device) if precision == "auto" else precision
        self._dino = shared_dino(dino, device)
        self._inspection = InspectionHead.fitted(device)
        self._thickness = ThicknessHead.fitted(device)
        self._regions = RegionHead.fitted(device)

    def label_probabilities(self, picture: Pixels) -> Floats:
        """Always in full precision, since a video's frames are chosen by it."""
        return self._regions.probabilities(self._dino.features(picture))

    @torch.inference_mode()
    def inspect(self, pixels: Pixels, dish: Mask) -> Inspection:
        """A look at the dish that knows nothing of what the segmenter took for food."""
        roi = Roi.around(dish, labels.PLATE_MARGIN, labels.PLATE_MAX_STRETCH)
        features = self._dino.features(roi.crop(pixels, labels.INSPECTION_PX), self.precision)
        return self._inspection.predict(features)

    @torch.inference_mode()
    def thickness(self, crop: Pixels, input_channels: Floats) -> Thickness:
        features = self._dino.features(crop, self.precision)
        return self._thickness.predict(features, crop, input_channels)
