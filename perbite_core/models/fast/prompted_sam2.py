"""Plate and food without a text prompt: DINOv2 says what is where, and SAM 2.1 draws the edges."""

from pathlib import Path

import numpy as np

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast import labels, prompts
from perbite_core.models.fast.heads import Heads
from perbite_core.models.fast.runtime import network, precision_on
from perbite_core.records.predictions import Instance, Instances
from perbite_core.vessels.selection import main_plate


class PromptedSam2:
    def __init__(self, sam: Path, dino: Path, device: str, precision: str) -> None:
        self.precision = precision_on(device, precision)
        # The largest comes first, since loading holds a network's weights three times over.
        self._encoder = network("sam_encoder", sam / "model.safetensors", device)
        self._decoder = network("sam_decoder", sam / "model.safetensors", device)
        self._dino = network("dino", dino / "model.safetensors", device)
        self._heads = Heads(device)

    def segment(self, pixels: Pixels, plate: Mask | None = None) -> Instances:
        """`plate` says which plate is meant, where the user has marked one."""
        if plate is None:
            whole = Roi(0, 0, pixels.shape[1], pixels.shape[0])
            overview = self._label_probabilities(whole.crop(pixels, labels.WHOLE_PHOTO_PX))
            plate = main_plate(prompts.dishes(overview, pixels.shape))[0]
        roi = Roi.around(plate, labels.PLATE_MARGIN, labels.PLATE_MAX_STRETCH)
        probabilities = self._label_probabilities(roi.crop(pixels, labels.PLATE_PX))
        picture = roi.crop(pixels, labels.SAM_PX)
        coarse = prompts.CoarseMasks.of(
            probabilities, roi.crop(plate.astype(np.float32), labels.SAM_PX)
        )
        encoding = self._encoder(picture[None], precision=self.precision)
        (outlines,) = self._decoder(*encoding, *coarse.prompts())
        plate_logits, food_logits = coarse.refined(outlines, picture)
        food, *plates = (roi.paste(x, pixels.shape) > 0 for x in (food_logits, *plate_logits))
        foreign = roi.paste(probabilities[..., labels.Label.FOREIGN], pixels.shape) > 0.6
        return Instances([Instance(food, 1.0)], [Instance(one, 1.0) for one in plates], foreign)

    def _label_probabilities(self, picture: Pixels) -> Floats:
        return self._heads.label_probabilities(*self._dino(picture[None], precision=self.precision))
