"""How a table's rows name their items and states."""

import re
import unicodedata
from collections.abc import Iterable

from perbite_core.inputs.columns import PAIR
from perbite_core.inputs.tables import Problems, Row


def state_name(text: str) -> str | None:
    """`before`, `after` or a whole number, however it was typed; None if it is none of them."""
    text = unicodedata.normalize("NFKC", text).lower().removesuffix(".")
    if text in PAIR:
        return text
    number = re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", text)
    return str(int(number[1])) if number else None


def state_order(name: str) -> int:
    return PAIR.index(name) if name in PAIR else int(name)


def item_of(row: Row, problems: Problems) -> str | None:
    if "item" not in row.cells:
        problems.add(row, "item", "it is empty. Name the plate on each of its rows.")
    return row.cells.get("item")


def state_of(row: Row, problems: Problems) -> str | None:
    typed = row.cells.get("state", "")
    if (state := state_name(typed)) is None:
        problems.add(row, "state", f"{typed!r} is not a state. Write before, after or 0, 1, 2 ...")
    return state


def check_pairing(named: Iterable[tuple[Row, str | None]], problems: Problems) -> None:
    """Refuses what would silently lose a pair or make a false one, given each row's state."""
    items: dict[str, dict[str | None, Row]] = {}
    for row, state in named:
        items.setdefault(row.cells["item"], {}).setdefault(state, row)
    spellings: dict[str, dict[str | None, Row]] = {}
    for name, states in items.items():
        row, *_ = states.values()
        if len({state in PAIR for state in states if state}) > 1:
            problem = "this item mixes before and after with numbers. Use one or the other."
            problems.add([*states.values()][-1], "state", problem)
        # `Lunch` before and `lunch` after may be one plate. Two befores are two plates.
        others = spellings.setdefault(name.casefold(), states)
        if others is not states and not states.keys() & others.keys():
            other, *_ = others.values()
            problem = (
                f"{name!r} differs only in case from {other.cells['item']!r} in {other.place}. "
                "Spell them alike if they are one plate."
            )
            problems.add(row, "item", problem)


def folded(name: str) -> str:
    """As it is looked up in a table, whatever its letter case and spacing."""
    return " ".join(name.casefold().split())
