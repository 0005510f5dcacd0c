"""DINOv2's patch features, which every fitted head reads."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers

from perbite_core.arrays import Pixels
from perbite_core.models.fast.network import Network

FEATURES = 768
_MIDDLE_LAYER = 7


class Dino:
    def __init__(self, folder: Path, device: str) -> None:
        transformers.logging.disable_progress_bar()
        self._model: Any = transformers.Dinov2Model.from_pretrained(folder)
        self._model.eval().to(device)
        self._network = Network(self._forward, device)

    def features(self, pixels: Pixels, precision: str = "float32") -> torch.Tensor:
        """(1, FEATURES, rows, columns): the last layer's meaning, then a middle layer's form."""
        return self._network(pixels, precision)[0]

    def _forward(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        output = self._model(pictures, output_hidden_states=True)
        middle = self._model.layernorm(output.hidden_states[_MIDDLE_LAYER])
        patches = torch.cat([output.last_hidden_state, middle], dim=2)[:, 1:]
        return [patches.mT.unflatten(2, (pictures.shape[2] // self._model.config.patch_size, -1))]


@cache
def shared_dino(folder: Path, device: str) -> Dino:
    """The segmenter and the prior use one copy where they share a process."""
    return Dino(folder, device)
