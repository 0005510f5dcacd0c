"""The small networks that read DINOv2's features. `training/` fits them."""

from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from perbite_core.arrays import Floats
from perbite_core.geometry.outline import CUES, Outline
from perbite_core.models.dino import FEATURES
from perbite_core.models.labels import Label
from perbite_core.models.outputs import Inspection, Thickness


class Head(nn.Module):
    file_stem: ClassVar[str]

    @classmethod
    def weights_path(cls) -> Path:
        return Path(__file__).with_name("fitted") / f"{cls.file_stem}.safetensors"

    @classmethod
    def fitted(cls, device: str) -> Self:
        head = cls()
        head.load_state_dict(load_file(cls.weights_path()))
        return head.eval().requires_grad_(False).to(device)


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class RegionHead(Head):
    """Logits of each `Label`, at four cells to a patch."""

    file_stem = "regions"

    def __init__(self) -> None:
        super().__init__()
        self.read = _layer(FEATURES, 64, 1)
        self.context = _layer(64, 64)
        self.labels = nn.Conv2d(64, len(Label) * 16, 1)

    def forward(self, features: Tensor) -> Tensor:
        read = self.read(features)
        return functional.pixel_shuffle(self.labels(read + self.context(read)), 4)

    def chances(self, features: Tensor) -> Floats:
        """(rows, columns, labels) for one picture."""
        return np.asarray(self(features)[0].softmax(0).permute(1, 2, 0).cpu())


class InspectionHead(Head):
    """From a picture of one dish: the log of its depth over its diameter, a logit for food, and
    the aspect that its rim would have if it were round."""

    file_stem = "inspection"

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Sequential(_layer(FEATURES, 64, 1), _layer(64, 64))
        self.verdicts = nn.Conv2d(64, 4, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        depth, food, aspect, heed = self.verdicts(self.read(features)).flatten(2).unbind(1)
        aspect = (aspect * heed.softmax(1)).sum(1) / 2 + 0.75
        return depth.mean(1) - 2.2, food.logsumexp(1) - 5, aspect

    def judge(self, features: Tensor) -> Inspection:
        log_depth, food, aspect = self(features)
        return Inspection(log_depth.exp().item(), food.sigmoid().item(), min(aspect.item(), 1.0))


class ThicknessHead(Head):
    """Thickness and clearance along each ray, in units of the outline's size, and the spread
    that is expected of the log of the volume."""

    file_stem = "thickness"

    def __init__(self) -> None:
        super().__init__()
        self.read = _layer(FEATURES, 96, 1)
        self.read_cues = _layer(CUES * 16, 48, 1)
        self.fine = nn.Sequential(_layer(144, 64, 1), _layer(64, 64))
        self.middle = nn.Sequential(_layer(64, 96, stride=2), _layer(96, 96))
        self.coarse = nn.Sequential(_layer(96, 128, stride=2), _layer(128, 128))
        self.whole = nn.Sequential(nn.Linear(272, 128), nn.ReLU())
        self.from_coarse = _layer(128, 96, 1)
        self.from_middle = _layer(96, 64)
        self.cells = nn.Sequential(_layer(64, 64), nn.Conv2d(64, 4 * 16, 1), nn.PixelShuffle(4))
        self.lengths = nn.Sequential(nn.Conv2d(7, 12, 1), nn.ReLU(), nn.Conv2d(12, 2, 1))
        self.gain = nn.Linear(128, 1)
        self.spread = nn.Sequential(nn.Linear(128, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, features: Tensor, cues: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        read_cues = self.read_cues(functional.pixel_unshuffle(cues, 4))
        read = torch.cat([self.read(features), read_cues], 1)
        fine = self.fine(read)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        cover = functional.avg_pool2d(cues[:, :1], 4) + 1e-4
        on_food = (read * cover).sum((2, 3)) / cover.sum((2, 3))
        whole = self.whole(torch.cat([coarse.mean((2, 3)), on_food], 1))
        middle = middle + _doubled(self.from_coarse(coarse + whole[..., None, None]))
        cells = self.cells(fine + _doubled(self.from_middle(middle)))
        lengths = self.lengths(torch.cat([cells, cues[:, :3]], 1)) + cells[:, :2]
        gain = (0.3 * self.gain(whole)).exp()[..., None, None]
        thickness, clearance = (gain * functional.softplus(lengths - 1)).unbind(1)
        spread = functional.softplus(self.spread(whole.detach())[:, 0] - 2)
        return thickness, clearance, spread

    def judge(self, features: Tensor, outline: Outline) -> Thickness:
        cues = torch.from_numpy(outline.cues)[None].to(features.device)
        # The mirror image is a second opinion that costs no second pass through DINOv2.
        both = self(
            torch.cat([features, features.flip(-1)]), torch.cat([cues, mirrored_cues(cues)])
        )
        thickness, clearance, spread = (
            np.asarray((one[0] + one[1].flip(-1)).cpu()) / 2 for one in both
        )
        thickness_mm, clearance_mm = (
            outline.smoothed(one) * outline.size_mm for one in (thickness, clearance)
        )
        return Thickness(thickness_mm, clearance_mm, float(spread))


def mirrored_cues(cues: Tensor) -> Tensor:
    mirrored = cues.flip(-1)
    mirrored[:, 3] *= -1  # The x part of the upward direction.
    return mirrored


def _doubled(grid: Tensor) -> Tensor:
    return functional.interpolate(grid, scale_factor=2, mode="bilinear")
