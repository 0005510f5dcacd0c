"""A manifest or a folder, checked as a whole and turned into a `Study`."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perbite_core.errors import InputRefused
from perbite_core.inputs import quantities
from perbite_core.inputs.files import FileFinder
from perbite_core.inputs.folders import folder_rows
from perbite_core.inputs.records import Item, State, Study, Truth, View
from perbite_core.inputs.tables import Problems, Row, read_table

MAX_VIEWS = 32
MAX_STATES = 1000
NUMBERS = {
    "plate_diameter_mm": quantities.PLATE_DIAMETER_MM,
    "plate_depth_mm": quantities.PLATE_DEPTH_MM,
    "focal_35mm": quantities.FOCAL_35MM,
    "true_volume_ml": quantities.VOLUME_ML,
}
FILES = ("image", "mesh", "food_mask", "plate_mask", "reference_mesh")
_COLUMNS = ("item", "state", "video", *NUMBERS, *FILES)
_PAIR = ("before", "after")
_PER_PHOTO = ("food_mask", "plate_mask", "true_volume_ml", "reference_mesh")
_PLATE_HEADING = re.compile(r"(?:plate_?(diameter|depth)|(diameter))(?:_?(mm|cm|in|inches))?")


@dataclass(frozen=True, slots=True)
class _Entry:
    """A row with its numbers parsed and its files found."""

    row: Row
    values: dict[str, Any]


def read_study(
    source: Path, plate_diameter_mm: float | None, *, needs_diameter: bool = True
) -> Study:
    """`plate_diameter_mm` stands in wherever the manifest gives none."""
    problems = Problems(source)
    if source.is_dir():
        if needs_diameter and plate_diameter_mm is None:
            raise InputRefused("A folder needs the plate's size: add, say, --plate-diameter 24cm.")
        rows, notes = folder_rows(source)
    elif source.is_file():
        rows, notes = _long_form(source, read_table(source, required=["item"]), problems), []
    else:
        raise InputRefused(f"There is no folder or manifest at {source}.")

    finder = FileFinder(source if source.is_dir() else source.parent)
    entries: dict[str, list[_Entry]] = {}
    for row in rows:
        entry = _entry(row, finder, problems)
        if "item" in row.cells:
            entries.setdefault(row.cells["item"], []).append(entry)
    _check_spellings(entries, problems)
    items = []
    for name, own in entries.items():
        diameter_mm = _agreed(own, "plate_diameter_mm", problems) or plate_diameter_mm
        depth_mm = _agreed(own, "plate_depth_mm", problems)
        if (
            diameter_mm is None
            and needs_diameter
            and not any(e.row.value("plate_diameter_mm") for e in own)
        ):
            problem = "no diameter. Fill it in, or give one for all plates with --plate-diameter."
            problems.add(own[0].row, "plate_diameter_mm", problem)
        if diameter_mm and depth_mm and depth_mm > 0.8 * diameter_mm:
            problem = f"{depth_mm:g} mm is too deep for a dish {diameter_mm:g} mm across."
            problems.add(own[0].row, "plate_depth_mm", problem)
        items.append(Item(name, _states(own, problems), diameter_mm, depth_mm))
    problems.refuse_if_any()
    return Study(tuple(items), tuple(notes))


def state_name(text: str) -> str | None:
    """`before`, `after` or a whole number, however it was typed; None if it is none of them."""
    if text.lower() in _PAIR:
        return text.lower()
    number = re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", text)
    return str(int(number[1])) if number else None


def state_order(name: str) -> int:
    return _PAIR.index(name) if name in _PAIR else int(name)


def _long_form(source: Path, rows: list[Row], problems: Problems) -> list[Row]:
    """One row a photo, under the standard column names."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row.cells))
    plate_units = {}
    for heading in headings:
        if plate := _PLATE_HEADING.fullmatch(heading):
            plate_units[heading] = f"plate_{plate[1] or plate[2]}_mm", plate[3] or "mm"
    standard = [column for column, _ in plate_units.values()]
    if len(set(standard)) < len(standard):
        raise InputRefused(f"{source} gives the plate's size twice: {', '.join(plate_units)}.")
    for heading in set(headings) - set(plate_units):
        # As a label, a misspelt column would be ignored without a word.
        meant = difflib.get_close_matches(heading, [*NUMBERS, *FILES[2:]], n=1, cutoff=0.88)
        if meant and meant[0] not in [*headings, *standard]:
            raise InputRefused(
                f"{source} has a column {heading}. Name it {meant[0]} or, if it is a label, "
                "something less alike."
            )
    for row in rows:
        for heading, (column, unit) in plate_units.items():
            if text := row.value(heading):
                bare = text[-1].isdigit() and unit != "mm"
                del row.cells[heading]
                row.cells[column] = f"{text} {unit}" if bare else text
            else:
                row.cells.pop(heading, None)

    if {"image", "mesh", "video"} & set(headings):
        return rows
    if not set(_PAIR) & set(headings):
        raise InputRefused(
            f"{source} names no photos. It needs the columns state and image, or before and after."
        )
    if unclear := [column for column in (*_PER_PHOTO, "state") if column in headings]:
        raise InputRefused(
            f"{source} has before and after on one row, so {unclear[0]} could mean either photo. "
            "Give each photo a row of its own, with the columns item, state and image."
        )
    first_rows: dict[str, Row] = {}
    for row in (row for row in rows if "item" in row.cells):
        first = first_rows.setdefault(row.cells["item"], row)
        if first.cells != row.cells:
            problem = f"{first.place} has this name too. Give each plate a name of its own."
            problems.add(row, "item", problem)
    return [photo for row in rows for photo in _photos_of_wide(row)]


def _photos_of_wide(row: Row) -> Iterator[Row]:
    shared = {column: text for column, text in row.cells.items() if column not in _PAIR}
    for state in [state for state in _PAIR if row.value(state)] or ["before"]:
        yield Row(
            row.place,
            shared | {"state": state, "image": row.cells.get(state, "")},
            {"image": state},
        )


def _entry(row: Row, finder: FileFinder, problems: Problems) -> _Entry:
    values: dict[str, Any] = {c: problems.parsed(row, c, kind.parse) for c, kind in NUMBERS.items()}
    values |= {column: problems.parsed(row, column, finder.find) for column in FILES}
    values["state"] = state_name(row.cells.get("state", ""))
    if "item" not in row.cells:
        problems.add(row, "item", "it is empty. Name the plate on each of its rows.")
    if row.value("video"):
        problems.add(row, "video", "videos cannot be measured. Save frames of it as photos.")
    elif values["state"] is None:
        typed = row.cells.get("state", "")
        problems.add(row, "state", f"{typed!r} is not a state. Write before, after or 0, 1, 2 ...")
    elif bool(row.value("image")) == bool(row.value("mesh")):
        problems.add(row, "image", "give either a photo or a mesh.")
    elif row.value("mesh") and (row.value("food_mask") or row.value("plate_mask")):
        problems.add(row, "mesh", "masks belong to photos, and this row has a mesh.")
    return _Entry(row, {column: value for column, value in values.items() if value is not None})


def _check_spellings(entries: dict[str, list[_Entry]], problems: Problems) -> None:
    """`Lunch` before and `lunch` after may be one plate or two."""
    seen: dict[str, list[_Entry]] = {}
    for name, own in entries.items():
        first = seen.setdefault(name.casefold(), own)
        states, others = ({entry.values.get("state") for entry in e} for e in (own, first))
        if not states & others:
            other = first[0].row
            problem = (
                f"{name!r} differs only in case from {other.cells['item']!r} in {other.place}. "
                "Spell them alike if they are one plate."
            )
            problems.add(own[0].row, "item", problem)


def _states(entries: list[_Entry], problems: Problems) -> tuple[State, ...]:
    grouped: dict[str, list[_Entry]] = {}
    for entry in entries:
        if "state" in entry.values:
            grouped.setdefault(entry.values["state"], []).append(entry)
    if len({name in _PAIR for name in grouped}) > 1:
        problems.add(entries[-1].row, "state", "this item mixes before and after with numbers.")
    if len(grouped) > MAX_STATES:
        problems.add(entries[-1].row, "state", f"an item may have at most {MAX_STATES} states.")
    return tuple(_state(name, grouped[name], problems) for name in sorted(grouped, key=state_order))


def _state(name: str, entries: list[_Entry], problems: Problems) -> State:
    label_names = dict.fromkeys(
        c for entry in entries for c in entry.row.cells if c not in _COLUMNS
    )
    labels = {column: _agreed(entries, column, problems) for column in label_names}
    views = dict.fromkeys(
        View(*(entry.values.get(c) for c in ("image", "focal_35mm", "food_mask", "plate_mask")))  # type: ignore[arg-type]
        for entry in entries
        if "image" in entry.values
    )
    mesh = _agreed(entries, "mesh", problems)
    if mesh and views:
        problems.add(entries[-1].row, "mesh", "this state has both photos and a mesh. Keep one.")
    if len(views) > MAX_VIEWS:
        problems.add(entries[-1].row, "image", f"a state may have at most {MAX_VIEWS} photos.")
    truth = Truth(*(_agreed(entries, c, problems) for c in ("true_volume_ml", "reference_mesh")))
    return State(name, tuple(views), mesh, truth, labels)


def _agreed(entries: list[_Entry], column: str, problems: Problems) -> Any:
    """The one value that the rows give; a row may leave it out."""
    cells = (
        (e.row, (e.values if column in _COLUMNS else e.row.cells).get(column)) for e in entries
    )
    given = [(row, value) for row, value in cells if value is not None]
    for row, value in given[1:]:
        if value != given[0][1]:
            first = given[0][0]
            problems.add(
                row,
                column,
                f"{row.cells[column]!r} conflicts with {first.cells[column]!r} in {first.place}, "
                f"though both are item {row.cells['item']!r}. "
                "If these are two plates, give each a name of its own.",
            )
    return given[0][1] if given else None
