"""Food without a text prompt: the dish head says where it is, and SAM 2.1 draws its edges."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from perbite_core.arrays import Mask, Pixels
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast import labels, snapping
from perbite_core.models.fast.runtime import network, precision_on
from perbite_core.records.predictions import FoodHint, Instance, Instances


class PromptedSam2:
    def __init__(self, sam: Path, device: str, precision: str) -> None:
        self.precision = precision_on(device, precision)
        self._encoder = network("sam_encoder", sam / "model.safetensors", device)
        self._decoder = network("sam_decoder", sam / "model.safetensors", device)
        self._pointer = partial(network, "sam_pointer", sam / "model.safetensors", device)

    def segment(self, pixels: Pixels, hints: Sequence[FoodHint], names: Sequence[str]) -> Instances:
        return Instances([Instance(self._redrawn(pixels, hint), 1.0) for hint in hints], [])

    def regions_at(self, pixels: Pixels, roi: Roi, point_px: tuple[float, float]) -> list[Mask]:
        """What a click there may mean, surest first."""
        encoding = self._encoder(roi.crop(pixels, labels.SAM_PX)[None], precision=self.precision)
        place = (np.array(point_px) - [roi.left, roi.top]) / [roi.width, roi.height]
        answers, scores = self._pointer()(*encoding, place)
        return [roi.paste(answers[n], pixels.shape) > 0 for n in np.argsort(-scores)]

    def _redrawn(self, pixels: Pixels, hint: FoodHint) -> Mask:
        coarse = hint.roi.paste(hint.logits, pixels.shape, outside=-6)
        roi = Roi.around(coarse > 0, labels.FOOD_MARGIN)
        logits = roi.crop(coarse + 6, labels.SAM_PX) - 6
        if not (pieces := snapping.pieces_of(logits)):
            return coarse > 0
        encoding = self._encoder(roi.crop(pixels, labels.SAM_PX)[None], precision=self.precision)
        (answers,) = self._decoder(*encoding, *snapping.prompts_for(pieces))
        return roi.paste(snapping.snapped(logits, pieces, answers), pixels.shape) > 0
