"""A user's table of densities and energy, joined to a study on its `food` label."""

from dataclasses import replace
from pathlib import Path

from perbite_core.errors import InputRefused
from perbite_core.inputs.columns import PORTION
from perbite_core.inputs.records import Item, Study
from perbite_core.inputs.tables import Problems, listed, read_table

_VALUES = {name: PORTION[name] for name in ("density_g_per_ml", "kcal_per_100g")}


def with_food_table(study: Study, path: Path) -> Study:
    """A value in the manifest stands. A food that the table lacks is left without one."""
    if "food" not in study.label_names:
        raise InputRefused("A food table is joined on the manifest's food column. Add that column.")
    table = _read(path)
    unlisted: dict[str, None] = {}

    def filled(item: Item) -> Item:
        food = next((state.labels["food"] for state in item.states if "food" in state.labels), "")
        if food and _folded(food) not in table:
            unlisted[food] = None
        known = table.get(_folded(food), {})
        taken = {
            name: value for name, value in known.items() if getattr(item.portion, name) is None
        }
        return replace(item, portion=replace(item.portion, **taken, from_table=tuple(taken)))

    items = tuple(filled(item) for item in study.items)
    return Study(items, (*study.notes, *listed(f"Not in {path.name}", list(unlisted))))


def _read(path: Path) -> dict[str, dict[str, float]]:
    problems = Problems(path)
    table: dict[str, dict[str, float]] = {}
    for row in read_table(path, required=["food"]):
        parsed = {name: problems.parsed(row, name, kind.parse) for name, kind in _VALUES.items()}
        values = {name: value for name, value in parsed.items() if value is not None}
        if "food" not in row.cells:
            problems.add(row, "food", "it is empty. Name the food.")
        elif table.setdefault(_folded(row.cells["food"]), values) != values:
            problems.add(row, "food", "this food is listed twice, with different values. Keep one.")
    problems.refuse_if_any()
    if not any(table.values()):
        raise InputRefused(f"{path} has no values under {' or '.join(_VALUES)}. Add such a column.")
    return table


def _folded(food: str) -> str:
    return " ".join(food.casefold().split())
