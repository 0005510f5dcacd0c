import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
import torch

from perbite_core.models.fast.networks.table import NETWORKS
from perbite_core.models.fast.torch_runtime import TorchNetwork
from perbite_core.models.loaded import device
from perbite_core.models.spec import GPU_BATCH_SIZE
from training.fit.export import default_weights


def pictures(count, side=28):
    return list(
        np.random.default_rng(0).integers(256, size=(count, 1, side, side, 3), dtype=np.uint8)
    )


def gated(failing=False):
    """A network whose first pass lasts until it is let go, and the distinct pictures of each."""
    go, passes = Event(), []

    def forward(batch):
        go.wait(30)
        passes.append((len(batch), len(batch.unique(dim=0))))
        if failing:
            raise MemoryError
        return [batch.mean((2, 3))]

    return TorchNetwork(forward, "cpu", batched=True), go, passes


def asked_together(network, go, given):
    with ThreadPoolExecutor(len(given)) as pool:
        answers = [pool.submit(network, one) for one in given]
        while sum(map(len, network._waiting.values())) + GPU_BATCH_SIZE <= len(given):
            time.sleep(0.01)
        time.sleep(0.05)
        go.set()
    return answers


def test_waiting_pictures_share_passes_of_one_size_and_each_gets_its_own_answer():
    network, go, passes = gated()
    given = pictures(7) + pictures(2, side=14)
    answers = asked_together(network, go, given)
    alone = TorchNetwork(lambda batch: [batch.mean((2, 3))], "cpu", batched=False)
    for picture, answer in zip(given, answers, strict=True):
        torch.testing.assert_close(answer.result(), alone(picture))
    assert {size for size, _ in passes} == {GPU_BATCH_SIZE}
    assert sum(distinct for _, distinct in passes) == 9
    assert len(passes) <= 5


def test_a_failed_pass_fails_everyone_in_it():
    network, go, _ = gated(failing=True)
    answers = asked_together(network, go, pictures(6))
    assert [type(one.exception()) for one in answers] == [MemoryError] * 6


@pytest.mark.parametrize(("precision", "bits"), [("float16", 11), ("bfloat16", 8)])
def test_reduced_precision_is_used_and_comes_back_as_float32(precision, bits):
    network = TorchNetwork(lambda batch: [batch / 7 @ torch.eye(3)], "cpu", batched=False)
    picture = pictures(1)[0] | 1
    (exact,), (rough,) = (network(picture, precision=one) for one in ("float32", precision))
    assert rough.dtype == np.float32
    assert 0 < abs(rough / exact - 1).max() <= 2**-bits


@pytest.mark.parametrize(("name", "side"), [("dino", 56), ("sam_encoder", 224)])
def test_the_real_networks_answer_the_same_in_a_batch(name, side):
    module = NETWORKS[name](default_weights(name)).eval().to(device())
    network, given = TorchNetwork(module, device(), batched=False), pictures(2, side)
    for together, alone in zip(network(np.concatenate(given)), network(given[1]), strict=True):
        np.testing.assert_allclose(together[1:], alone, rtol=1e-3, atol=1e-3)
