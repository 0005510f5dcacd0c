"""DINOv2's patch features, which every fitted head reads."""

from functools import cache
from typing import Any

import numpy as np
import torch
import transformers

from perbite_core.arrays import Pixels
from perbite_core.models.weights import Weights

FEATURES = 768
_MIDDLE_LAYER = 7


def network_input(pixels: Pixels, device: torch.device) -> torch.Tensor:
    """(1, 3, height, width), normalised as for ImageNet, which DINOv2 and SAM both expect."""
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
    return torch.from_numpy((pixels - mean) / deviation).permute(2, 0, 1)[None].to(device)


class Dino:
    def __init__(self, source: str, device: str) -> None:
        transformers.logging.disable_progress_bar()
        self._model: Any = transformers.Dinov2Model.from_pretrained(Weights(source).fetch())
        self._model.eval().to(device)

    @torch.inference_mode()
    def features(self, pixels: Pixels) -> torch.Tensor:
        """(1, FEATURES, rows, columns): the last layer's meaning, then a middle layer's form."""
        output = self._model(network_input(pixels, self._model.device), output_hidden_states=True)
        middle = self._model.layernorm(output.hidden_states[_MIDDLE_LAYER])
        patches = torch.cat([output.last_hidden_state, middle], dim=2)[:, 1:]
        rows = pixels.shape[0] // self._model.config.patch_size
        return patches.mT.reshape(1, FEATURES, rows, -1)


@cache
def shared_dino(source: str, device: str) -> Dino:
    """The segmenter and the prior use one copy where they share a process."""
    return Dino(source, device)
