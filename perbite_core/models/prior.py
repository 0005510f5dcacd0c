"""What a photo alone cannot show, judged from generated scenes: thickness, and the dish."""

import torch

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.geometry.outline import Outline
from perbite_core.geometry.window import Window
from perbite_core.models import labels
from perbite_core.models.dino import shared_dino
from perbite_core.models.fast_specs import PriorSpec
from perbite_core.models.heads import InspectionHead, RegionHead
from perbite_core.models.network import quickest_precision
from perbite_core.models.outputs import Inspection, Thickness
from perbite_core.models.thickness_head import ThicknessHead


class Prior:
    def __init__(self, spec: PriorSpec, device: str) -> None:
        self.precision = quickest_precision(device) if spec.precision == "auto" else spec.precision
        self._dino = shared_dino(spec.dino_weights, device)
        self._inspection = InspectionHead.fitted(device)
        self._thickness = ThicknessHead.fitted(device)
        self._regions = RegionHead.fitted(device)

    def label_chances(self, picture: Pixels) -> Floats:
        """Always in full precision, since a video's frames are chosen by it."""
        return self._regions.chances(self._dino.features(picture))

    @torch.inference_mode()
    def inspect(self, pixels: Pixels, dish: Mask) -> Inspection:
        """A look at the dish that knows nothing of what the segmenter took for food."""
        window = Window.around(dish, labels.PLATE_MARGIN, labels.PLATE_MAX_STRETCH)
        features = self._dino.features(window.crop(pixels, labels.INSPECTION_PX), self.precision)
        return self._inspection.judge(features)

    @torch.inference_mode()
    def thickness(self, pixels: Pixels, outline: Outline) -> Thickness:
        picture = outline.window.crop(pixels, labels.FOOD_PX)
        return self._thickness.judge(self._dino.features(picture, self.precision), picture, outline)
