"""Plate and food without a text prompt: DINOv2 says what is where, and SAM 2.1 draws the edges."""

import numpy as np

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.geometry import prompts
from perbite_core.geometry.regions import main_plate
from perbite_core.geometry.window import Window
from perbite_core.models import labels
from perbite_core.models.dino import shared_dino
from perbite_core.models.fast_specs import Sam2Spec
from perbite_core.models.heads import RegionHead
from perbite_core.models.outputs import Instance, Instances
from perbite_core.models.sam2 import PICTURE_PX, Sam2


class PromptedSam2:
    def __init__(self, spec: Sam2Spec, device: str) -> None:
        self.precision = spec.precision
        self._dino = shared_dino(spec.dino_weights, device)
        self._sam = Sam2(spec.weight_sources()[0].fetch(), device)
        self._head = RegionHead.fitted(device)

    def segment(self, pixels: Pixels, plate: Mask | None = None) -> Instances:
        """`plate` says which plate is meant, where the user has marked one."""
        if plate is None:
            whole = Window(0, 0, pixels.shape[1], pixels.shape[0])
            glance = self._label_chances(whole.crop(pixels, labels.WHOLE_PHOTO_PX))
            plate = main_plate(prompts.dishes(glance, pixels.shape))[0]
        window = Window.around(plate, labels.PLATE_MARGIN, labels.PLATE_MAX_STRETCH)
        chances = self._label_chances(window.crop(pixels, labels.PLATE_PX))
        picture = window.crop(pixels, PICTURE_PX)
        guess = prompts.Guess.of(chances, window.crop(plate.astype(np.float32), PICTURE_PX))
        outlines = self._sam.outlines(self._sam.encode(picture, self.precision), *guess.prompts())
        plate_logits, food_logits = guess.settle(outlines, picture)
        food, *plates = (window.paste(x, pixels.shape) > 0 for x in (food_logits, *plate_logits))
        foreign = window.paste(chances[..., labels.Label.FOREIGN], pixels.shape) > 0.6
        return Instances([Instance(food, 1.0)], [Instance(one, 1.0) for one in plates], foreign)

    def _label_chances(self, picture: Pixels) -> Floats:
        return self._head.chances(self._dino.features(picture, self.precision))
