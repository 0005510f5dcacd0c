"""The few numbers that `training` fits on scenes that the heads never saw."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FITTED = Path(__file__).with_name("fitted")
PATH = FITTED / "calibration.json"


@dataclass(frozen=True)
class Calibration:
    height_shrinkage: float
    """The error in the log of a pair's volume ratio, for each unit in the log of its heights'."""
    shrinkage_cutoff: float
    """The log of the height ratio beyond which the difference is more and more believed."""
    spread_factor: float
    spread_power: float
    shared_error: float
    """The correlation between the errors of two states, once their heights are shrunk."""
    shared_error_compared: float
    """The same, once the pair head has compared them."""
    shrinkage_kept: float = 0.0
    """The share of the height shrinkage that is still of use beside the pair head."""

    def spread(self, predicted: float) -> float:
        """The head learned its spread on scenes that it had seen, and so is too sure of itself."""
        return float(self.spread_factor * predicted**self.spread_power)


@cache
def fitted_calibration() -> Calibration:
    return Calibration(**json.loads(PATH.read_bytes()))
