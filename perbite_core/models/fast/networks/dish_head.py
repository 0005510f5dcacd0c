"""The network that finds the dishes in a whole photo, and outlines and describes one in a crop."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from perbite_core.models.fast.labels import (
    Extent,
    Filling,
    Kind,
    Label,
    Outline,
    Proposal,
    Scalar,
)
from perbite_core.models.fast.networks.backbones import FEATURES
from perbite_core.models.fast.networks.heads import Head, doubled, layer

_OF_THE_WHOLE = [len(Kind), len(Outline), len(Scalar), 3, 1]


class DishOutputs(NamedTuple):
    labels: Tensor
    extents: Tensor
    """Both are logits, at eight cells to a patch."""
    proposals: Tensor
    """Logits, at two cells to a patch."""
    boxes: Tensor
    """For each patch: the left, top, right and bottom of its dish, from 0 to 1."""
    box_quality: Tensor
    filling: Tensor
    kind: Tensor
    outline: Tensor
    scalars: Tensor
    up: Tensor
    """The table's normal, in the frame of a camera aimed at the picture's middle."""
    elevation: Tensor
    """That camera's, in radians. Unlike `up`, it is known even where the photo's turn is not."""


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(layer(channels, channels), layer(channels, channels))

    def forward(self, grid: Tensor) -> Tensor:
        return grid.add(self.layers(grid))


class DishHead(Head):
    """A U-Net whose middle reads DINOv2's features, and whose upper levels read the pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.detail = layer(3 * 4, 16)
        self.halved = layer(16, 32, stride=2)
        self.quartered = layer(32, 32, stride=2)
        self.read = layer(FEATURES, 128, 1)
        self.top = nn.Sequential(layer(128 + 32 + 4, 96, 1), layer(96, 96))
        self.middle = nn.Sequential(layer(96, 128, stride=2), layer(128, 128))
        self.bottom = nn.Sequential(layer(128, 160, stride=2), _Residual(160))
        self.whole = nn.Sequential(nn.Linear(160 + 2 * 96, 192), nn.ReLU())
        self.context = nn.Linear(192, 160)
        self.from_bottom = layer(160, 128, 1)
        self.from_middle = nn.Sequential(layer(128, 128), layer(128, 96, 1))
        self.joined = _Residual(96)
        self.from_top = nn.Sequential(layer(96, 32 * 4, 1), nn.PixelShuffle(2))
        self.coarse = nn.Sequential(layer(64, 48), layer(48, 48))
        self.from_coarse = layer(48, 16, 1)
        self.fine = nn.Sequential(layer(32, 32), layer(32, 16))
        masks = len(Label) + len(Extent)
        self.masks = nn.Sequential(nn.Conv2d(16, masks * 4, 3, padding=1), nn.PixelShuffle(2))
        self.cells = nn.Conv2d(48, masks + len(Proposal), 1)
        self.votes = nn.Conv2d(96, 5, 3, padding=1)
        self.filling = nn.Conv2d(96, len(Filling), 3, padding=1)
        self.summary = nn.Sequential(
            nn.Linear(192 + 2 * 96, 192), nn.ReLU(), nn.Linear(192, sum(_OF_THE_WHOLE))
        )
        # Which way is up shows in DINOv2's own features better than the layers above learn it, so
        # a linear probe, fitted last and in closed form, corrects their answer.
        self.probe = nn.Linear(3 * FEATURES, 2).requires_grad_(False)
        for weights in self.probe.parameters():
            weights.zero_()

    def forward(self, features: Tensor, picture: Tensor, framing: Tensor) -> DishOutputs:
        """`picture` has a pixel for each cell of the masks. `framing` is (n, 2): 1 for the crop
        of a dish, and the log of the width over the height of what was made square."""
        picture = picture - picture.mean((2, 3), keepdim=True)
        picture = picture / (picture.std((1, 2, 3), keepdim=True) + 15)
        detail = self.detail(functional.pixel_unshuffle(picture, 2))
        halved, read = self.halved(detail), self.read(features)
        ones = torch.ones_like(read[:, :2])
        where = _cell_centres(ones.float())
        given = [read, self.quartered(halved), 4 * where - 2, ones * framing[..., None, None]]
        top = self.top(torch.cat([one.to(read.dtype) for one in given], 1))
        middle = self.middle(top)
        bottom = self.bottom(middle)
        whole = self.whole(torch.cat([bottom.mean((2, 3)), *_pooled(top)], 1))
        bottom = bottom + self.context(whole)[..., None, None]
        middle = middle + doubled(self.from_bottom(bottom))
        top = self.joined(top + doubled(self.from_middle(middle)))
        coarse = self.coarse(torch.cat([halved, self.from_top(top)], 1))
        fine = self.fine(torch.cat([detail, doubled(self.from_coarse(coarse))], 1))

        sizes = [len(Label) + len(Extent), len(Proposal)]
        rough, proposals = self.cells(coarse).float().split(sizes, 1)
        rough = functional.interpolate(3 * rough, scale_factor=4, mode="bilinear")
        labels, extents = (self.masks(3 * fine) + rough).split([len(Label), len(Extent)], 1)
        votes = self.votes(top).float()
        reach = (0.5 * votes[:, :4] - 1.7).clamp(max=1).exp()
        boxes = torch.cat([where - reach[:, :2], where + reach[:, 2:]], 1)
        fills, level, rise = self.filling(top).float().unbind(1)
        filling = torch.stack([fills, 0.6 + 0.2 * level, 0.03 * rise], 1)
        summary = self.summary(torch.cat([whole, *_pooled(top)], 1)).float()
        kind, outline, scalars, up, elevation = summary.split(_OF_THE_WHOLE, 1)
        with torch.autocast(features.device.type, enabled=False):
            up = 0.3 * up + functional.pad(self.probe(moments(features)), (0, 1))
        return DishOutputs(
            *(labels, extents, proposals, boxes, votes[:, 4], filling),
            *(kind, outline, scalars, up, 1 + 0.3 * elevation[:, 0]),
        )

    def infer(self, features: Tensor, picture: Tensor, framing: Tensor) -> list[Tensor]:
        found = self(features, picture, framing)
        return [one[0] for one in found]


def moments(features: Tensor) -> Tensor:
    """(n, 3 * channels): each channel's mean, and its slopes across and down the picture."""
    where = 2 * _cell_centres(torch.ones_like(features[:, :1])) - 1
    weights = torch.cat([torch.ones_like(where[:, :1]), where], 1).flatten(2)
    return (weights @ features.flatten(2).mT).flatten(1) / weights.shape[2]


def _pooled(grid: Tensor) -> list[Tensor]:
    return [grid.mean((2, 3)), 0.3 * grid.amax((2, 3))]


def _cell_centres(ones: Tensor) -> Tensor:
    """(n, 2, rows, columns): x and y, from 0 to 1."""
    x, y = ones[:, :1].cumsum(3), ones[:, :1].cumsum(2)
    return (torch.cat([x, y], 1) - 0.5) / x[..., -1:]
