"""SAM 2.1: the outlines that a box or a point could mean."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from perbite_core.arrays import Floats, Pixels
from perbite_core.models.checkpoints import refuse_partial_load
from perbite_core.models.fast.network import Network

PICTURE_PX = 448
"""Enough for a picture cropped to one plate. At this size the attention windows need no padding."""


class Sam2:
    def __init__(self, folder: Path, device: str) -> None:
        # The release is the video model, of which the image model is one part.
        config: Any = Sam2Config.from_dict(json.loads((folder / "config.json").read_bytes()))
        config.prompt_encoder_config.image_size = PICTURE_PX
        config.vision_config.backbone_feature_sizes = [[PICTURE_PX // n] * 2 for n in (4, 8, 16)]
        loaded: Any = Sam2Model.from_pretrained(folder, config=config, output_loading_info=True)
        self._model, report = loaded
        refuse_partial_load(folder, report["missing_keys"])
        self._model.eval().to(device)
        self._encoder = Network(self._model.get_image_embeddings, device)

    def encode(self, picture: Pixels, precision: str) -> Any:
        return self._encoder(picture, precision)

    @torch.inference_mode()
    def outlines(self, encoding: Any, boxes: Floats, points: Floats) -> Floats:
        """(prompts, 3, rows, columns) logits for (prompts, 4) boxes, each with (n, 2) points.

        Coordinates run from 0 to 1 across the picture.
        """

        def prompt(values: Floats) -> torch.Tensor:
            pixels = np.asarray(values * PICTURE_PX - 0.5, np.float32)
            return torch.from_numpy(pixels)[None].to(self._model.device)

        output = self._model(
            image_embeddings=encoding, input_boxes=prompt(boxes), input_points=prompt(points)
        )
        return np.asarray(output.pred_masks[0].float().cpu())
