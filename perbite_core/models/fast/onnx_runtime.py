"""Runs an exported graph. A graph holds no weights: they are read from their makers' own file."""

import json
import os
from pathlib import Path

import numpy as np
from safetensors import safe_open

from perbite_core.arrays import Floats, Pixels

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
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        options.enable_cpu_mem_arena = False  # Each session would keep its peak: 300 MB in all.
        with safe_open(weights, "numpy") as file:
            arrays = {key: np.asarray(file.get_tensor(key), np.float32) for key in _needed(name)}
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(one) for one in arrays.values()]
        options.add_external_initializers(list(arrays), values)
        self._session = onnxruntime.InferenceSession(
            GRAPHS / f"{name}.onnx", options, ["CPUExecutionProvider"]
        )
        self._inputs = [one.name for one in self._session.get_inputs()]

    def __call__(self, *inputs: Floats | Pixels, precision: str = "float32") -> list[Floats]:
        arrays = (np.asarray(one, np.float32) for one in inputs)
        return list(self._session.run(None, dict(zip(self._inputs, arrays, strict=True))))


def _needed(name: str) -> dict[str, list[int]]:
    """The name and the shape of each tensor that the graph takes from the file."""
    return dict(json.loads((GRAPHS / f"{name}.json").read_bytes()))
