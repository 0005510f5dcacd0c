"""Runs a network in torch: at what precision, and together with which other pictures."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from perbite_core.arrays import Floats, Pixels
from perbite_core.models.spec import GPU_BATCH_SIZE


class _Request(NamedTuple):
    picture: Floats | Pixels
    outputs: Future[list[Floats]]


class TorchNetwork:
    """If it is `batched`, its one input is a picture, and callers that wait share the next pass."""

    def __init__(
        self, forward: Callable[..., Sequence[torch.Tensor]], device: str, batched: bool
    ) -> None:
        self._forward = getattr(forward, "infer", forward)
        self._device, self._batched = torch.device(device), batched
        self._waiting: dict[tuple[tuple[int, ...], str], list[_Request]] = {}
        self._turn = Lock()

    def __call__(self, *inputs: Floats | Pixels, precision: str = "float32") -> list[Floats]:
        if not self._batched:
            return self._pass(inputs, precision)
        own = _Request(inputs[0], Future())
        alike = self._waiting.setdefault((own.picture.shape, precision), [])
        alike.append(own)
        with self._turn:
            while not own.outputs.done():
                batch = alike[:GPU_BATCH_SIZE]
                del alike[: len(batch)]
                self._answer(batch, precision)
        return own.outputs.result()

    def _answer(self, batch: list[_Request], precision: str) -> None:
        # Kernels are chosen by batch size, so only a full one gives the same result every time.
        padded = batch + batch[:1] * (GPU_BATCH_SIZE - len(batch))
        try:
            outputs = self._pass([np.concatenate([one.picture for one in padded])], precision)
        except Exception as error:
            for request in batch:
                request.outputs.set_exception(error)
        else:
            for n, request in enumerate(batch):
                request.outputs.set_result([one[n : n + 1] for one in outputs])

    @torch.inference_mode()
    def _pass(self, inputs: Sequence[NDArray[Any]], precision: str) -> list[Floats]:
        tensors = [torch.tensor(one, device=self._device).float() for one in inputs]
        reduced = None if precision == "float32" else getattr(torch, precision)
        with torch.autocast(self._device.type, reduced, enabled=reduced is not None):
            return [one.float().cpu().numpy() for one in self._forward(*tensors)]
