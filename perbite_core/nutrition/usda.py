"""The shipped table of foods, derived from USDA's FNDDS 2021-2023."""

import csv
import gzip
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

TABLE = Path(__file__).with_name("fndds.csv.gz")
DENSITY_ERRORS = {"fl oz": 0.05, "cubic inch": 0.2, "cup": 0.35}
"""Half a 90% interval in the log, by the measure that was weighed. They are judged, not fitted:
food lies looser or tighter on a plate than in a cup."""


@dataclass(frozen=True)
class UsdaFood:
    food_code: str
    description: str
    density_g_per_ml: float | None
    measure: str | None
    per_100g: dict[str, float]


@cache
def usda_foods() -> dict[str, UsdaFood]:
    with gzip.open(TABLE, "rt", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return {
        code: UsdaFood(
            *(code, description, float(density) if density else None, measure or None),
            dict(zip(header[4:], map(float, values), strict=True)),
        )
        for code, description, density, measure, *values in rows
    }


def search(words: str) -> list[UsdaFood]:
    """Those with every word, or its beginning, or that code. The plainest come first."""
    wanted = _stems(words)

    def rank(food: UsdaFood) -> tuple[int, bool, int]:
        own = _stems(food.description)
        return len(set(wanted) - set(own)), own[0] not in wanted, len(own)

    def matches(food: UsdaFood) -> bool:
        own = f" {food.food_code} {' '.join(_stems(food.description))}"
        return all(f" {word}" in own for word in wanted)

    return sorted(filter(matches, usda_foods().values()), key=rank) if wanted else []


def _stems(text: str) -> list[str]:
    """So that `potatoes` finds `Potato`, and `berry` finds `Berries`."""
    return re.findall(r"\w+", re.sub(r"(?<=\w{3})(?:ies|es|[esy])\b", "", text.casefold()))
