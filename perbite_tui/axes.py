"""A plot's axis, with round ends."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float = 1

    @classmethod
    def over(cls, values: Iterable[float]) -> Axis:
        """It always takes in 0."""
        ordered = sorted([0, 1, *values])
        rough = (ordered[-1] - ordered[0]) / 6
        decade = 10.0 ** math.floor(math.log10(rough))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
        return cls(step * math.floor(ordered[0] / step), step * math.ceil(ordered[-1] / step), step)

    def share(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end."""
        return (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[float]:
        count = round((self.high - self.low) / self.step)
        return [self.low + n * self.step for n in range(count + 1)]
