"""A stand-in segmenter that notes what it does, and misbehaves on the photos that a test names.

It knows a photo by its width, and takes its orders from files in a control folder.
"""

import ctypes
import json
import os
import signal
import threading
import time
from pathlib import Path

from perbite_core.models.weights import Weights
from tests.drawn import ByColour, ColourSegmenter


class OutOfMemoryError(RuntimeError):
    """Named as PyTorch's is."""


class RiggedSegmenter(ColourSegmenter):
    control: str

    def load(self, device):
        control = Path(self.control)
        if (control / "unloadable").exists():
            raise RuntimeError("the checkpoint is damaged")
        _note(control, "load", weights=self.weights, token=os.environ.get("HF_TOKEN"))
        while (control / "slow_to_load").exists():
            time.sleep(0.05)
        return Rigged(control)


class BatchingSegmenter(RiggedSegmenter):
    supports_batching = True


class HubSegmenter(RiggedSegmenter):
    weights: str = "lab/model"

    def weight_sources(self):
        return (Weights(self.weights, self.revision, ("config.json",)),)


class Rigged(ByColour):
    def __init__(self, control):
        self._control, self._cuda_is_broken = control, False

    def segment(self, pixels, hints, names):
        width = pixels.shape[1]
        _note(self._control, "segment", width=width)
        time.sleep(0.15)  # As slow as a real segmenter, which never shares a batch.
        order = self._control / f"{width}.order"
        fault, always = json.loads(order.read_text()) if order.exists() else (None, False)
        if fault and not always:
            order.unlink()
        self._cuda_is_broken |= fault == "cuda_error"
        if self._cuda_is_broken:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        match fault:
            case "hold":
                while not (self._control / "release").exists():
                    time.sleep(0.05)
            case "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            case "segfault":
                ctypes.string_at(0)
            case "hang":
                ctypes.PyDLL(None).sleep(3600)  # PyDLL keeps the GIL.
            case "out_of_memory":
                raise OutOfMemoryError("Tried to allocate 20.00 GiB")
            case "defect":
                raise ValueError("a defect")
        return super().segment(pixels, hints)


def _note(control, kind, **facts):
    import ray

    where = {
        "pid": os.getpid(),
        "thread": threading.get_ident(),
        "node": ray.get_runtime_context().get_node_id(),
        "gpu": os.environ["CUDA_VISIBLE_DEVICES"],
    }
    with (control / "events").open("a") as events:
        events.write(json.dumps({"kind": kind} | where | facts) + "\n")
