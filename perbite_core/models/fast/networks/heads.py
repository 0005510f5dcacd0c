"""What the small networks that read DINOv2's features share. `training/` fits them."""

from pathlib import Path
from typing import Self

from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional


class Head(nn.Module):
    """`forward` is what is fitted. `infer` is what is run, on one picture."""

    @classmethod
    def from_file(cls, weights: Path) -> Self:
        head = cls()
        head.load_state_dict(load_file(weights))
        return head

    def save(self, weights: Path) -> None:
        tensors = {name: one.cpu().contiguous() for name, one in self.state_dict().items()}
        save_file(
            {n: t.half() if t.is_floating_point() else t for n, t in tensors.items()}, weights
        )


def layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def doubled(grid: Tensor) -> Tensor:
    return functional.interpolate(grid, scale_factor=2, mode="bilinear")
