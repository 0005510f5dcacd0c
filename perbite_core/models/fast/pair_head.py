"""The part of the thickness head that compares two states. It runs without torch."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from perbite_core.arrays import Floats
from perbite_core.models.calibration import FITTED

EMBEDDING_SIZE = 17
SHAPES = {
    "own": (EMBEDDING_SIZE, 64),
    "other": (EMBEDDING_SIZE, 64),
    "gap": (EMBEDDING_SIZE, 64),
    "bias": (1, 64),
    "second": (64, 32),
    "last": (32, 1),
}
_LARGEST = 0.4


def log_corrections(weights: Mapping[str, Any], own: Any, other: Any) -> Any:
    """For (n, EMBEDDING_SIZE) arrays or tensors. Neither state is told which came first."""
    first = own @ weights["own"] + other @ weights["other"] + 2 * (own - other) @ weights["gap"]
    second = (first + weights["bias"]).clip(min=0) @ weights["second"]
    return (0.3 * second.clip(min=0) @ weights["last"])[:, 0].clip(-_LARGEST, _LARGEST)


def corrections(before: Sequence[float], after: Sequence[float]) -> list[float]:
    """What to add to the log of each state's volume, now that the other has been seen."""
    both = np.array([before, after])
    return [float(one) for one in log_corrections(_fitted(), both, both[::-1])]


@cache
def _fitted() -> dict[str, Floats]:
    weights = load_file(FITTED / "thickness.safetensors")
    return {name: weights[f"pair.{name}"].astype(float) for name in SHAPES}
