"""MoGe-2: a metric point for every pixel of one photo."""

import warnings
from pathlib import Path

import numpy as np
import torch
from moge.model.v2 import MoGeModel

from perbite_core.arrays import Pixels
from perbite_core.errors import PerBiteError, Unmeasurable
from perbite_core.models.checkpoints import refuse_partial_load
from perbite_core.records.predictions import PointMap

LEAST_VALID_SHARE = 0.01
"""MoGe fits the lens to a 64 x 64 sample, and makes one up if too little of that is valid."""
NO_DEPTH = (
    "MoGe-2 found no usable depth in the photo. Use a sharp, well-lit one of the whole plate."
)


class Moge:
    def __init__(self, path: Path, device: str, resolution_level: int) -> None:
        self.resolution_level = resolution_level
        self.precision = "float32" if device == "cpu" else "float16 mixed"
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        if not checkpoint.get("model_config", {}).get("scale_head"):
            raise PerBiteError(f"{path} predicts no metric scale. Set `weights` to a MoGe-2 model.")
        model = MoGeModel(**checkpoint["model_config"])
        absent = model.load_state_dict(checkpoint["model"], strict=False).missing_keys
        # The buffers are constants, and the mask token serves only in pre-training.
        learned = {name for name, _ in model.named_parameters() if not name.endswith("mask_token")}
        refuse_partial_load(path, learned.intersection(absent))
        self.model = model.to(device).eval()

    def points(self, pixels: Pixels, fov_x_deg: float | None = None) -> PointMap:
        """`pixels` must be the whole photo, as its centre is taken for the optical axis."""
        image = torch.from_numpy(pixels[..., :3].copy()).to(self.model.device).permute(2, 0, 1)
        with warnings.catch_warnings():
            # MoGe asks for float32 autocast, which a CPU declines by staying in float32.
            warnings.filterwarnings("ignore", "(?i).*autocast", UserWarning)
            try:
                output = self.model.infer(
                    image / 255,
                    fov_x=fov_x_deg,
                    resolution_level=self.resolution_level,
                    use_fp16=image.is_cuda,
                )
            except ValueError as error:  # SciPy's lens fit, on points that overflowed
                raise Unmeasurable(NO_DEPTH) from error
        points_mm = output["points"].cpu().numpy() * 1000
        valid = np.isfinite(points_mm).all(axis=-1)
        focal_px = float(output["intrinsics"][0, 0]) * pixels.shape[1]
        if valid.mean() < LEAST_VALID_SHARE or not focal_px > 0:
            raise Unmeasurable(NO_DEPTH)
        points_mm[~valid] = np.nan
        return PointMap(points_mm, valid, focal_px)
