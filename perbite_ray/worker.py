"""The actor in which stages run. It holds its models for as long as it lives."""

import gc
import os
import pickle
import re
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import ray

from perbite_core.errors import PerBiteError, Unmeasurable
from perbite_core.execution.provenance import code_sha256
from perbite_core.models import loaded
from perbite_core.models.spec import ModelSpec

OTHER_CODE = "PerBite differs from the driver's copy. Install the same version on every node."
# After a CUDA error every later call in the process fails too, whatever its input.
_NEEDS_RESTART = re.compile(
    r"MemoryError|out of memory|allocate memory|CUDA|CUBLAS|cuDNN|worker ended"
)


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker must have before it takes its first stage."""

    models: Mapping[ModelSpec, loaded.Revisions]
    threads: int
    batch_size: int
    code_sha256: str | None
    """None where the worker runs the driver's own files."""
    hub_token: str | None


class Reply(NamedTuple):
    """Errors come back as values: Ray would wrap them, and some need torch to be unpickled."""

    output: Any = None
    refusal: str | None = None
    error: str | None = None
    trace: str = ""
    restart_worker: bool = False
    """Whether a fresh worker might succeed where this one failed."""
    seconds: float = 0.0


class Worker:
    """Stages and replies travel as plain pickles, which Ray passes on at far less cost."""

    def configure(self, config: WorkerConfig) -> Reply:
        """Its output names the device and the precision."""
        batch_size = config.batch_size
        self._map = ThreadPoolExecutor(batch_size).map if batch_size > 1 else map
        return _attempt(_configure, config)

    def call(self, batch: bytes) -> bytes:
        return pickle.dumps(list(self._map(partial(_attempt, _run), pickle.loads(batch))))

    def ping(self) -> None:
        pass


def _configure(config: WorkerConfig) -> str:
    # A private Ray has a home of its own; the weights are in the user's.
    if home := os.environ.get("PERBITE_HOME"):
        os.environ["HOME"] = home
    if config.hub_token:
        os.environ["HF_TOKEN"] = config.hub_token
    os.environ |= {"OMP_NUM_THREADS": str(config.threads), "OPENBLAS_NUM_THREADS": "1"}
    if not (gpus := ray.get_gpu_ids()):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if config.code_sha256 and config.code_sha256 != code_sha256():
        raise PerBiteError(OTHER_CODE)
    gc.disable()  # Importing makes millions of objects, and next to no garbage.
    # Imported now, so that no stage's deadline or timing includes it.
    import_module("perbite_core.pipeline")
    import_module("cv2").setNumThreads(config.threads)
    models = [loaded.loaded(spec, revisions) for spec, revisions in config.models.items()]
    gc.freeze()
    gc.enable()
    device = f"cuda:{gpus[0]}" if loaded.device() != "cpu" else "cpu"
    return " ".join([device, *sorted({model.precision for model in models})])


def _run(call: bytes) -> Any:
    stage, args = pickle.loads(call)
    return stage(*args)


def _attempt(work: Callable[[Any], Any], given: object) -> Reply:
    start = time.perf_counter()
    try:
        return Reply(work(given), seconds=time.perf_counter() - start)
    except Unmeasurable as refusal:
        return Reply(refusal=str(refusal), seconds=time.perf_counter() - start)
    except Exception as error:
        text = str(error) if isinstance(error, PerBiteError) else f"{type(error).__name__}: {error}"
        restart_worker = isinstance(error, OSError) or bool(_NEEDS_RESTART.search(text))
        return Reply(error=text, trace=traceback.format_exc(), restart_worker=restart_worker)
