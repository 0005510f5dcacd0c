"""Numbers as people type them: with a unit, a decimal comma, or in the wrong unit."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from perbite_core.errors import InputRefused

GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?![\d.,e])")
"""A number whose one mark could be a decimal mark or part the thousands."""

_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,3})?)\s*(.*)")
# Only where it cannot be a decimal mark: a space, or a mark with the other mark after it.
_THOUSANDS = re.compile(r"^(\d{1,3})(?:[ '\u2019](\d{3})(?!\d)|,(\d{3})(?=\.)|\.(\d{3})(?=,))")
_INCH_MARK = re.compile("[\"\u201c\u201d]|['\u2019\u2032]{2}")
_SPELLINGS = {
    "mm": "millimet(?:er|re)s?",
    "cm": "centimet(?:er|re)s?",
    "m": "met(?:er|re)s?",
    "in": "inch(?:es)?",
    "g": "gram(?:me)?s?|gr",
    "kg": "kilo(?:gram)?s?",
    "oz": "ounces?",
    "ml": "millilit(?:er|re)s?",
    "cl": "centilit(?:er|re)s?",
    "l": "lit(?:er|re)s?",
    "kcal": "(?:kilo)?calories",
    "kj": "kilojoules?",
}
_SPELT_OUT = re.compile(
    "(?<![a-z])(?:" + "|".join(f"(?P<{k}>{v})" for k, v in _SPELLINGS.items()) + ")(?![a-z])"
)

LENGTHS_MM = {"mm": 1, "cm": 10, "m": 1000, "in": 25.4}


def plain(text: str) -> str:
    """In lower case, with each unit under its symbol."""
    text = _INCH_MARK.sub(" in", unicodedata.normalize("NFKC", text).lower())
    return _SPELT_OUT.sub(lambda spelt: str(spelt.lastgroup), text)


@dataclass(frozen=True)
class Quantity:
    noun: str
    unit: str
    units: Mapping[str, float]
    least: float
    most: float
    typical: float = 0
    """Picks the unit to suggest for a number that seems to be in another."""
    unit_needed_below: float = 0
    """A smaller number, typed without a unit, is as likely to be in a larger unit."""

    def admits(self, value: float) -> bool:
        return self.least <= value <= self.most

    def parse_optional(self, text: str | float | None) -> float | None:
        return None if text is None else self.parse(text)

    def parse(self, typed: str | float, unit: str | None = None, doubtful: str = ",") -> float:
        """The value in this quantity's own unit.

        A bare number is in `unit`, by default that one. `doubtful` holds the marks that may
        part thousands where the number was typed.
        """
        text = str(typed).strip()
        match = _NUMBER.fullmatch(_THOUSANDS.sub(r"\1\2\3\4", plain(text)))
        unit = (match and match[2].rstrip(".")) or unit or self.unit
        if not match or unit not in self.units:
            raise InputRefused(
                f"{text!r} is not a {self.noun}. Write a number, alone for {self.unit} "
                f"or followed by one of: {', '.join(self.units)}."
            )
        number, bare = match[1], not match[2] and unit == self.unit
        value = round(float(number.replace(",", ".")) * self.units[unit], 9)
        too_small = bare and isinstance(typed, str) and 0 < value < self.unit_needed_below
        grouped = GROUPED.fullmatch(number) and GROUPED.match(text)
        if grouped and (grouped[1] in doubtful or too_small) and self.admits(value * 1000):
            raise InputRefused(
                f"{text!r} could be {value:g} or {value * 1000:g} {self.unit}. "
                "Write it without a thousands mark, or with other than three decimals."
            )
        likelier = self._likelier_unit(value) if bare else None
        if not self.admits(value):
            hint = f" For {likelier}, write {number}{likelier}." if likelier else ""
            raise InputRefused(
                f"{value:g} {self.unit} is not a plausible {self.noun} "
                f"({self.least:g} to {self.most:g} {self.unit}).{hint}"
            )
        if too_small:
            raise InputRefused(
                f"{value:g} {self.unit} is very little for a {self.noun}. "
                f"Write {number}{likelier} or, if it is right, {number}{self.unit}."
            )
        return value

    def _likelier_unit(self, number: float) -> str | None:
        """The other unit in which the number is plausible: the first, or the most typical."""
        values = {unit: number * factor for unit, factor in self.units.items() if factor != 1}
        units = [unit for unit, value in values.items() if value and self.admits(value)]
        if self.typical:
            units.sort(key=lambda unit: abs(math.log(values[unit] / self.typical)))
        return units[0] if units else None


PLATE_DIAMETER_MM = Quantity("plate diameter", "mm", LENGTHS_MM, 80, 600, typical=220)
PLATE_DEPTH_MM = Quantity("plate depth", "mm", LENGTHS_MM, 0, 200, unit_needed_below=10)
DISH_SIDE_MM = Quantity("size of a dish", "mm", LENGTHS_MM, 20, 1000, 220, unit_needed_below=40)
CAPACITY_ML = Quantity(
    "capacity", "ml", {"ml": 1, "cl": 10, "dl": 100, "cm3": 1, "cc": 1, "l": 1000}, 10, 20_000, 400
)
CAMERA_HEIGHT_MM = Quantity("camera height", "mm", LENGTHS_MM, 150, 3000, typical=500)
DEPTH_UNIT_MM = Quantity("step of a depth image", "mm", LENGTHS_MM, 0.01, 10, typical=1)
FOCAL_35MM = Quantity("35 mm focal length", "mm", {"mm": 1}, 10, 300)
VOLUME_ML = Quantity("volume", "ml", {"ml": 1, "cm3": 1, "cc": 1, "l": 1000}, 0, 20_000)
SERVED_G = Quantity(
    "weight served", "g", {"g": 1, "kg": 1000, "oz": 28.3495}, 1, 10_000, unit_needed_below=5
)
WEIGHT_G = Quantity("weight", "g", SERVED_G.units, 0, 10_000)
DENSITY = Quantity(
    "density", "g/ml", {"g/ml": 1, "g/cm3": 1, "g/cc": 1, "kg/l": 1, "kg/m3": 0.001}, 0.02, 2.5
)
ENERGY = Quantity("energy per 100 g", "kcal", {"kcal": 1, "kj": 1 / 4.184}, 0, 902)
