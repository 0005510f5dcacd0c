"""Tiny checkpoints of the real upstream classes, laid out like the released ones.

`tiny_*` writes random weights and returns the product's own spec. `known_*` returns a subclass
whose `load` builds the real adapter and then puts a known answer behind the network, so it works
in any process that can import this module. Those specs must travel as objects, not as JSON.
"""

import json
import math
import string
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from perbite_core.arrays import Floats, Mask
from perbite_core.models.large_specs import HunyuanSpec, MogeSpec, Sam3dSpec, Sam3Spec

if TYPE_CHECKING:
    from perbite_core.models.hunyuan import Hunyuan
    from perbite_core.models.moge import Moge
    from perbite_core.models.sam3 import Sam3

LAYER = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
DINOV2: dict[str, Any] = {
    "model_type": "dinov2",
    "torch_dtype": "float32",
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 56,
    "patch_size": 14,
    "use_swiglu_ffn": True,
}


def tiny_sam3(folder: Path) -> Sam3Spec:
    """Finds five meaningless masks for any prompt."""
    import torch
    import transformers
    from safetensors.torch import save_file

    letters = string.ascii_lowercase
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    backbone = LAYER | {
        "model_type": "sam3_vit_model",
        "num_hidden_layers": 2,
        "image_size": 112,
        "pretrain_image_size": 112,
        "window_size": 4,
        "global_attn_indexes": [1],
    }
    config = transformers.Sam3Config(
        vision_config={
            "backbone_config": backbone,
            "fpn_hidden_size": 32,
            "backbone_feature_sizes": [[32, 32], [16, 16], [8, 8]],
        },
        text_config=LAYER
        | {"num_hidden_layers": 1, "projection_dim": 32, "max_position_embeddings": 32}
        | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53, "pad_token_id": 53},
        geometry_encoder_config=LAYER | {"num_layers": 1},
        detr_encoder_config=LAYER | {"num_layers": 1},
        detr_decoder_config=LAYER | {"num_layers": 1, "num_queries": 5},
        mask_decoder_config={"hidden_size": 32, "num_attention_heads": 2},
    )
    torch.manual_seed(0)
    tensors = transformers.Sam3Model(config).state_dict()
    tensors["detr_decoder.presence_head.layer3.bias"].fill_(10)
    transformers.Sam3Processor(
        transformers.Sam3ImageProcessor(size={"height": 112, "width": 112}),
        transformers.CLIPTokenizer(vocab={word: i for i, word in enumerate(words)}, merges=[]),
    ).save_pretrained(folder)
    # The release is the video model, of which the image model is one part.
    video_config = {"model_type": "sam3_video", "detector_config": config.to_dict()}
    (folder / "config.json").write_text(json.dumps(video_config))
    released = {f"detector_model.{key}": tensor for key, tensor in tensors.items()}
    save_file(released | {"tracker_model.unused": torch.zeros(1)}, folder / "model.safetensors")
    return Sam3Spec(weights=str(folder), threshold=0.3)


class KnownSam3Spec(Sam3Spec):
    masks: Path
    """An .npz of `food` and `plates`, each (count, height, width) and best first."""

    def load(self, device: str) -> Sam3:
        import torch

        adapter = super().load(device)

        def answer(_module: Any, _args: Any, inputs: dict[str, Any], output: Any) -> None:
            is_food = torch.equal(inputs["input_ids"], adapter.food_tokens["input_ids"])
            masks = torch.from_numpy(np.load(self.masks)["food" if is_food else "plates"])
            # Worst first, as the model does not sort.
            output.pred_masks = masks.flip(0)[None] * 20.0 - 10
            output.pred_logits = torch.linspace(4, 3, len(masks)).flip(0)[None]

        adapter.model.register_forward_hook(answer, with_kwargs=True)
        return adapter


def known_sam3(
    folder: Path, food: Sequence[Mask], plates: Sequence[Mask], **settings: Any
) -> KnownSam3Spec:
    """Finds these masks, stretched to the photo's size, in every photo."""
    weights = tiny_sam3(folder).weights
    np.savez(folder / "masks.npz", food=np.array(food, bool), plates=np.array(plates, bool))
    return KnownSam3Spec(weights=weights, masks=folder / "masks.npz", **settings)


def with_released_dinov2_names(tensors: dict[str, Any]) -> dict[str, Any]:
    """DINOv2's tensors as transformers saved them before 5.18."""
    import torch

    old_names = {
        "q_proj": "attention.query",
        "k_proj": "attention.key",
        "v_proj": "attention.value",
        "o_proj": "output.dense",
        "gate_proj": "weights_in",
        "down_proj": "weights_out",
    }
    released = {}
    for key, tensor in tensors.items():
        if "gate_proj" in key:
            tensor = torch.cat([tensor, tensors[key.replace("gate_proj", "up_proj")]])
        if "up_proj" not in key:
            released[".".join(old_names.get(word, word) for word in key.split("."))] = tensor
    return released


class TinyHunyuanSpec(HunyuanSpec):
    needs_gpu: ClassVar[bool] = False


def tiny_hunyuan(folder: Path, variant: Any = "2") -> HunyuanSpec:
    """Generates a meaningless open sheet."""
    import torch
    import yaml
    from safetensors.torch import save_file

    from perbite_core.models.hunyuan import import_shapegen

    def part(target: str, **params: Any) -> dict[str, Any]:
        return {"target": f"hy3dgen.shapegen.{target}", "params": params}

    turbo = variant.endswith("turbo")
    encoder = {"type": "DinoImageEncoder", "kwargs": {"image_size": 56, "config": DINOV2}}
    config = {
        "model": part(
            "models.Hunyuan3DDiT",
            in_channels=8,
            context_in_dim=32,
            hidden_size=32,
            num_heads=2,
            depth=1,
            depth_single_blocks=1,
            axes_dim=[16],
            guidance_embed=turbo,
        ),
        "vae": part(
            "models.ShapeVAE",
            num_latents=16,
            embed_dim=8,
            width=32,
            heads=2,
            num_decoder_layers=1,
            num_freqs=2,
            include_pi=False,
        ),
        "conditioner": part("models.SingleImageEncoder", main_image_encoder=encoder),
        "scheduler": part(
            "schedulers.ConsistencyFlowMatchEulerDiscreteScheduler", pcm_timesteps=100
        )
        if turbo
        else part("schedulers.FlowMatchEulerDiscreteScheduler"),
        "image_processor": part("preprocessors.ImageProcessorV2", size=64, border_ratio=0.15),
    }
    spec = TinyHunyuanSpec(variant=variant, weights=str(folder), steps=2, resolution=24)
    subfolder = folder / spec.release.subfolder
    subfolder.mkdir(parents=True, exist_ok=True)
    (subfolder / "config.yaml").write_text(yaml.safe_dump(config))

    build = import_shapegen().pipelines.instantiate_from_config
    torch.manual_seed(0)
    parts = {
        name: build(config[name]).half().state_dict() for name in ("model", "vae", "conditioner")
    }
    parts["conditioner"] = with_released_dinov2_names(parts["conditioner"])
    if spec.release.checkpoint.endswith(".ckpt"):
        torch.save(parts, subfolder / spec.release.checkpoint)
    else:
        flat = {f"{name}.{key}": value for name in parts for key, value in parts[name].items()}
        save_file(flat, subfolder / spec.release.checkpoint)
    return spec


class KnownHunyuanSpec(TinyHunyuanSpec):
    """Half an ellipsoid on the flat floor of a dished plate, y up, whatever the picture."""

    plate_diameter_mm: float = 240
    plate_depth_mm: float = 18
    plate_thickness_mm: float = 6
    food_radii_mm: tuple[float, float, float] = (50, 35, 40)
    """Along x, y (its height) and z."""
    with_plate: bool = True
    seed_spread: float = 0.02
    """The food's height, and so its volume, strays by up to this share with the seed."""
    fault: Literal["no_surface", "out_of_memory", "out_of_memory_once"] | None = None
    """`out_of_memory_once` counts across processes, by a file in the weights' folder."""

    @property
    def food_volume_ml(self) -> float:
        return 2 / 3 * math.pi * math.prod(self.food_radii_mm) / 1000

    def load(self, device: str) -> Hunyuan:
        adapter = super().load(device)
        adapter.pipeline.vae.geo_decoder.forward = self._field
        return adapter

    def _field(self, queries: Any, latents: Any) -> Any:
        """Positive inside, and about the distance to the surface in millimetres."""
        import torch

        failed_before = Path(str(self.weights), "ran-out-of-memory")
        if self.fault == "out_of_memory" or (
            self.fault == "out_of_memory_once" and not failed_before.exists()
        ):
            failed_before.touch()
            raise torch.OutOfMemoryError("CUDA out of memory")
        if self.fault == "no_surface":
            return -torch.ones_like(queries[..., :1])

        rim_mm = self.plate_diameter_mm / 2
        reach_mm = rim_mm if self.with_plate else max(self.food_radii_mm)
        points = queries.float() * reach_mm / 0.95
        height = points[..., 1] + self.food_radii_mm[1] / 2
        radii = points.new_tensor(self.food_radii_mm)
        radii[1] *= 1 + self.seed_spread * torch.sin(100 * latents.float().sum())
        from_food = torch.stack([points[..., 0], height, points[..., 2]], dim=-1)
        ellipsoid = (1 - (from_food / radii).norm(dim=-1)) * radii.min()
        if not self.with_plate:
            return torch.minimum(ellipsoid, height)[..., None]

        radius = points[..., [0, 2]].norm(dim=-1)
        above_plate = height - self.plate_depth_mm * ((radius / rim_mm - 0.6) / 0.4).clamp(0) ** 1.3
        inside = torch.maximum(ellipsoid, -above_plate)
        inside = torch.minimum(inside, above_plate + self.plate_thickness_mm)
        return torch.minimum(inside, rim_mm - radius)[..., None]


def known_hunyuan(folder: Path, **settings: Any) -> KnownHunyuanSpec:
    defaults = tiny_hunyuan(folder, settings.get("variant", "2")).model_dump() | {"resolution": 96}
    return KnownHunyuanSpec.model_validate(defaults | settings)


def tiny_moge(folder: Path) -> MogeSpec:
    """Predicts meaningless points. The file is 44 MB, as no backbone is smaller than ViT-S."""
    import torch
    from moge.model.v2 import MoGeModel

    widths = [16, 8, 8, 8, 8]
    stack = {
        "dim_res_blocks": widths,
        "num_res_blocks": [0] * 5,
        "res_block_in_norm": "none",
        "res_block_hidden_norm": "none",
        "resamplers": ["conv_transpose"] * 3 + ["bilinear"],
    }
    config = {
        "encoder": {"backbone": "dinov2_vits14", "intermediate_layers": [5, 11], "dim_out": 16},
        "neck": stack | {"dim_in": [18, 2, 2, 2, 2], "dim_out": None},
        "points_head": stack | {"dim_in": widths, "dim_out": [None] * 4 + [3]},
        "mask_head": stack | {"dim_in": widths, "dim_out": [None] * 4 + [1]},
        "scale_head": {"dims": [384, 16, 1]},
        "remap_output": "exp",
        "num_tokens_range": [16, 64],
    }
    torch.manual_seed(0)
    tensors = MoGeModel(**config).half().state_dict()
    tensors["mask_head.output_blocks.4.bias"].fill_(10)
    folder.mkdir(parents=True, exist_ok=True)
    torch.save({"model_config": config, "model": tensors}, folder / "model.pt")
    return MogeSpec(weights=str(folder))


class KnownMogeSpec(MogeSpec):
    points_file: Path
    """An .npy of (height, width, 3) camera-frame points in mm, not finite where there are none."""

    def load(self, device: str) -> Moge:
        adapter = super().load(device)
        adapter.model.forward = self._forward
        return adapter

    def _forward(self, image: Any, num_tokens: int) -> dict[str, Any]:
        """As the network answers: at a scale of its own, and shifted along the optical axis."""
        import torch

        points_m = torch.from_numpy(np.load(self.points_file)).float().to(image.device) / 1000
        points_m = torch.nn.functional.interpolate(
            points_m.permute(2, 0, 1)[None], image.shape[-2:], mode="nearest-exact"
        ).permute(0, 2, 3, 1)
        valid = points_m.isfinite().all(dim=-1)
        scale = 0.4
        points = points_m.nan_to_num(1, 1, 1) / scale - image.new_tensor([0, 0, 0.1])
        return {"points": points, "mask": valid.float(), "metric_scale": image.new_tensor([scale])}


def known_moge(folder: Path, points_mm: Floats) -> KnownMogeSpec:
    """Sees these points, stretched to the photo's size, in every photo."""
    weights = tiny_moge(folder).weights
    np.save(folder / "points_mm.npy", points_mm)
    return KnownMogeSpec(weights=weights, points_file=folder / "points_mm.npy")


STAND_IN_INFERENCE = """
import os

import numpy as np
import trimesh

os.environ["CUDA_HOME"] = os.environ["CONDA_PREFIX"]
print("chatter while importing")


class Inference:
    def __init__(self, config_file, compile=False):
        assert open(config_file).read() == "stand-in"

    def __call__(self, image, mask, seed=None, pointmap=None):
        os.write(1, b"chatter from native code")
        assert image.dtype == np.uint8 and image.shape == (*mask.shape, 3) and mask.dtype == bool
        {body}
"""


class StandInSam3dSpec(Sam3dSpec):
    needs_gpu: ClassVar[bool] = False


def stand_in_sam3d(
    folder: Path, body: str = 'return {"glb": trimesh.creation.box([mask.mean(), 1, 1 + seed])}'
) -> StandInSam3dSpec:
    """The real class cannot be imported without a GPU. `body` is one line that ends its call."""
    (folder / "notebook").mkdir(parents=True)
    (folder / "notebook" / "inference.py").write_text(STAND_IN_INFERENCE.format(body=body))
    (folder / "checkpoints").mkdir()
    (folder / "checkpoints" / "pipeline.yaml").write_text("stand-in")
    return StandInSam3dSpec(python=sys.executable, checkout=str(folder), weights=str(folder))
