"""Settings of the models that run on any CPU, readable without importing a runtime."""

from typing import TYPE_CHECKING, ClassVar, Literal

from perbite_core.models.spec import Location, ModelSpec
from perbite_core.models.weights import Weights

if TYPE_CHECKING:
    from perbite_core.models.fast.prior import DinoPrior
    from perbite_core.models.fast.prompted_sam2 import PromptedSam2

DINO = "facebook/dinov2-small"
Precision = Literal["float32", "float16", "bfloat16"]


class Sam2Spec(ModelSpec):
    name: Literal["sam2"] = "sam2"
    weights: Location = "facebook/sam2.1-hiera-tiny"
    """A hub id or a local folder."""
    revision: str = "main"
    """A branch, tag or commit on the hub."""
    dino_weights: Location | None = None
    """As the prior's, which prompts it."""
    precision: Precision = "float32"
    """On a GPU. Less is quicker, but tips the odd close choice between two outlines."""

    needs_plate: ClassVar[bool] = True
    shipped_files: ClassVar[tuple[str, ...]] = ("sam_*",)
    supports_batching: ClassVar[bool] = True

    @property
    def gpu_memory_gb(self) -> float:
        return 1.5

    def weight_sources(self) -> tuple[Weights, ...]:
        return (Weights(self.weights, self.revision),)

    def load(self, device: str) -> PromptedSam2:
        from perbite_core.models.fast.prompted_sam2 import PromptedSam2

        return PromptedSam2(self.weight_sources()[0].fetch(), device, self.precision)


class PriorSpec(ModelSpec):
    """The heads that find and describe the dishes, and predict a food's thickness."""

    name: Literal["prior"] = "prior"
    dino_weights: Location = DINO
    """DINOv2-small, as a hub id or a local folder. The fitted heads read no other model."""
    precision: Precision | Literal["auto"] = "auto"
    """On a GPU, where `auto` is float16."""

    shares_worker_with: ClassVar[str | None] = "sam2"
    shipped_files: ClassVar[tuple[str, ...]] = (
        "dino.*",
        "dishes.*",
        "thickness.*",
    )
    supports_batching: ClassVar[bool] = True

    @property
    def gpu_memory_gb(self) -> float:
        return 1

    def weight_sources(self) -> tuple[Weights, ...]:
        return (Weights(self.dino_weights),)

    def load(self, device: str) -> DinoPrior:
        from perbite_core.models.fast.prior import DinoPrior

        return DinoPrior(self.weight_sources()[0].fetch(), device, self.precision)
