"""The one rule by which a heading, as a person wrote it, is matched to a column of any table.

A heading gives a column if it is made of nothing but that column's key word, its filler words and
one of its units, in any order, letter case and punctuation.
"""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from perbite_core.inputs.quantities import Quantity, plain

_LONGEST = 60
_NOT_OF_THE_MEAL = re.compile(
    "^(?:label|true)_|participant|patient|subject|child|infant|body|birth|waist|bone_density"
    "|energy_density|nutrient|survey|sampling"
)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    key: str
    """A regular expression over the heading's letters and digits, as `fillers` is."""
    fillers: str = ""
    quantity: Quantity | None = None
    needs_unit: bool = False
    """Whether the key word alone could mean something else, as `portion` could."""
    unless: tuple[str, ...] = ()
    """If the table has one of these columns already, a looser heading stays a label."""
    lookalike: str = "$^"
    """Found in the `column_name` of a heading that seems meant for this column."""

    def match(self, heading: str) -> Placed | None:
        letters = _letters(heading)
        found = len(letters) <= _LONGEST and self._grammar.fullmatch(letters)
        if not (found and found["key"] and (found["unit"] or not self.needs_unit)):
            return None
        return Placed(self, self._units.get(found["unit"]))

    @cached_property
    def _units(self) -> dict[str, str]:
        units = self.quantity.units if self.quantity else ()
        return {_letters(unit.replace("/", per)): unit for unit in units for per in ("", "per")}

    @cached_property
    def _grammar(self) -> re.Pattern[str]:
        # `in` is a unit only at the end: "diameter in", but "diameter in cm".
        units = "|".join(f"{one}$" if one == "in" else one for one in self._units) or "$^"
        words = f"(?P<key>{self.key})|(?P<unit>{units})|{self.fillers or 'of'}|of|the|in"
        return re.compile(f"(?:{words})+")


@dataclass(frozen=True)
class Placed:
    column: Column
    unit: str | None = None
    """What the heading says that bare numbers under it are in."""


def column_name(heading: str) -> str:
    """`Plate diameter (mm)` is `plate_diameter_mm`."""
    return re.sub(r"[\s\-()\[\]_.:*]+", "_", heading.lower()).strip("_")


def place(headings: Sequence[str], columns: Sequence[Column]) -> dict[int, Placed]:
    """The column that each heading gives, by position. Exact names are placed first."""
    by_name = {column.name: column for column in reversed(columns)}
    names = [column_name(heading) for heading in headings]
    placed = {n: Placed(by_name[name]) for n, name in enumerate(names) if name in by_name}
    exact = {one.column.name for one in placed.values()}
    for column in columns:
        taken = {one.column.name for one in placed.values()}
        if not (exact | taken & {column.name}).intersection(column.unless):
            for position, heading in enumerate(headings):
                if position not in placed and (found := column.match(heading)):
                    placed[position] = found
    return dict(sorted(placed.items()))


def seemingly_meant(heading: str, absent: Sequence[Column], holds_numbers: bool) -> Column | None:
    """The absent column that a label seems meant for. As a label it would be ignored."""
    name, by_name = column_name(plain(heading)), {column.name: column for column in absent}
    if _NOT_OF_THE_MEAL.search(name) and not name.startswith("true_vol"):
        return None
    # A short name, such as `state`, is within one letter of many a label.
    long_names = [one for one in by_name if len(one) > 7]
    if misspelt := difflib.get_close_matches(name, long_names, n=1, cutoff=0.88):
        return by_name[misspelt[0]]
    alike = (column for column in absent if re.search(column.lookalike, name))
    return next(alike, None) if holds_numbers else None


def _letters(heading: str) -> str:
    spelt = plain(heading).replace("/", "per").replace("\u00f8", "dia").replace("\u2300", "dia")
    return re.sub(r"[\W_]+", "", spelt)
