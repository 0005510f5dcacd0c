"""The networks by name."""

from collections.abc import Callable
from pathlib import Path

from torch import nn

from perbite_core.models.fast.networks.backbones import Dino, SamDecoder, SamEncoder, SamPointer
from perbite_core.models.fast.networks.dish_head import DishHead
from perbite_core.models.fast.networks.thickness_head import ThicknessHead

NETWORKS: dict[str, Callable[[Path], nn.Module]] = {
    "dino": lambda weights: Dino(weights.parent),
    "sam_encoder": lambda weights: SamEncoder(weights.parent),
    "sam_decoder": lambda weights: SamDecoder(weights.parent),
    "sam_pointer": lambda weights: SamPointer(weights.parent),
    "dishes": DishHead.from_file,
    "thickness": ThicknessHead.from_file,
}
"""Each is built from its safetensors file."""
