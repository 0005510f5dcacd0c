"""How a picture goes through an image network: at what precision, and with which other pictures."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch

from perbite_core.arrays import Pixels
from perbite_core.models.spec import GPU_BATCH_SIZE

_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
"""ImageNet's, which DINOv2 and SAM both expect."""


def quickest_precision(device: str) -> str:
    """Of those that agree with float32 to 0.5% in volume, which bfloat16 does not always."""
    has_float16 = device != "cpu" or torch.cpu._is_amx_fp16_supported()
    return "float16" if has_float16 else "float32"


class _Request(NamedTuple):
    picture: torch.Tensor
    outputs: Future[list[torch.Tensor]]


class Network:
    """May be called from several threads. On a GPU, those that are waiting share the next pass."""

    def __init__(
        self,
        forward: Callable[[torch.Tensor], Sequence[torch.Tensor]],
        device: str,
        batch_size: int | None = None,
    ) -> None:
        self._forward, self._device = forward, torch.device(device)
        self._batch_size = batch_size or (1 if device == "cpu" else GPU_BATCH_SIZE)
        self._waiting: dict[tuple[torch.Size, str], list[_Request]] = {}
        self._turn = Lock()

    def __call__(self, pixels: Pixels, precision: str) -> list[torch.Tensor]:
        """The network's outputs for this picture, each in float32 and as a batch of one."""
        picture = torch.from_numpy((pixels - _MEAN) / _DEVIATION)
        if self._batch_size == 1:
            return self._pass([picture], precision)[0]
        own = _Request(picture, Future())
        alike = self._waiting.setdefault((picture.shape, precision), [])
        alike.append(own)
        with self._turn:
            while not own.outputs.done():
                batch = alike[: self._batch_size]
                del alike[: len(batch)]
                self._answer(batch, precision)
        return own.outputs.result()

    def _answer(self, batch: list[_Request], precision: str) -> None:
        # Kernels are chosen by batch size, so only a full one gives the same result every time.
        padding = [batch[0].picture] * (self._batch_size - len(batch))
        try:
            answers = self._pass([one.picture for one in batch] + padding, precision)
        except Exception as error:
            for request in batch:
                request.outputs.set_exception(error)
        else:
            for request, outputs in zip(batch, answers, strict=False):
                request.outputs.set_result(outputs)

    @torch.inference_mode()
    def _pass(self, pictures: list[torch.Tensor], precision: str) -> list[list[torch.Tensor]]:
        reduced = None if precision == "float32" else getattr(torch, precision)
        with torch.autocast(self._device.type, reduced, enabled=reduced is not None):
            outputs = self._forward(torch.stack(pictures).to(self._device).permute(0, 3, 1, 2))
        return [[one[n : n + 1].float() for one in outputs] for n in range(len(pictures))]
