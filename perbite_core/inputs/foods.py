"""A study's table of foods, and the menu that it makes of an item's `food` cell."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from perbite_core.errors import InputRefused
from perbite_core.inputs.columns import FOOD, FOODS, SERVING
from perbite_core.inputs.files import FileFinder
from perbite_core.inputs.headings import place
from perbite_core.inputs.naming import folded
from perbite_core.inputs.nutrients import nutrient_of
from perbite_core.inputs.tables import NUTRIENT, Problems, Row, counted, listed, read_table
from perbite_core.nutrition.usda import DENSITY_ERRORS, usda_foods
from perbite_core.records.study import (
    NO_EXAMPLES,
    PER_100G,
    PHOTO_SUFFIXES,
    Examples,
    Fact,
    Food,
    Item,
    Menu,
    Study,
)

MAX_EXAMPLES = 5000
MAX_LISTED = 50
_LAYOUTS = [("food", name) for name in (*SERVING, "example", "food_code", NUTRIENT)]


@dataclass(frozen=True)
class FoodTable:
    foods: dict[str, Food] = field(default_factory=dict)
    """By folded name."""
    examples: Examples = NO_EXAMPLES
    name: str = ""
    reading: tuple[str, ...] = ()

    def menu(self, cell: str) -> Menu:
        """A whole cell that the table knows is one name, whatever is in it."""
        typed = [cell] if folded(cell) in self.foods else cell.split(";")
        names = {folded(name): name.strip() for name in typed if name.strip()}
        if len(names) > MAX_LISTED:
            raise InputRefused(f"An item lists {len(names)} foods. The limit is {MAX_LISTED}.")
        spelt = (self.foods[key].food if key in self.foods else name for key, name in names.items())
        return Menu(tuple(spelt), self.examples if len(names) != 1 else NO_EXAMPLES)

    def used_by(self, menus: list[Menu], others: Collection[str] = ()) -> tuple[Food, ...]:
        names = {name for menu in menus for name in menu.names} | {*others}
        names |= {name for name, _ in self.examples.photos}
        return tuple(food for food in self.foods.values() if food.food in names)

    def notes(self, menus: list[Menu], reads_names: bool) -> list[str]:
        names = dict.fromkeys(name for menu in menus for name in menu.names)
        several = dict.fromkeys(n for menu in menus if not menu.is_one_food for n in menu.names)
        pictured = {name for name, _ in self.examples.photos}
        unlisted = [name for name in names if self.foods and folded(name) not in self.foods]
        unpictured = [name for name in several if name not in pictured and not reads_names]
        weightless = [
            one.food
            for one in self.used_by(menus)
            if one.food_code and not {"served_g", "density_g_per_ml"} & {f.name for f in one.facts}
        ]
        return [
            *listed(f"Not in {self.name}", unlisted),
            *listed("No example photo in a --foods table, so not named", unpictured),
            *listed("USDA has no fitting density, so give one, or served_g, for", weightless),
        ]


def with_foods(
    study: Study, table: FoodTable, reads_names: bool = False, others: Collection[str] = ()
) -> Study:
    """`reads_names` says whether the segmenter finds a food by its name alone. `others` are foods
    whose values are needed though no menu has them."""
    labels = study.label_names
    label = next((labels[position] for position in place(labels, [FOOD])), "")
    if table.foods and not (label or table.examples.photos):
        raise InputRefused(
            "A food table is joined on the manifest's food column. Add that column, "
            "or give the table example photos."
        )
    menus: dict[str, Menu] = {}

    def with_menu(item: Item) -> Item:
        cell = next((state.labels[label] for state in item.states if label in state.labels), "")
        if cell not in menus:
            menus[cell] = table.menu(cell)
        return item if menus[cell] == item.menu else replace(item, menu=menus[cell])

    items = tuple(map(with_menu, study.items))
    notes = *study.notes, *table.notes([*menus.values()], reads_names)
    return Study(
        items, notes, study.reading + table.reading, table.used_by([*menus.values()], others)
    )


def read_foods(path: Path) -> FoodTable:
    problems, finder = Problems(path), FileFinder(path.parent)
    table = read_table(path, FOODS, _LAYOUTS, problems)
    names: dict[str, str] = {}
    values: dict[str, dict[str, float | str]] = {}
    examples: dict[tuple[str, Path], None] = {}
    for row in table.rows:
        if "food" not in row.cells:
            problems.add(row, "food", "it is empty. Name the food.")
            continue
        name = names.setdefault(folded(row.cells["food"]), " ".join(row.cells["food"].split()))
        known = values.setdefault(name, {})
        if any(known.setdefault(key, one) != one for key, one in _values(row, problems).items()):
            problems.add(row, "food", "this food is listed twice, with different values. Keep one.")
        if photo := problems.parsed(row, "example", lambda typed: _photo(finder, typed)):
            examples[name, photo] = None
    problems.refuse_if_any()
    if len(examples) > MAX_EXAMPLES:
        raise InputRefused(f"{path} has over {MAX_EXAMPLES} example photos. Keep a few a food.")
    if not (examples or any(values.values())):
        raise InputRefused(f"{path} has no values and no example photos. Fill some in.")
    foods = {folded(name): _food(name, own) for name, own in values.items()}
    read = {name: name for name in table.names if nutrient_of(name)} | table.headings
    reading = replace(table, headings=read).described(counted(len(foods), "food"), "Not used")
    return FoodTable(foods, Examples(tuple(examples)), path.name, tuple(reading))


def _values(row: Row, problems: Problems) -> dict[str, float | str]:
    values: dict[str, float | str] = {
        nutrient + PER_100G if (nutrient := nutrient_of(column)) else column: number
        for column, number in row.numbers.items()
    }
    code = problems.parsed(row, "food_code", _code)
    return values | {"food_code": code} if code else values


def _code(typed: str) -> str:
    # As a spreadsheet may write a number.
    code = re.sub(r"[.,]0{1,2}$|[\s,.'\u2019]", "", typed)
    if code not in usda_foods():
        raise InputRefused(
            f"{typed!r} is not an 8-digit code of USDA's FNDDS. Look it up: perbite foods WORDS"
        )
    return code


def _photo(finder: FileFinder, typed: str) -> Path:
    path = finder.find(typed)
    if path.suffix.lower() not in PHOTO_SUFFIXES:
        raise InputRefused(f"{typed} is not a photo. Give one of: {', '.join(PHOTO_SUFFIXES)}.")
    return path


def _food(name: str, values: dict[str, float | str]) -> Food:
    """The user's values replace USDA's."""
    code, facts = values.get("food_code"), {}
    if code:
        usda = usda_foods()[str(code)]
        found = {nutrient + PER_100G: value for nutrient, value in usda.per_100g.items()}
        if usda.density_g_per_ml and usda.measure and "density_g_per_ml" not in values:
            found["density_g_per_ml"] = usda.density_g_per_ml
            found["density_error"] = DENSITY_ERRORS[usda.measure]
        facts = {key: Fact(key, value, "usda") for key, value in found.items()}
    facts |= {k: Fact(k, v, "food_table") for k, v in values.items() if not isinstance(v, str)}
    return Food(name, str(code) if code else None, tuple(facts.values()))
