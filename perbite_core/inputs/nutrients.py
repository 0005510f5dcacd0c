"""Columns such as `protein_g_per_100g`, of which a table may have any."""

import re

from perbite_core.inputs.quantities import Quantity, plain

_HEADING = re.compile(r"(.+?)[\W_]*(?:per|/)_?100_?g")
_MASSES_G = {"g": 1, "mg": 1e-3, "mcg": 1e-6, "ug": 1e-6, "\u03bcg": 1e-6}
# `consumed_NAME` must not be a column that PerBite has already.
_TAKEN = re.compile("(?:(?:low|high)_)?(?:ml|g|kcal|share)|share_(?:low|high)")


def nutrient_of(column: str) -> str | None:
    """`protein_g`, for the `column_name` of `Protein (g/100 g)`."""
    found = _HEADING.fullmatch(plain(column))
    name = re.sub(r"[\W_]+", "_", found[1]).strip("_") if found else ""
    return name if name and not _TAKEN.fullmatch(name) else None


def nutrient_quantity(column: str) -> Quantity | None:
    if not (name := nutrient_of(column)):
        return None
    noun, unit = f"value of {name} in 100 g", name.rpartition("_")[2]
    if unit not in _MASSES_G:
        return Quantity(noun, "units", {"units": 1}, 0, 1e9)
    units = {other: mass_g / _MASSES_G[unit] for other, mass_g in _MASSES_G.items()}
    return Quantity(noun, unit, units, 0, 100 / _MASSES_G[unit])
