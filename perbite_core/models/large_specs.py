"""Settings of the `paper` and `depth` profiles' models, readable without importing torch."""

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import Field

from perbite_core.errors import InputRefused
from perbite_core.models.protocols import DepthEstimator, Generator, Segmenter
from perbite_core.models.spec import INSTALL_COMMAND, Location, ModelSpec
from perbite_core.models.weights import Weights

SAM_LICENCE = "the SAM License: publications must acknowledge it, and military uses are barred."
Prompt = Annotated[str, Field(pattern=r"\S")]


class Sam3Spec(ModelSpec):
    name: Literal["sam3"] = "sam3"
    weights: Location = "facebook/sam3"
    """A hub id or a local folder."""
    revision: str = "main"
    """A branch, tag or commit on the hub."""
    food_prompt: Prompt = "food"
    """A short noun phrase for what is measured."""
    plate_prompt: Prompt = "plate"
    """A short noun phrase for what it lies on."""
    mask_mode: Literal["single", "multi"] = "multi"
    """`single` keeps the best food mask alone, and so drops a second piece of food."""
    threshold: float = Field(default=0.5, ge=0, le=1)
    """The score that a mask must exceed."""

    needs_plate: ClassVar[bool] = False
    reads_names: ClassVar[bool] = True
    needs_torch: ClassVar[bool] = True
    licence_note: ClassVar[str] = f"SAM 3 is under {SAM_LICENCE}"

    @property
    def gpu_memory_gb(self) -> float:
        return 6

    def weight_sources(self) -> tuple[Weights, ...]:
        # The repository also holds the same weights in Meta's own format, which is left there.
        model = ("config.json", "model.safetensors")
        processor = ("processor_config.json", "tokenizer.json", "tokenizer_config.json")
        return (Weights(self.weights, self.revision, model + processor),)

    def load(self, device: str) -> Segmenter:
        self.require_software()
        from perbite_core.models.sam3 import Sam3

        prompts = self.food_prompt, self.plate_prompt
        most_foods = 1 if self.mask_mode == "single" else None
        return Sam3(self.weight_sources()[0].fetch(), device, prompts, self.threshold, most_foods)


class HunyuanRelease(NamedTuple):
    hub_id: str
    subfolder: str
    checkpoint: str = "model.fp16.safetensors"
    steps: int = 50
    gpu_memory_gb: float = 6


HUNYUAN_RELEASES = {
    "2": HunyuanRelease("tencent/Hunyuan3D-2", "hunyuan3d-dit-v2-0"),
    "2-turbo": HunyuanRelease("tencent/Hunyuan3D-2", "hunyuan3d-dit-v2-0-turbo", steps=5),
    "2mini": HunyuanRelease("tencent/Hunyuan3D-2mini", "hunyuan3d-dit-v2-mini"),
    "2mini-turbo": HunyuanRelease(
        "tencent/Hunyuan3D-2mini", "hunyuan3d-dit-v2-mini-turbo", steps=5
    ),
    "2.1": HunyuanRelease(
        "tencent/Hunyuan3D-2.1", "hunyuan3d-dit-v2-1", "model.fp16.ckpt", gpu_memory_gb=10
    ),
}


class HunyuanSpec(ModelSpec):
    name: Literal["hunyuan3d"] = "hunyuan3d"
    variant: Literal["2", "2-turbo", "2mini", "2mini-turbo", "2.1"] = "2"
    """Which release to run."""
    weights: Location | None = None
    """A hub id, or a local folder that holds the variant's subfolder. By default, Tencent's."""
    revision: str = "main"
    """A branch, tag or commit on the hub."""
    steps: int | None = Field(default=None, ge=2)
    """Denoising steps. By default 50, or 5 for a turbo variant."""
    guidance: float = 5.0
    """How closely the shape is held to the picture."""
    resolution: int = Field(default=384, ge=16, le=1024)
    """Cells along each side of the grid in which the surface is found."""

    needs_gpu: ClassVar[bool] = True
    needs_torch: ClassVar[bool] = True
    packages: ClassVar[tuple[str, ...]] = ("hy3dgen", "diffusers", "einops")
    licence_note: ClassVar[str] = (
        "Hunyuan3D's licence grants no rights in the European Union, the United Kingdom or "
        "South Korea, to the model or its outputs. It also bars high-stakes automated health "
        "decisions, and using the outputs to improve other AI models."
    )

    @property
    def release(self) -> HunyuanRelease:
        return HUNYUAN_RELEASES[self.variant]

    @property
    def gpu_memory_gb(self) -> float:
        return self.release.gpu_memory_gb

    def weight_sources(self) -> tuple[Weights, ...]:
        release = self.release
        files = tuple(f"{release.subfolder}/{name}" for name in ("config.yaml", release.checkpoint))
        return (Weights(self.weights or release.hub_id, self.revision, files),)

    def missing_software(self) -> list[str]:
        missing = super().missing_software()
        if missing or self.variant != "2.1":
            return missing
        # Both builds call themselves 2.0.2, so only their files tell them apart.
        package = find_spec("hy3dgen")
        folders = (package and package.submodule_search_locations) or []
        if any(Path(root, "shapegen/models/denoisers/hunyuandit.py").exists() for root in folders):
            return []
        return [
            "The installed hy3dgen predates Hunyuan3D 2.1. Choose another `variant`, or run "
            "`python -m pip install --no-deps --force-reinstall "
            "git+https://github.com/Tencent-Hunyuan/Hunyuan3D-2.git@9bcf302`."
        ]

    def load(self, device: str) -> Generator:
        self.require_software()
        from perbite_core.models.hunyuan import Hunyuan

        folder = self.weight_sources()[0].fetch() / self.release.subfolder
        sampling = self.steps or self.release.steps, self.guidance, self.resolution
        return Hunyuan(folder / self.release.checkpoint, device, *sampling)


class Sam3dSpec(ModelSpec):
    name: Literal["sam3d"] = "sam3d"
    python: Location
    """The interpreter of the environment in which SAM 3D Objects is installed."""
    checkout: Location
    """A clone of facebookresearch/sam-3d-objects."""
    weights: Location = "facebook/sam-3d-objects"
    """A hub id, or the local folder that holds `pipeline.yaml`."""
    revision: str = "main"
    """A branch, tag or commit on the hub."""

    needs_gpu: ClassVar[bool] = True
    needs_torch: ClassVar[bool] = True
    licence_note: ClassVar[str] = f"SAM 3D Objects is under {SAM_LICENCE}"

    @property
    def gpu_memory_gb(self) -> float:
        return 32

    def weight_sources(self) -> tuple[Weights, ...]:
        """The first of the files is the pipeline's configuration."""
        # Meta's set-up guide moves the files out of the hub's `checkpoints` folder.
        moved = Path(self.weights, "pipeline.yaml").is_file()
        folder = "" if moved else "checkpoints/"
        return (Weights(self.weights, self.revision, (f"{folder}pipeline.yaml", f"{folder}*")),)

    def missing_software(self) -> list[str]:
        missing = super().missing_software()
        if shutil.which(self.python) is None:
            missing.append(
                f"{self.python} is not a program. Build SAM 3D Objects' environment as its "
                "doc/setup.md says, and set `python` to that environment's interpreter."
            )
        if not Path(self.checkout, "notebook", "inference.py").is_file():
            missing.append(
                f"{self.checkout} has no notebook/inference.py. Set `checkout` to a clone of "
                "https://github.com/facebookresearch/sam-3d-objects."
            )
        return missing

    def load(self, device: str) -> Generator:
        self.require_software()
        if self.needs_gpu and not device.startswith("cuda"):
            raise InputRefused("SAM 3D Objects runs only on an NVIDIA GPU.")
        from perbite_core.models.sam3d import Sam3d

        (weights,) = self.weight_sources()
        return Sam3d(self.python, self.checkout, weights.fetch() / weights.files[0], device)


class MogeSpec(ModelSpec):
    name: Literal["moge"] = "moge"
    weights: Location = "Ruicheng/moge-2-vitl"
    """A hub id, or a local folder that holds `model.pt`."""
    revision: str = "main"
    """A branch, tag or commit on the hub."""
    resolution_level: int = Field(default=9, ge=0, le=9)
    """How finely the photo is looked at; lower is quicker."""

    needs_torch: ClassVar[bool] = True
    packages: ClassVar[tuple[str, ...]] = ("moge", "utils3d")
    install_command: ClassVar[str] = f"{INSTALL_COMMAND} --without-hunyuan"

    @property
    def gpu_memory_gb(self) -> float:
        return 4

    def weight_sources(self) -> tuple[Weights, ...]:
        return (Weights(self.weights, self.revision, ("model.pt",)),)

    def load(self, device: str) -> DepthEstimator:
        self.require_software()
        from perbite_core.models.moge import Moge

        return Moge(self.weight_sources()[0].fetch() / "model.pt", device, self.resolution_level)
