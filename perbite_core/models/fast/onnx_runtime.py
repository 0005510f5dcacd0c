"""Runs an exported graph. A graph holds no weights: they are read from their makers' own file."""

import json
import math
import os
from pathlib import Path

import numpy as np
from safetensors import safe_open

from perbite_core.arrays import Floats, Pixels
from perbite_core.models.devices import usable_cpus

# It is read on import. The call that does the same comes after the first events are sent.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

GRAPHS = Path(__file__).with_name("graphs")


def graph_fits(name: str, weights: Path) -> bool:
    with safe_open(weights, "numpy") as file:
        shapes = {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118
    return all(shapes.get(key) == shape for key, shape in _needed(name).items())


class OnnxNetwork:
    def __init__(self, name: str, weights: Path) -> None:
        self._session = _session(name, weights)
        self._inputs = [one.name for one in self._session.get_inputs()]

    def __call__(self, *inputs: Floats | Pixels, precision: str = "float32") -> list[Floats]:
        arrays = (np.asarray(one, np.float32) for one in inputs)
        return list(self._session.run(None, dict(zip(self._inputs, arrays, strict=True))))


def _session(name: str, weights: Path) -> onnxruntime.InferenceSession:
    options, asked = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(asked) if asked.isdigit() else usable_cpus()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    # Or each session would hold memory of its own for its peak: 370 MB in all.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    arrays = _tensors(weights, _needed(name))
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(one) for one in arrays.values()]
    options.add_external_initializers(list(arrays), values)
    return onnxruntime.InferenceSession(GRAPHS / f"{name}.onnx", options, ["CPUExecutionProvider"])


def _tensors(weights: Path, shapes: dict[str, list[int]]) -> dict[str, Floats]:
    """As views of one block, which is freed whole. Apart, they would leave holes in the heap."""
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    parts = np.split(np.empty(ends[-1], np.float32), ends[:-1])
    arrays = {key: part.reshape(shapes[key]) for key, part in zip(shapes, parts, strict=True)}
    with safe_open(weights, "numpy") as file:
        for key, array in arrays.items():
            array[...] = file.get_tensor(key)
    return arrays


def _needed(name: str) -> dict[str, list[int]]:
    """The name and the shape of each tensor that the graph takes from the file."""
    return dict(json.loads((GRAPHS / f"{name}.json").read_bytes()))
