"""What a photo alone cannot show, judged from generated scenes: thickness, depth and bareness."""

import math

import numpy as np
import torch

from perbite_core.arrays import Mask, Pixels
from perbite_core.geometry.outline import Outline
from perbite_core.geometry.window import Window
from perbite_core.models import labels
from perbite_core.models.dino import shared_dino
from perbite_core.models.fast_specs import PriorSpec
from perbite_core.models.heads import InspectionHead, ThicknessHead
from perbite_core.models.outputs import Inspection, Thickness


class Prior:
    def __init__(self, spec: PriorSpec, device: str) -> None:
        self._dino = shared_dino(spec.dino_weights, device)
        self._inspection = InspectionHead.fitted(device)
        self._thickness = ThicknessHead.fitted(device)

    @torch.inference_mode()
    def inspect(self, pixels: Pixels, dish: Mask) -> Inspection:
        """A look at the dish that knows nothing of what the segmenter took for food."""
        window = Window.around(dish, labels.PLATE_MARGIN, labels.PLATE_MAX_STRETCH)
        features = self._dino.features(window.crop(pixels, labels.INSPECTION_PX))
        log_depth, food = self._inspection(features)
        return Inspection(math.exp(log_depth.item()), food.sigmoid().item())

    @torch.inference_mode()
    def thickness(self, pixels: Pixels, outline: Outline) -> Thickness:
        features = self._dino.features(outline.window.crop(pixels, labels.FOOD_PX))
        cues = torch.from_numpy(outline.cues)[None].to(features.device)
        thickness, clearance, spread = (
            np.asarray(one[0].cpu()) for one in self._thickness(features, cues)
        )
        return Thickness(thickness * outline.size_mm, clearance * outline.size_mm, float(spread))
