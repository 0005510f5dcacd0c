"""What a machine has to offer, and what it lacks. Nothing here needs Ray."""

import math
import os
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from perbite_core.models.loaded import weights_of, why_unobtainable
from perbite_core.models.specs import ModelSpec

UNKNOWN_GB = math.inf
"""A GPU whose memory nothing reports is taken to have enough."""


@dataclass(frozen=True)
class Machine:
    name: str
    cpus: float
    memory_gb: float
    gpus_gb: tuple[float, ...] = ()
    launchable: int = 0
    """For a node type, how many the autoscaler may start. 0 for a machine that is running."""
    lacks: dict[ModelSpec | None, list[str]] = field(default_factory=dict)
    """What keeps each model from loading here, with the remedy. Under None, any stage."""

    def __str__(self) -> str:
        sizes = ["size unknown" if gb == UNKNOWN_GB else f"{gb:.0f} GB" for gb in self.gpus_gb]
        parts = [
            f"{self.cpus:g} CPU{'s' * (self.cpus != 1)}",
            *([f"{self.memory_gb:.0f} GB of memory"] if self.memory_gb else []),
            f"{len(sizes)} GPU{'s' * (len(sizes) > 1)} ({', '.join(sizes)})" if sizes else "no GPU",
        ]
        more = f" (up to {self.launchable} can be launched)" if self.launchable else ""
        return f"{self.name}{more}: {', '.join(parts)}"


def this_machine(models: Sequence[ModelSpec], hub_token: str | None = None) -> Machine:
    trouble = {weights: why_unobtainable(weights, hub_token) for weights in weights_of(models)}
    lacks: dict[ModelSpec | None, list[str]] = {
        spec: spec.missing_software()
        + [why for weights in spec.weight_sources() if (why := trouble[weights])]
        for spec in models
    }
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return Machine(socket.gethostname(), os.cpu_count() or 1, memory_gb, gpus_gb(), lacks=lacks)


def gpus_gb() -> tuple[float, ...]:
    """The memory of each GPU that this process may use, found without loading PyTorch."""
    if version("torch").endswith("+cpu"):
        return ()
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.total", "--format=csv,noheader,nounits"]
    try:
        report = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):  # No driver, or no card.
        return ()
    cards = [line.split(", ") for line in report.stdout.splitlines()]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        cards = [card for name in visible.split(",") for card in cards if name in card[:2]]
    return tuple(int(mib) / 1024 if mib.isdigit() else UNKNOWN_GB for _, _, mib in cards)
