"""A manifest with before and after on one row, brought to one row for each photo."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from perbite_core.errors import InputRefused
from perbite_core.inputs.columns import OBSERVATIONS, PAIR, PER_STATE
from perbite_core.inputs.tables import Problems, Row, Table


def long_form(source: Path, table: Table, problems: Problems) -> list[Row]:
    if table.headings.keys() & OBSERVATIONS:
        return table.rows
    if unclear := [table.headings[column] for column in PER_STATE if column in table.headings]:
        instead = "Give each photo a row of its own, with the columns item, state and image."
        if unclear == [table.headings.get("true_weight_g")]:
            instead = "Name it true_weight_before_g or true_weight_after_g."
        raise InputRefused(
            f"{source} has before and after on one row, so {unclear[0]} could mean either photo. "
            + instead
        )
    if "item" not in table.headings:
        _name_items(table)
    first_rows: dict[str, Row] = {}
    for row in (row for row in table.rows if "item" in row.cells):
        first = first_rows.setdefault(row.cells["item"], row)
        if first.cells != row.cells:
            problem = f"{first.place} has this name too. Give each plate a name of its own."
            problems.add(row, "item", problem)
    return [photo for row in table.rows for photo in _photos(row)]


def _name_items(table: Table) -> None:
    """By the labels that lead a row, or else its first photo, so that sorting renames nothing."""
    leading = list(takewhile(lambda name: name not in table.headings, table.names))
    taken: dict[str, dict[str, str]] = {}
    for row in table.rows:
        photo = PureWindowsPath(row.value("before") or row.value("after") or row.place)
        name = " ".join(" ".join(row.cells.get(one, "") for one in leading).split()) or photo.stem
        if taken.setdefault(name, dict(row.cells)) != row.cells:
            name = f"{name} ({row.place})"
        row.cells["item"] = name


def _photos(row: Row) -> Iterator[Row]:
    shared = {column: text for column, text in row.cells.items() if column not in PAIR}
    headings = row.headings or {}
    for state in [state for state in PAIR if row.value(state)] or ["before"]:
        cells = shared | {"state": state, "image": row.cells.get(state, "")}
        yield Row(row.place, cells, headings | {"image": headings.get(state, state)}, row.numbers)
