"""Numbers as people type them: with a unit, a decimal comma, or in the wrong unit."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from perbite_core.errors import InputRefused

_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,3})?)\s*(.*)")
# Only where it cannot be a decimal mark: a space, or a mark with the other mark after it.
_THOUSANDS = re.compile(r"^(\d{1,3})(?:[ '](\d{3})(?!\d)|,(\d{3})(?=\.)|\.(\d{3})(?=,))")
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")
_LENGTHS_MM = {"mm": 1, "cm": 10, "m": 1000, "in": 25.4, "inch": 25.4, "inches": 25.4, '"': 25.4}


@dataclass(frozen=True)
class Quantity:
    noun: str
    unit: str
    units: Mapping[str, float]
    least: float
    most: float

    def admits(self, value: float) -> bool:
        return self.least <= value <= self.most

    def parse_optional(self, text: str | float | None) -> float | None:
        return None if text is None else self.parse(text)

    def parse(self, text: str | float) -> float:
        """The value in this quantity's own unit, which is also what a bare number is in."""
        text = str(text).strip()
        plain = _THOUSANDS.sub(r"\1\2\3\4", unicodedata.normalize("NFKC", text).lower())
        match = _NUMBER.fullmatch(plain)
        if not match or (unit := match[2].rstrip(".") or self.unit) not in self.units:
            raise InputRefused(
                f"{text!r} is not a {self.noun}. Write a number, alone for {self.unit} "
                f"or followed by one of: {', '.join(self.units)}."
            )
        value = round(float(match[1].replace(",", ".")) * self.units[unit], 9)
        if _GROUPED.fullmatch(match[1]) and self.admits(value) and self.admits(value * 1000):
            raise InputRefused(
                f"{text!r} could be {value:g} or {value * 1000:g} {self.unit}. "
                "Write it without the comma."
            )
        if not self.admits(value):
            meant = [name for name in ("cm", "in") if self.admits(value * self.units.get(name, 1))]
            hint = f" For {meant[0]}, write {match[1]}{meant[0]}." if meant and not match[2] else ""
            raise InputRefused(
                f"{value:g} {self.unit} is not a plausible {self.noun} "
                f"({self.least:g} to {self.most:g} {self.unit}).{hint}"
            )
        return value


PLATE_DIAMETER_MM = Quantity("plate diameter", "mm", _LENGTHS_MM, 80, 600)
PLATE_DEPTH_MM = Quantity("plate depth", "mm", _LENGTHS_MM, 0, 200)
FOCAL_35MM = Quantity("35 mm focal length", "mm", {"mm": 1}, 10, 300)
VOLUME_ML = Quantity("volume", "ml", {"ml": 1, "cm3": 1, "cc": 1, "l": 1000}, 0, 20_000)
SERVED_G = Quantity("weight served", "g", {"g": 1, "kg": 1000, "oz": 28.3495}, 1, 10_000)
DENSITY = Quantity("density", "g/ml", {"g/ml": 1, "g/cm3": 1}, 0.02, 2.5)
ENERGY = Quantity("energy per 100 g", "kcal", {"kcal": 1, "kj": 1 / 4.184}, 0, 902)
