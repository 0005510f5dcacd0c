"""The small networks that read DINOv2's features. `training/` fits them."""

from pathlib import Path
from typing import Self

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from perbite_core.models.fast.labels import Label
from perbite_core.models.fast.networks.backbones import FEATURES


class Head(nn.Module):
    """`forward` is what is fitted. `infer` is what is run, on one picture."""

    @classmethod
    def from_file(cls, weights: Path) -> Self:
        head = cls()
        head.load_state_dict(load_file(weights))
        return head


def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class RegionHead(Head):
    """Logits of each `Label`, at four cells to a patch."""

    def __init__(self) -> None:
        super().__init__()
        self.read = layer(FEATURES, 64, 1)
        self.context = layer(64, 64)
        self.labels = nn.Conv2d(64, len(Label) * 16, 1)

    def forward(self, features: Tensor) -> Tensor:
        read = self.read(features)
        return functional.pixel_shuffle(self.labels(read + self.context(read)), 4)

    def infer(self, features: Tensor) -> list[Tensor]:
        return [self(features)[0].softmax(0).permute(1, 2, 0)]


class InspectionHead(Head):
    """From a picture of one dish: the log of its depth over its diameter, a logit for food, and
    the aspect that its rim would have if it were round."""

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Sequential(layer(FEATURES, 64, 1), layer(64, 64))
        self.outputs = nn.Conv2d(64, 4, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        depth, food, aspect, attention = self.outputs(self.read(features)).flatten(2).unbind(1)
        aspect = (aspect * attention.softmax(1)).sum(1) / 2 + 0.75
        return depth.mean(1) - 2.2, food.logsumexp(1) - 5, aspect

    def infer(self, features: Tensor) -> list[Tensor]:
        log_depth, food, aspect = self(features)
        return [log_depth.exp(), food.sigmoid(), aspect.clamp(max=1)]
