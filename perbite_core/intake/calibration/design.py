"""Meals as the rows of a regression: one for each portion of each state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from perbite_core.arrays import Floats, Indices, Mask
from perbite_core.records.features import LOOK_SIZE, PortionFeatures
from perbite_core.records.study import NUMBERED_FOOD

TYPICAL_G_PER_ML = 0.75
"""Where a fit starts from for a food of no known density."""
WITH_DENSITY, WITHOUT_DENSITY, LEFTOVER, THICKNESS, AREA = range(5)
LOOK = slice(AREA + 1, AREA + 1 + LOOK_SIZE)
"""The columns. One for each name follows."""


@dataclass(frozen=True)
class Plate:
    """One state of a meal."""

    portions: Sequence[PortionFeatures]
    is_leftover: bool


@dataclass(frozen=True)
class Meal:
    plates: Sequence[Plate]
    one_food: str | None
    """The name of a portion that has none of its own."""
    densities: Mapping[str | None, float]
    """By food."""
    density: float | None = None
    """Of the whole meal, which comes first."""


@dataclass(frozen=True)
class Portions:
    plate: Indices
    """Numbered through all the meals."""
    volume_ml: Floats
    area_cm2: Floats
    density: Floats
    """NaN where it is not known."""
    is_leftover: Mask
    looks: Floats
    """Unit vectors, or 0 without a photo."""
    names: list[str | None]
    serving: Indices
    """The row of the same food on the same dish when it was first seen."""

    @classmethod
    def of(cls, meals: Sequence[Meal], in_grams: bool) -> Self:
        rows: list[tuple[float, ...]] = []
        looks, names, number = bytearray(), [], 0
        for meal in meals:
            first: dict[tuple[int, str | None], int] = {}
            for plate in meal.plates:
                for one in plate.portions:
                    name = one.food or meal.one_food
                    density = (meal.density or meal.densities.get(name, np.nan)) if in_grams else 1
                    serving = first.setdefault((one.dish, one.food), len(rows))
                    sizes = max(one.volume_ml, 1e-3), max(one.area_cm2, 1e-2)
                    rows.append((number, *sizes, density, plate.is_leftover, serving))
                    looks += one.look.ljust(LOOK_SIZE, b"\0")
                    names.append(
                        None if not name or NUMBERED_FOOD.search(name) else name.casefold()
                    )
                number += 1
        plate_of, volume_ml, area_cm2, densities, left, served = np.reshape(rows, (-1, 6)).T
        columns = plate_of.astype(int), volume_ml, area_cm2, densities, left > 0
        return cls(*columns, directions(bytes(looks)), names, served.astype(int))

    @property
    def uncalibrated(self) -> Floats:
        return np.asarray(self.volume_ml * np.nan_to_num(self.density, nan=TYPICAL_G_PER_ML))

    @property
    def measures(self) -> Floats:
        """The columns from THICKNESS to the end of LOOK, before they are centred."""
        logs = np.log([self.volume_ml / self.area_cm2, self.area_cm2])
        looks = np.where(self.looks.any(axis=1, keepdims=True), self.looks, np.nan)
        return np.column_stack([*logs, looks])

    def design(self, centre: Floats, names: Sequence[str], is_familiar: Mask) -> Floats:
        """An unfamiliar food gets no correction, but for the mean density if it has none."""
        has_density, numbers = np.isfinite(self.density), {one: n for n, one in enumerate(names)}
        named = np.array([numbers.get(one or "", -1) for one in self.names])
        kinds = has_density, ~has_density, self.is_leftover
        is_named = named[:, None] == np.arange(len(names))
        rows = np.column_stack([*kinds, np.nan_to_num(self.measures - centre), is_named])
        rows *= is_familiar[:, None]
        rows[:, WITHOUT_DENSITY] = ~has_density
        # The less of a food is gone, the more it is what was served. Untouched, it weighs the same.
        gone = np.clip(1 - self.volume_ml / self.volume_ml[self.serving], 0, 1)
        return np.asarray(rows[self.serving] + gone[:, None] * (rows - rows[self.serving]))


def directions(looks: bytes) -> Floats:
    rows = np.frombuffer(looks, np.int8).reshape(-1, LOOK_SIZE).astype(np.float32)
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))
