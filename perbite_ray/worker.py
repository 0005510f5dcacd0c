"""The actor in which stages run. It holds its models for as long as it lives."""

import os
import socket
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray

from perbite_core.errors import PerBiteError, Unmeasurable
from perbite_core.models import loaded
from perbite_core.models.specs import ModelSpec


@dataclass(frozen=True)
class Reply:
    """Errors come back as values: Ray would wrap them, and some need torch to be unpickled."""

    output: Any = None
    refusal: str | None = None
    error: str | None = None
    trace: str = ""
    out_of_memory: bool = False
    seconds: float = 0.0


class Worker:
    def __init__(self, threads: int) -> None:
        # A private Ray has a home of its own; the weights are in the user's.
        if home := os.environ.get("PERBITE_HOME"):
            os.environ["HOME"] = home
        os.environ["OMP_NUM_THREADS"] = str(threads)
        if not ray.get_gpu_ids():
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        import cv2

        cv2.setNumThreads(threads)

    def node(self) -> str:
        return f"{socket.gethostname()}:{ray.get_runtime_context().get_node_id()[:6]}"

    def load(self, spec: ModelSpec) -> Reply:
        """Its output is the weights' revisions and the device."""

        def load() -> tuple[dict[str, str], str]:
            loaded.loaded(spec)
            gpus = ",".join(str(gpu) for gpu in ray.get_gpu_ids())
            return loaded.revisions(spec), f"{loaded.device()}, GPU {gpus}" if gpus else "cpu"

        return self.call(load, ())

    def call(self, stage: Callable[..., Any], args: tuple[Any, ...]) -> Reply:
        start = time.perf_counter()
        try:
            return Reply(stage(*args), seconds=time.perf_counter() - start)
        except Unmeasurable as refusal:
            return Reply(refusal=str(refusal), seconds=time.perf_counter() - start)
        except Exception as error:
            kind = type(error).__name__
            text = str(error) if isinstance(error, PerBiteError) else f"{kind}: {error}"
            return Reply(
                error=text, trace=traceback.format_exc(), out_of_memory=kind.endswith("MemoryError")
            )
