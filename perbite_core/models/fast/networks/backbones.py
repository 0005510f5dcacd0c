"""DINOv2 and SAM 2.1, as functions of arrays. Pictures are (n, side, side, 3), from 0 to 255."""

import json
import math
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from perbite_core.models.checkpoints import refuse_partial_load
from perbite_core.models.fast.labels import PATCH_PX, SAM_PX

FEATURES = 768
_LAYERS = (7, 12)


class Dino(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        transformers.logging.disable_progress_bar()
        self.model: Any = transformers.Dinov2Model.from_pretrained(folder)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """(n, FEATURES, rows, columns): the last layer's patch tokens, then a middle layer's."""
        embeddings, patches = self.model.embeddings, pictures.shape[1] // PATCH_PX
        tokens = embeddings.patch_embeddings(_normalised(pictures))
        positions = embeddings.position_embeddings[0]
        first = (embeddings.cls_token + positions[0]).expand(pictures.shape[0], -1, -1)
        tokens = torch.cat([first, tokens + _resampled(positions[1:], patches)], 1)
        kept: list[Tensor] = []
        for depth, layer in enumerate(self.model.encoder.layer, 1):
            tokens = layer(tokens)
            if depth in _LAYERS:
                kept.insert(0, self.model.layernorm(tokens)[:, 1:])
        return [torch.cat(kept, 2).mT.unflatten(2, (patches, patches))]


class SamEncoder(nn.Module):
    def __init__(self, folder: Path, side: int = SAM_PX) -> None:
        super().__init__()
        self.model = _sam(folder, side)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """Feature maps at strides of 4, 8 and 16."""
        return list(self.model.get_image_embeddings(_normalised(pictures)))


class SamDecoder(nn.Module):
    def __init__(self, folder: Path, side: int = SAM_PX) -> None:
        super().__init__()
        self.model, self._side = _sam(folder, side), side

    def forward(
        self, fine: Tensor, middle: Tensor, coarse: Tensor, boxes: Tensor, points: Tensor
    ) -> list[Tensor]:
        """(prompts, 3, rows, columns) mask logits.

        `boxes` is (prompts, 4) and `points` (prompts, n, 2), both from 0 to 1 across the picture.
        """
        output = self.model(
            image_embeddings=[fine, middle, coarse],
            input_boxes=boxes[None] * self._side - 0.5,
            input_points=points[None] * self._side - 0.5,
        )
        return [output.pred_masks[0]]


class SamPointer(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = _sam(folder, SAM_PX)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor, point: Tensor) -> list[Tensor]:
        """For one point, from 0 to 1: (3, rows, columns) mask logits, and each one's score."""
        output = self.model(
            image_embeddings=[fine, middle, coarse],
            input_points=point[None, None, None] * SAM_PX - 0.5,
        )
        return [output.pred_masks[0, 0], output.iou_scores[0, 0]]


@cache
def _sam(folder: Path, side: int) -> Any:
    # The release is the video model, of which the image model is one part.
    config: Any = transformers.Sam2Config.from_dict(
        json.loads((folder / "config.json").read_bytes())
    )
    config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[side // n] * 2 for n in (4, 8, 16)]
    loaded: Any = transformers.Sam2Model.from_pretrained(
        folder, config=config, output_loading_info=True
    )
    model, report = loaded
    refuse_partial_load(folder, report["missing_keys"])
    return model


def _resampled(grid: Tensor, side: int) -> Tensor:
    """Bicubic, for (cells, channels), as two matrix products: ONNX's own resize takes 20 ms."""
    known = math.isqrt(len(grid))
    identity = torch.eye(known, device=grid.device)[None, None]
    weights = nn.functional.interpolate(identity, (side, known), mode="bicubic")[0, 0]
    rows = weights @ grid.reshape(known, -1)
    return torch.matmul(weights, rows.unflatten(1, (known, -1))).flatten(0, 1)


def _normalised(pictures: Tensor) -> Tensor:
    """By ImageNet's mean and deviation, and with channels first."""
    imagenet = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]
    mean, deviation = pictures.new_tensor(imagenet) * 255
    return pictures.sub(mean).div(deviation).permute(0, 3, 1, 2)
