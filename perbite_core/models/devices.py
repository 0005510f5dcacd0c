"""The cores, and the GPUs that really compute: `python -m perbite_core.models.devices`.

A card that the driver lists may still be too old for this build of PyTorch, as may the driver.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import warnings
from dataclasses import asdict, dataclass
from importlib.util import find_spec

_PROBE_WITHIN_S = 300


@dataclass(frozen=True)
class Gpu:
    index: int
    """Among the cards that this process is shown."""
    memory_gb: float = 0
    """Rounded up, since a card keeps a little of its nominal size for itself."""
    problem: str | None = None
    """Why nothing can be computed on it."""


def extra_command(extra: str) -> str:
    return f"python -m pip install 'perbite[{extra}]'"


def probe() -> list[Gpu]:
    """Runs a kernel on each card, in this process."""
    if not (find_spec("torch") and find_spec("transformers")):
        # Without a card, or with a driver that cannot reach it, 5 GB of PyTorch would not help.
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
        return [Gpu(0, problem=f"PyTorch is not installed. Run `{extra_command('gpu')}`")] * listed
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        return [Gpu(0, problem=_cannot_compute(error))]
    return [_tried(index) for index in range(torch.cuda.device_count())]


def probe_apart() -> list[Gpu]:
    """The same in a process of its own, so that this one neither loads PyTorch nor holds a GPU."""
    if not may_have_gpu():
        return []
    try:
        report = subprocess.check_output(
            [sys.executable, "-P", "-m", __name__], text=True, timeout=_PROBE_WITHIN_S
        )
    except subprocess.SubprocessError as error:
        return [Gpu(0, problem=str(error))]
    return [Gpu(**card) for card in json.loads(report.splitlines()[-1])]


def usable_cpus() -> int:
    """Under `srun` or `taskset` these are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def may_have_gpu() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") != "" and bool(shutil.which("nvidia-smi"))


def unused_gpu(machine: str, card: Gpu) -> str:
    return f"A GPU on {machine} is not used: {card.problem}."


def _tried(index: int) -> Gpu:
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(8, 8, device=f"cuda:{index}")
            (ones @ ones).sum().item()
    except RuntimeError as error:
        return Gpu(index, problem=_cannot_compute(error))
    return Gpu(index, math.ceil(torch.cuda.get_device_properties(index).total_memory / 2**30))


def _cannot_compute(error: Exception) -> str:
    return "PyTorch cannot compute on it: " + str(error).strip().partition("\n")[0].rstrip(".")


if __name__ == "__main__":
    print(json.dumps([asdict(card) for card in probe()]))
