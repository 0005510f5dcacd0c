"""A user's table of densities and energy, joined to a study on its `food` label."""

from dataclasses import replace
from pathlib import Path

from perbite_core.errors import InputRefused
from perbite_core.inputs.columns import FOOD, FOODS
from perbite_core.inputs.headings import place
from perbite_core.inputs.naming import folded
from perbite_core.inputs.tables import Problems, counted, listed, read_table
from perbite_core.records.study import Item, Study

_VALUES = ("density_g_per_ml", "kcal_per_100g")


def with_food_table(study: Study, path: Path) -> Study:
    """A value in the manifest stands. A food that the table lacks is left without one."""
    labels = study.label_names
    label = next((labels[position] for position in place(labels, [FOOD])), None)
    if label is None:
        raise InputRefused("A food table is joined on the manifest's food column. Add that column.")
    table, reading = _read(path)
    unlisted: dict[str, None] = {}

    def filled(item: Item) -> Item:
        food = next((state.labels[label] for state in item.states if label in state.labels), "")
        if food and folded(food) not in table:
            unlisted[food] = None
        known = table.get(folded(food), {})
        taken = {
            name: value for name, value in known.items() if getattr(item.serving, name) is None
        }
        return replace(item, serving=replace(item.serving, **taken, from_table=tuple(taken)))

    items = tuple(filled(item) for item in study.items)
    notes = (*study.notes, *listed(f"Not in {path.name}", list(unlisted)))
    return Study(items, notes, (*study.reading, *reading))


def _read(path: Path) -> tuple[dict[str, dict[str, float]], list[str]]:
    problems = Problems(path)
    table: dict[str, dict[str, float]] = {}
    read = read_table(path, FOODS, [("food", name) for name in _VALUES], problems)
    for row in read.rows:
        if "food" not in row.cells:
            problems.add(row, "food", "it is empty. Name the food.")
        elif table.setdefault(folded(row.cells["food"]), row.numbers) != row.numbers:
            problems.add(row, "food", "this food is listed twice, with different values. Keep one.")
    problems.refuse_if_any()
    if not any(table.values()):
        raise InputRefused(f"{path} has no values under {' or '.join(_VALUES)}. Fill some in.")
    return table, read.described(counted(len(table), "food"), "Not used")
