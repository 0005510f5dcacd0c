"""Hunyuan3D: a unitless mesh from one cut-out picture."""

import importlib
import sys
from collections import defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import yaml
from PIL import Image
from safetensors.torch import load_file
from trimesh import Trimesh

from perbite_core.arrays import Mask, Pixels
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.crop import square_crop
from perbite_core.models.checkpoints import refuse_partial_load

Tensors = dict[str, torch.Tensor]

LEARNED_PARTS = ("model", "vae", "conditioner")
MESH_ENCODER = ("encoder.", "pre_kl.")
"""The half of the VAE that only training uses. Releases and builds differ in having it."""
DINOV2_RENAMES = {
    ".attention.attention.query.": ".attention.q_proj.",
    ".attention.attention.key.": ".attention.k_proj.",
    ".attention.attention.value.": ".attention.v_proj.",
    ".attention.output.dense.": ".attention.o_proj.",
    ".mlp.weights_out.": ".mlp.down_proj.",
}


def import_shapegen() -> ModuleType:
    """`hy3dgen.shapegen`, without the pymeshlab (GPL, needs libGL) of its unused clean-up tools."""
    placeholder: Any = ModuleType("pymeshlab")
    placeholder.MeshSet = object
    sys.modules.setdefault("pymeshlab", placeholder)
    try:
        return importlib.import_module("hy3dgen.shapegen")
    finally:
        if sys.modules["pymeshlab"] is placeholder:
            del sys.modules["pymeshlab"]


class Hunyuan:
    def __init__(
        self, checkpoint: Path, device: str, steps: int, guidance: float, resolution: int
    ) -> None:
        self.steps, self.guidance, self.resolution = steps, guidance, resolution
        shapegen = import_shapegen()
        config = yaml.safe_load(checkpoint.with_name("config.yaml").read_text(encoding="utf-8"))
        tensors = _read_parts(checkpoint)
        tensors["conditioner"] = with_current_dinov2_names(tensors["conditioner"])
        parts = {}
        for name in (*LEARNED_PARTS, "scheduler", "image_processor"):
            parts[name] = shapegen.pipelines.instantiate_from_config(config[name])
            if name in LEARNED_PARTS:
                _load_strictly(parts[name], name, tensors.pop(name), checkpoint)
        parts["vae"].surface_extractor = _extract_surface
        self.precision = "float16" if torch.device(device).type == "cuda" else "float32"
        dtype = getattr(torch, self.precision)
        self.pipeline = shapegen.Hunyuan3DDiTFlowMatchingPipeline(
            **parts, device=device, dtype=dtype
        )

    def generate(self, pixels: Pixels, mask: Mask, seed: int, margin: float = 0.1) -> Trimesh:
        """In the model's own pose, and within about [-1, 1] cubed."""
        rgba = square_crop(pixels, mask, margin)
        if min(rgba[..., 3].any(axis=axis).sum() for axis in (0, 1)) < 2:
            raise Unmeasurable("The mask is empty. Check the photo, or supply a mask.")
        mesh: Trimesh | None = self.pipeline(
            image=Image.fromarray(rgba),
            generator=torch.Generator().manual_seed(seed),
            num_inference_steps=self.steps,
            guidance_scale=self.guidance,
            octree_resolution=self.resolution,
            enable_pbar=False,
        )[0]
        if mesh is None:
            raise Unmeasurable("Hunyuan3D made no shape of this photo. Try another photo or seed.")
        return mesh


def with_current_dinov2_names(tensors: Tensors) -> Tensors:
    """The released image encoders were saved before transformers 5.18 renamed DINOv2's layers."""
    renamed = {}
    for key, tensor in tensors.items():
        for old, new in DINOV2_RENAMES.items():
            key = key.replace(old, new)
        if ".mlp.weights_in." in key:
            gate, up = tensor.chunk(2)
            renamed[key.replace("weights_in", "gate_proj")] = gate
            renamed[key.replace("weights_in", "up_proj")] = up
        else:
            renamed[key] = tensor
    return renamed


def _read_parts(checkpoint: Path) -> dict[str, Tensors]:
    parts: dict[str, Tensors] = defaultdict(dict)
    if checkpoint.suffix == ".ckpt":
        parts.update(torch.load(checkpoint, map_location="cpu", weights_only=True))
    else:
        for key, tensor in load_file(checkpoint).items():
            part, _, name = key.partition(".")
            parts[part][name] = tensor
    return parts


def _load_strictly(module: torch.nn.Module, part: str, tensors: Tensors, source: Path) -> None:
    # Assigning frees each part's random float32 weights before the next part is built.
    report = module.eval().load_state_dict(tensors, strict=False, assign=True)
    optional = MESH_ENCODER if part == "vae" else ()
    missing, unused = (
        [f"{part}.{key}" for key in keys if not key.startswith(optional)]
        for keys in (report.missing_keys, report.unexpected_keys)
    )
    refuse_partial_load(source, missing, unused)


def _extract_surface(fields: torch.Tensor, **grid: Any) -> list[Any]:
    """Upstream's marching cubes, less the handler that turns even out-of-memory into no mesh."""
    from hy3dgen.shapegen.models.autoencoders import surface_extractors

    (field,) = fields
    if not field.min() < grid["mc_level"] < field.max():
        return [None]
    vertices, faces = surface_extractors.MCSurfaceExtractor().run(field, **grid)
    return [surface_extractors.Latent2MeshOutput(vertices, faces)]
