"""Writes the `fast` networks into the package as ONNX graphs: `python -m training.fit.export`.

Run it after changing a network's code. A graph holds no weights, so refitting needs no export.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import onnx_ir
import torch
from onnxscript import optimizer
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.export import Dim

from perbite_core.models.fast import labels
from perbite_core.models.fast.heads import weights_of_head
from perbite_core.models.fast.networks.backbones import FEATURES
from perbite_core.models.fast.networks.table import NETWORKS
from perbite_core.models.fast.onnx_runtime import GRAPHS
from perbite_core.models.fast.specs import PriorSpec, Sam2Spec
from perbite_core.models.loaded import weights_of

_OPSET = 23
_QUARTER, _PROMPTS = Dim("quarter", min=2, max=16), Dim("prompts", min=1, max=64)
_PATCHES, _CELLS = 4 * _QUARTER, 4 * labels.CELLS_PER_PATCH * _QUARTER
_SAM_MAPS = [(1, 32 * k, *[labels.SAM_PX // n] * 2) for k, n in ((1, 4), (2, 8), (8, 16))]
_GRID = labels.THICKNESS_GRID

INPUTS: dict[str, list[tuple[Any, ...]]] = {
    "dino": [(1, labels.PATCH_PX * _PATCHES, labels.PATCH_PX * _PATCHES, 3)],
    "sam_encoder": [(1, labels.SAM_PX, labels.SAM_PX, 3)],
    "sam_decoder": [*_SAM_MAPS, (_PROMPTS, 4), (_PROMPTS, labels.PROMPT_POINTS, 2)],
    "sam_pointer": [*_SAM_MAPS, (2,)],
    "dishes": [(1, FEATURES, _PATCHES, _PATCHES), (1, 3, _CELLS, _CELLS), (1, 2)],
    "thickness": [
        (1, FEATURES, *[labels.FOOD_PX // labels.PATCH_PX] * 2),
        (1, labels.INPUT_CHANNELS, _GRID, _GRID),
        (1, 3, 2 * _GRID, 2 * _GRID),
    ],
}
"""The shape of each network's inputs."""


def default_weights(name: str) -> Path:
    sam, dino = (one.fetch() / "model.safetensors" for one in weights_of([Sam2Spec(), PriorSpec()]))
    return {"dino": dino, "sam": sam}.get(name.partition("_")[0], weights_of_head(name))


def example_inputs(name: str, free: int) -> list[Tensor]:
    """Random ones, with `free` prompts, or four times as many patches."""

    def length(side: Any) -> int:
        return side if isinstance(side, int) else getattr(side, "fn", int)(free)

    return [torch.rand(*map(length, shape)) for shape in INPUTS[name]]


class _Inference(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: list[Tensor]) -> Any:
        return getattr(self.network, "infer", self.network)(*inputs)


def export(name: str, folder: Path) -> None:
    weights = default_weights(name)
    free = [
        {axis: Dim.DYNAMIC for axis, side in enumerate(shape) if not isinstance(side, int)}
        for shape in INPUTS[name]
    ]
    program: Any = torch.onnx.export(
        _Inference(NETWORKS[name](weights)).eval(),
        (example_inputs(name, 5),),
        dynamic_shapes=(free,),
        opset_version=_OPSET,
        optimize=False,  # It would fold the weights into new constants.
        verbose=False,
    )
    model, stored = program.model, load_file(weights)
    outside = _weights_as_inputs(model.graph, stored)
    optimizer.optimize(model, input_size_limit=1024, output_size_limit=1024)
    needed = {}
    for value, key in outside.items():
        model.graph.inputs.remove(value)
        if value.uses():
            value.name, needed[key] = key, list(stored[key].shape)
            value.const_value = onnx_ir.ExternalTensor(
                "weights", 0, 4 * stored[key].numel(), value.dtype, shape=value.shape, name=key
            )
            model.graph.register_initializer(value)
    _strip(model)
    onnx_ir.save(model, folder / f"{name}.onnx")
    lines = (f"{json.dumps(key)}: {shape}" for key, shape in sorted(needed.items()))
    (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _weights_as_inputs(graph: Any, stored: dict[str, Tensor]) -> dict[Any, str]:
    """Hides them from the optimiser, and gives each one's name in the file.

    They are matched by content, since transformers renames some on loading.
    """
    names = defaultdict(list)
    for key, tensor in stored.items():
        names[tuple(tensor.shape), tensor.float().numpy().tobytes()].append(key)
    outside = {}
    for value in list(graph.initializers.values()):
        if alike := names.get((tuple(value.shape), value.const_value.tobytes())):
            outside[value] = max(alike, key=value.name.endswith)
            alike.remove(outside[value])
            graph.initializers.pop(value.name)
            value.const_value = None
            graph.inputs.append(value)
    return outside


def _strip(model: Any) -> None:
    """The exporter records source paths and stack traces."""
    nodes = list(model.graph.all_nodes())
    values = [value for node in nodes for value in (*node.inputs, *node.outputs) if value]
    for part in (model, model.graph, *nodes, *values):
        part.metadata_props.clear()
        part.doc_string = None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", help=f"of {', '.join(NETWORKS)}; by default all")
    for chosen in parser.parse_args().networks or NETWORKS:
        export(chosen, GRAPHS)
