"""The small networks that read DINOv2's features. `training/` fits them."""

from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from perbite_core.arrays import Floats
from perbite_core.models.calibration import FITTED
from perbite_core.models.fast.dino import FEATURES
from perbite_core.models.fast.labels import Label
from perbite_core.records.predictions import Inspection


class Head(nn.Module):
    file_stem: ClassVar[str]

    @classmethod
    def weights_path(cls) -> Path:
        return FITTED / f"{cls.file_stem}.safetensors"

    @classmethod
    def fitted(cls, device: str) -> Self:
        head = cls()
        head.load_state_dict(load_file(cls.weights_path()))
        return head.eval().requires_grad_(False).to(device)


def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class RegionHead(Head):
    """Logits of each `Label`, at four cells to a patch."""

    file_stem = "regions"

    def __init__(self) -> None:
        super().__init__()
        self.read = layer(FEATURES, 64, 1)
        self.context = layer(64, 64)
        self.labels = nn.Conv2d(64, len(Label) * 16, 1)

    def forward(self, features: Tensor) -> Tensor:
        read = self.read(features)
        return functional.pixel_shuffle(self.labels(read + self.context(read)), 4)

    def probabilities(self, features: Tensor) -> Floats:
        """(rows, columns, labels) for one picture."""
        return np.asarray(self(features)[0].softmax(0).permute(1, 2, 0).cpu())


class InspectionHead(Head):
    """From a picture of one dish: the log of its depth over its diameter, a logit for food, and
    the aspect that its rim would have if it were round."""

    file_stem = "inspection"

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Sequential(layer(FEATURES, 64, 1), layer(64, 64))
        self.verdicts = nn.Conv2d(64, 4, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        depth, food, aspect, heed = self.verdicts(self.read(features)).flatten(2).unbind(1)
        aspect = (aspect * heed.softmax(1)).sum(1) / 2 + 0.75
        return depth.mean(1) - 2.2, food.logsumexp(1) - 5, aspect

    def predict(self, features: Tensor) -> Inspection:
        log_depth, food, aspect = self(features)
        return Inspection(log_depth.exp().item(), food.sigmoid().item(), min(aspect.item(), 1.0))
