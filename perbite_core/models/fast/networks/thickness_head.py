"""The network that gives a silhouette its thickness."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from perbite_core.models.fast import pair_head
from perbite_core.models.fast.labels import INPUT_CHANNELS
from perbite_core.models.fast.networks.backbones import FEATURES
from perbite_core.models.fast.networks.heads import Head, doubled, layer

_MEASURED_FEATURES = 5


class ThicknessHead(Head):
    """Thickness and clearance along each ray, in units of the silhouette's size; the spread that is
    expected of the log of the volume; and the embedding by which two states are compared."""

    def __init__(self) -> None:
        super().__init__()
        self.read = layer(FEATURES, 80, 1)
        self.detail = nn.Sequential(layer(3 * 16 + INPUT_CHANNELS * 4, 24, 1), layer(24, 24))
        self.read_detail = layer(24, 48, stride=2)
        self.fine = nn.Sequential(layer(128, 64, 1), layer(64, 64))
        self.middle = nn.Sequential(layer(64, 96, stride=2), layer(96, 96))
        self.coarse = nn.Sequential(layer(96, 128, stride=2), layer(128, 128))
        self.whole = nn.Sequential(nn.Linear(256, 128), nn.ReLU())
        self.from_coarse = layer(128, 96, 1)
        self.from_middle = layer(96, 64)
        self.from_fine = nn.Sequential(layer(64, 64), nn.Conv2d(64, 24 * 4, 1), nn.PixelShuffle(2))
        self.slopes = nn.Conv2d(24, 4, 1)
        self.lengths = nn.Sequential(layer(32, 24, 1), nn.Conv2d(24, 2 * 4, 1), nn.PixelShuffle(2))
        self.gain = nn.Linear(128, 1)
        self.spread = nn.Sequential(nn.Linear(128, 32), nn.ReLU(), nn.Linear(32, 1))
        self.embedding = nn.Linear(128, pair_head.EMBEDDING_SIZE - _MEASURED_FEATURES)
        self.pair = nn.ParameterDict(
            {name: torch.randn(shape) / 12 for name, shape in pair_head.SHAPES.items()}
        )

    def forward(
        self, features: Tensor, input_channels: Tensor, picture: Tensor
    ) -> tuple[Tensor, ...]:
        """`picture` is from `detail_of`. It shows a thin side, which is lost within a patch."""
        picture = picture - picture.mean((2, 3), keepdim=True)
        picture = picture / (picture.std((1, 2, 3), keepdim=True) + 12)
        cells = [
            functional.pixel_unshuffle(picture, 4),
            functional.pixel_unshuffle(input_channels, 2),
        ]
        detail = self.detail(torch.cat(cells, 1))
        read = torch.cat([self.read(features), self.read_detail(detail)], 1)
        fine = self.fine(read)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        cover = input_channels[:, :1]
        on_food = _mean_over(functional.avg_pool2d(cover, 4), read)
        whole = self.whole(torch.cat([coarse.mean((2, 3)), on_food], 1))

        middle = middle + doubled(self.from_coarse(coarse + whole[..., None, None]))
        detail = (detail + self.from_fine(fine + doubled(self.from_middle(middle)))).relu()
        # Height is slope summed up the picture, which convolutions alone do badly.
        climb = (self.slopes(detail) * functional.avg_pool2d(cover, 2) / 8).cumsum(2)
        lengths = self.lengths(torch.cat([detail, climb, climb[:, :, -1:] - climb], 1))
        gain = (0.3 * self.gain(whole)).exp()[..., None, None]
        thickness, clearance = (gain * functional.softplus(lengths - 1) + 1e-4).unbind(1)
        spread = functional.softplus(self.spread(whole.detach())[:, 0] - 2) + 1e-3
        measured = _measured_features(input_channels, thickness, clearance, spread).detach()
        return thickness, clearance, spread, torch.cat([measured, self.embedding(whole)], 1)

    def infer(self, features: Tensor, input_channels: Tensor, detail: Tensor) -> list[Tensor]:
        # The mirror image is a second opinion that costs no second pass through DINOv2.
        *lengths, spread, embedding = self(
            torch.cat([features, features.flip(-1)]),
            torch.cat([input_channels, mirrored_channels(input_channels)]),
            torch.cat([detail, detail.flip(-1)]),
        )
        mean = torch.stack([(own + mirrored.flip(-1)) / 2 for own, mirrored in lengths])
        return [mean, spread.mean(), embedding.mean(0)]


def mirrored_channels(input_channels: Tensor) -> Tensor:
    mirrored = input_channels.flip(-1)
    mirrored[:, 3] *= -1  # The x part of the upward direction.
    return mirrored


def _measured_features(
    input_channels: Tensor, thickness: Tensor, clearance: Tensor, spread: Tensor
) -> Tensor:
    """The logs of volume, height and size; how steeply the food is seen; and the spread."""
    steepness, log_size = (input_channels[:, 2] + 1) / 2, input_channels[:, 8, 0, 0]
    grids = torch.stack([thickness, (thickness + clearance) * steepness, steepness], 1)
    thick, high, steep = _mean_over(input_channels[:, :1], grids).clamp(min=1e-3).unbind(1)
    logs = [thick.log() + 3 * log_size, high.log() + log_size + 1, log_size]
    return torch.stack([*logs, steep, 5 * spread], 1)


def _mean_over(cover: Tensor, grids: Tensor) -> Tensor:
    weights = cover + 1e-4
    return (grids * weights).sum((2, 3)) / weights.sum((2, 3))
