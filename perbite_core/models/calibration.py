"""The few numbers that `training.calibrate` fits on scenes that the heads never saw."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PATH = Path(__file__).with_name("fitted") / "calibration.json"


@dataclass(frozen=True)
class Calibration:
    height_pull: float
    """The error in the log of a pair's volume ratio, for each unit in the log of its heights'."""
    height_reach: float
    """The log of the height ratio beyond which the difference is more and more believed."""
    spread_factor: float
    spread_power: float
    shared_error: float
    """The correlation between the errors of two states of one item."""

    def spread(self, predicted: float) -> float:
        """The head learned its spread on scenes that it had seen, and so is too sure of itself."""
        return float(self.spread_factor * predicted**self.spread_power)


@cache
def fitted_calibration() -> Calibration:
    return Calibration(**json.loads(PATH.read_bytes()))
