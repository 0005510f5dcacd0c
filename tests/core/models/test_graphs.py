"""The shipped ONNX graphs, against the torch modules that define them."""

import json
import re

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file, save_file

from perbite_core.errors import PerBiteError
from perbite_core.models.fast import runtime
from perbite_core.models.fast.networks.table import NETWORKS
from perbite_core.models.fast.onnx_runtime import GRAPHS, OnnxNetwork
from perbite_core.models.fast.torch_runtime import TorchNetwork
from training.fit import export

FREE_LENGTHS = {"dino": (3, 4, 5), "dishes": (3, 5), "sam_decoder": (1, 2, 8)}


def assert_agree(name, weights):
    torch.manual_seed(0)
    source = TorchNetwork(NETWORKS[name](weights).eval(), "cpu", batched=False)
    graph = OnnxNetwork(name, weights)
    for free in FREE_LENGTHS.get(name, [1]):
        inputs = [
            one.numpy() * (255 if one.shape[-1] == 3 else 1)
            for one in export.example_inputs(name, free)
        ]
        for found, expected in zip(graph(*inputs), source(*inputs), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("name", NETWORKS)
def test_a_graph_answers_as_its_source_does(name):
    assert_agree(name, export.default_weights(name))


@pytest.mark.parametrize("name", ["thickness", "dino", "sam_decoder"])
def test_a_graph_follows_other_weights_of_the_same_shapes(name, tmp_path):
    """Which it would not if it held any of its own."""
    default, rng = export.default_weights(name), np.random.default_rng(0)
    changed = {
        key: np.asarray(one * rng.uniform(0.9, 1.1), one.dtype)
        for key, one in load_file(default).items()
    }
    save_file(changed, tmp_path / "model.safetensors", {"format": "pt"})
    (tmp_path / "config.json").symlink_to(default.with_name("config.json"))
    assert_agree(name, tmp_path / "model.safetensors")


def test_the_export_command_makes_a_graph_that_runs(tmp_path, monkeypatch):
    export.export("dishes", tmp_path)
    assert (tmp_path / "dishes.json").read_text() == (GRAPHS / "dishes.json").read_text()
    monkeypatch.setattr("perbite_core.models.fast.onnx_runtime.GRAPHS", tmp_path)
    assert_agree("dishes", export.default_weights("dishes"))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_graph_is_small_and_names_no_source_file(name):
    graph = (GRAPHS / f"{name}.onnx").read_bytes()
    assert len(graph) < 200_000
    assert not re.search(rb"\.py\b|site-packages", graph)


def test_dino_is_the_model_that_transformers_runs():
    weights = export.default_weights("dino")
    stock = transformers.Dinov2Model.from_pretrained(weights.parent)
    pictures = np.random.default_rng(0).integers(256, size=(1, 224, 224, 3), dtype=np.uint8)
    normalised = (pictures / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        output = stock(torch.tensor(normalised).float().movedim(3, 1), output_hidden_states=True)
        tokens = torch.cat([output.last_hidden_state, stock.layernorm(output.hidden_states[7])], 2)
    (features,) = runtime.network("dino", weights, "cpu")(pictures)
    np.testing.assert_allclose(features.reshape(768, -1).T, tokens[0, 1:], atol=2e-3)


def test_another_size_of_model_runs_in_torch_or_names_the_extra(tmp_path, monkeypatch):
    config = json.loads(export.default_weights("dino").with_name("config.json").read_bytes())
    config = transformers.Dinov2Config.from_dict(config | {"hidden_size": 24})
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    with monkeypatch.context() as without_torch:
        without_torch.setattr(runtime, "find_spec", lambda name: None)
        with pytest.raises(PerBiteError, match=r"another model.*perbite\[gpu\]"):
            runtime.network("dino", tmp_path / "model.safetensors", "cpu")
    network = runtime.network("dino", tmp_path / "model.safetensors", "cpu")
    assert network(np.zeros((1, 28, 28, 3), np.uint8))[0].shape == (1, 48, 2, 2)


def test_only_a_gpu_computes_at_a_lower_precision():
    assert runtime.precision_on("cpu", "bfloat16") == "float32"
    assert runtime.precision_on("cuda:0", "auto") == "float16"
