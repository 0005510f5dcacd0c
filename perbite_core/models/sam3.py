"""SAM 3: food and plate masks from text prompts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import Sam3Model, Sam3Processor

from perbite_core.arrays import Mask, Pixels
from perbite_core.errors import InputRefused
from perbite_core.models.checkpoints import refuse_partial_load
from perbite_core.records.predictions import FoodHint, Instance, Instances


class Sam3:
    precision = "float32"

    def __init__(
        self,
        folder: Path,
        device: str,
        prompts: tuple[str, str],
        threshold: float,
        most_foods: int | None,
    ) -> None:
        self.device, self.threshold, self.most_foods = device, threshold, most_foods
        self.processor: Any = Sam3Processor.from_pretrained(folder, local_files_only=True)
        loaded: Any = Sam3Model.from_pretrained(
            folder, local_files_only=True, dtype=torch.float32, output_loading_info=True
        )
        model, report = loaded
        refuse_partial_load(folder, report["missing_keys"])
        self.model = model.to(device).eval()
        self.food_tokens, self.plate_tokens = map(self._tokens, prompts)

    @torch.inference_mode()
    def segment(
        self, pixels: Pixels, hints: Sequence[FoodHint] = (), names: Sequence[str] = ()
    ) -> Instances:
        image = self.processor(images=Image.fromarray(pixels[..., :3]), return_tensors="pt")
        encoding = self.model.get_vision_features(image["pixel_values"].to(self.device))
        food = self._find(encoding, self.food_tokens, pixels.shape[:2])
        plates = self._find(encoding, self.plate_tokens, pixels.shape[:2])
        named = [
            replace(one, name=name)
            for name in names
            for one in self._find(encoding, self._tokens(name), pixels.shape[:2])
        ]
        return Instances(food[: self.most_foods] + named, plates)

    def _tokens(self, prompt: str) -> dict[str, torch.Tensor]:
        tokens = self.processor(text=prompt, return_tensors="pt")
        limit = self.model.text_encoder.config.max_position_embeddings
        if tokens["input_ids"].shape[1] > limit:
            raise InputRefused(f"The prompt {prompt!r} is over {limit} tokens. Use a short phrase.")
        return {name: tokens[name].to(self.device) for name in ("input_ids", "attention_mask")}

    def _find(
        self, encoding: Any, tokens: dict[str, torch.Tensor], size: tuple[int, ...]
    ) -> list[Instance]:
        output = self.model(vision_embeds=encoding, **tokens)
        scores = (output.pred_logits.sigmoid() * output.presence_logits.sigmoid())[0].tolist()
        found = [
            Instance(_full_size(logits, size), score)
            for logits, score in zip(output.pred_masks[0], scores, strict=True)
            if score > self.threshold
        ]
        return sorted((one for one in found if one.mask.any()), key=lambda one: -one.score)


def _full_size(logits: torch.Tensor, size: tuple[int, ...]) -> Mask:
    # One at a time: the processor enlarges all masks at once as int64, 96 MB each at 12 MP.
    enlarged = torch.nn.functional.interpolate(logits[None, None], size, mode="bilinear")
    return (enlarged[0, 0] > 0).cpu().numpy()
