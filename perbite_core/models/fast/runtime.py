"""Which runtime a network runs on: ONNX Runtime on a CPU, and torch on a GPU."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from perbite_core.arrays import Floats, Pixels
from perbite_core.errors import PerBiteError
from perbite_core.models.devices import extra_command
from perbite_core.models.fast.onnx_runtime import OnnxNetwork, graph_fits


class Network(Protocol):
    """May be called from several threads."""

    def __call__(self, *inputs: Floats | Pixels, precision: str = "float32") -> list[Floats]:
        """Float32 outputs for one example. Only a GPU computes at a lower `precision`."""


@cache
def network(name: str, weights: Path, device: str) -> Network:
    """One copy for the process, of an entry in `networks.table`."""
    if device == "cpu" and graph_fits(name, weights):
        return OnnxNetwork(name, weights)
    if not find_spec("transformers"):
        raise PerBiteError(
            f"{weights.parent} holds another model than the default, which only PyTorch can run. "
            f"Check the `weights` settings, or run `{extra_command('gpu')}`."
        )
    from perbite_core.models.fast.networks.table import NETWORKS
    from perbite_core.models.fast.torch_runtime import TorchNetwork

    module = NETWORKS[name](weights).eval().to(device)
    return TorchNetwork(module, device, batched=device != "cpu" and name in ("dino", "sam_encoder"))


def precision_on(device: str, wanted: str) -> str:
    return "float32" if device == "cpu" else wanted.replace("auto", "float16")
