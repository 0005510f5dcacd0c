"""How far 16 bits move the volumes, on any processor: each operation is rounded as it would be.

python -m benchmarks.precision DATA [--pairs 6]
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from benchmarks.error_sources import Remembering
from perbite_core import Settings
from perbite_core.inputs.manifest import read_study
from perbite_core.models.fast.specs import PriorSpec, Sam2Spec
from perbite_core.pipeline import measure_item

_REDUCED = (
    functional.linear,
    functional.conv2d,
    functional.gelu,
    functional.scaled_dot_product_attention,
)


class Rounding(TorchFunctionMode):
    """Stands in for `torch.autocast`, which is very slow on a processor without 16 bits."""

    def __init__(self, device: str, dtype: torch.dtype | None, enabled: bool) -> None:
        super().__init__()
        self._dtype = dtype

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if self._dtype is None or function not in _REDUCED:
            return function(*args, **(kwargs or {}))
        return self._rounded(function(*map(self._rounded, args), **(kwargs or {})))

    def _rounded(self, value):
        return value.to(self._dtype).float() if torch.is_tensor(value) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=6, help="from each of two sets")
    options, runner = parser.parse_args(), Remembering()
    sets = (
        read_study(options.data / one / "manifest.csv", None) for one in ("rendered", "leftovers")
    )
    items = [item for study in sets for item in study.items[: options.pairs]]

    def volumes_ml(segmenter: str, prior: str) -> np.ndarray:
        settings = Settings(
            segmenter=Sam2Spec(precision=segmenter), shape=PriorSpec(precision=prior)
        )
        results = (runner.finish(measure_item(item, settings, [runner] * 2)) for item in items)
        return np.array([state.volume_ml for pair in results for state in pair])

    with (
        patch("torch.autocast", Rounding),
        patch("perbite_core.models.fast.runtime.graph_fits", return_value=False),
        patch("perbite_core.models.fast.runtime.precision_on", lambda device, wanted: wanted),
    ):
        exact = volumes_ml("float32", "float32")
        for both in (("float32", "float16"), ("float32", "bfloat16"), ("bfloat16", "bfloat16")):
            gaps = 100 * abs(volumes_ml(*both) / exact - 1)
            print(
                f"segmenter in {both[0]}, prior in {both[1]}: median {np.median(gaps):.2f}%, "
                f"worst {gaps.max():.2f}%, {sum(gaps > 0.5)} of {len(gaps)} over 0.5%"
            )


if __name__ == "__main__":
    main()
