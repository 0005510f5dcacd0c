"""What a machine has to offer, and what it lacks. Nothing here needs Ray."""

import math
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field

from perbite_core.models.devices import Gpu, probe_apart, usable_cpus
from perbite_core.models.loaded import weights_of, why_unobtainable
from perbite_core.models.spec import ModelSpec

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
    cards: tuple[Gpu, ...] = ()
    """All that were tried. `gpus_gb` has only those that compute."""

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
    cards = tuple(probe_apart() if models else ())
    gpus_gb = tuple(card.memory_gb for card in cards if not card.problem)
    return Machine(socket.gethostname(), usable_cpus(), memory_gb, gpus_gb, 0, lacks, cards)
