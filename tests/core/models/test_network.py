import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
import torch

from perbite_core.models.fast.dino import shared_dino
from perbite_core.models.fast.network import Network, quickest_precision
from perbite_core.models.fast.specs import DINO, Sam2Spec
from perbite_core.models.loaded import device, loaded
from perbite_core.models.weights import Weights


def pictures(count, side=28):
    return list(np.random.default_rng(0).integers(256, size=(count, side, side, 3), dtype=np.uint8))


def gated(batch_size, failing=False):
    """A network whose first pass lasts until it is let go, and the distinct pictures of each."""
    go, passes = Event(), []

    def forward(batch):
        go.wait(30)
        passes.append((len(batch), len(batch.unique(dim=0))))
        if failing:
            raise MemoryError
        return [batch.mean((2, 3))]

    return Network(forward, "cpu", batch_size), go, passes


def asked_together(network, go, given):
    with ThreadPoolExecutor(len(given)) as pool:
        answers = [pool.submit(network, one, "float32") for one in given]
        while sum(map(len, network._waiting.values())) + network._batch_size <= len(given):
            time.sleep(0.01)
        time.sleep(0.05)
        go.set()
    return answers


def test_waiting_pictures_share_passes_of_one_size_and_each_gets_its_own_answer():
    network, go, passes = gated(4)
    given = pictures(7) + pictures(2, side=14)
    answers = asked_together(network, go, given)
    alone = Network(lambda batch: [batch.mean((2, 3))], "cpu")
    for picture, answer in zip(given, answers, strict=True):
        torch.testing.assert_close(answer.result(), alone(picture, "float32"))
    assert {size for size, _ in passes} == {4}
    assert sum(distinct for _, distinct in passes) == 9
    assert len(passes) <= 5


def test_a_failed_pass_fails_everyone_in_it():
    network, go, _ = gated(4, failing=True)
    answers = asked_together(network, go, pictures(6))
    assert [type(one.exception()) for one in answers] == [MemoryError] * 6


@pytest.mark.parametrize(("precision", "bits"), [("float16", 11), ("bfloat16", 8)])
def test_reduced_precision_is_used_and_comes_back_as_float32(precision, bits):
    network = Network(lambda batch: [batch @ torch.eye(28)], "cpu")
    (exact,), (rough,) = (network(pictures(1)[0], one) for one in ("float32", precision))
    assert rough.dtype == torch.float32
    assert 0 < ((rough - exact) / exact).abs().max() <= 2**-bits


def test_precision_follows_the_processor(monkeypatch):
    for has_it, expected in ((True, "float16"), (False, "float32")):
        monkeypatch.setattr(torch.cpu, "_is_amx_fp16_supported", lambda has=has_it: has)
        assert quickest_precision("cpu") == expected
    assert quickest_precision("cuda") == "float16"


def test_the_real_networks_answer_the_same_in_a_batch():
    dino, sam = shared_dino(Weights(DINO).fetch(), device()), loaded(Sam2Spec())._sam
    for network, side in ((dino._network, 56), (sam._encoder, 448)):
        given = [torch.from_numpy(one / np.float32(128) - 1) for one in pictures(2, side)]
        together, (alone,) = network._pass(given, "float32"), network._pass(given[1:], "float32")
        torch.testing.assert_close(together[1], alone, rtol=1e-3, atol=1e-3)
