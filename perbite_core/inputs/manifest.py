"""A manifest or a folder, checked as a whole and turned into a `Study`."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perbite_core.errors import InputRefused
from perbite_core.inputs.columns import (
    FILES,
    MANIFEST,
    OBSERVATIONS,
    OF_A_PHOTO,
    PAIR,
    PER_STATE,
    PIECES,
    SERVING,
    TRUE_WEIGHTS,
    TRUTHS,
)
from perbite_core.inputs.files import FileFinder
from perbite_core.inputs.folders import folder_rows
from perbite_core.inputs.headings import place
from perbite_core.inputs.naming import check_pairing, item_of, state_of, state_order
from perbite_core.inputs.nutrients import nutrient_of
from perbite_core.inputs.tables import Problems, Row, counted, listed, read_table
from perbite_core.inputs.tableware import Tableware
from perbite_core.inputs.wide import long_form
from perbite_core.records.study import (
    MAX_STATES,
    MAX_VIEWS,
    PHOTO_SUFFIXES,
    VIDEO_SUFFIXES,
    Item,
    Piece,
    Serving,
    Sizes,
    State,
    Study,
    Truth,
    Video,
    View,
)

NO_SIZE = (
    "No size is given, so only the share eaten is measured, unless the photos show the card from "
    "`perbite marker`"
)
_COLUMNS = {column.name for column in MANIFEST} - set(PAIR)
_OF_A_VIEW = ("image", "focal_35mm", "depth_unit_mm", *OF_A_PHOTO)
_LAYOUTS = (
    ("item", "state", "image"),
    ("item", "state", "mesh"),
    ("item", "video"),
    ("before", "after"),
    ("item", "before"),
    ("item", "after"),
)


@dataclass(frozen=True, slots=True)
class _Entry:
    """A row with its numbers parsed and its files found."""

    row: Row
    values: dict[str, Any]


def read_study(
    source: Path,
    plate_diameter_mm: float | None = None,
    *,
    tableware: Tableware | None = None,
    camera_height_mm: float | None = None,
    estimates_scale: bool = False,
) -> Study:
    """The two lengths stand in wherever the manifest gives none."""
    problems, table = Problems(source), None
    if source.is_dir():
        rows, notes = folder_rows(source)
    elif source.suffix.lower() in (*PHOTO_SUFFIXES, *VIDEO_SUFFIXES):
        raise InputRefused(
            f"{source} is a single photo or video. Name the folder that holds it, or a manifest. "
            "For one plate's photos there is also `perbite measure`."
        )
    elif source.is_file():
        table = read_table(source, MANIFEST, _LAYOUTS, problems)
        rows, notes = long_form(source, table, problems), []
    else:
        raise InputRefused(f"There is no folder or manifest at {source}.")

    finder = FileFinder(source if source.is_dir() else source.parent)
    entries: dict[str, list[_Entry]] = {}
    for row in rows:
        entry = _entry(row, finder, problems)
        if name := item_of(row, problems):
            entries.setdefault(name, []).append(entry)
    named = ((one.row, one.values.get("state")) for own in entries.values() for one in own)
    check_pairing(named, problems)
    labels = [name for name in table.names if name not in table.headings] if table else []
    naming = next((labels[position] for position in place(labels, [PIECES])), None)
    usual = Sizes(plate_diameter_mm, None, camera_height_mm)
    items = tuple(
        _item(name, own, _sizes(own, usual, tableware, naming, problems), problems)
        for name, own in entries.items()
    )
    problems.refuse_if_any()
    alone = [item.name for item in items if len(item.states) == 1]
    notes += listed("Only one state, so no amount eaten", alone)
    if not estimates_scale:
        notes += listed(NO_SIZE, [item.name for item in items if not item.has_size])
    if naming and not tableware:
        notes.append(f"The column {naming} is only a label, as no --tableware table was given.")
    content = counted(len(items), "item")
    reading = table.described(content, "Labels") if table else [f"Read {source}: {content}."]
    reading += _defaults(list(entries.values()), usual, estimates_scale)
    return Study(items, tuple(notes), (*reading, *(tableware.reading if tableware else ())))


def _defaults(items: list[list[_Entry]], usual: Sizes, estimates_scale: bool) -> list[str]:
    """How many rows belong to an item that gives no size of its own."""
    diameter_mm, height_mm = usual.plate_diameter_mm, usual.camera_height_mm
    stand_ins = {
        "plate_diameter_mm": f"{diameter_mm:g} mm"
        if diameter_mm
        else "an estimate" * estimates_scale,
        "camera_height_mm": f"{height_mm:g} mm" if height_mm else "",
        "plate_depth_mm": "the tableware's, or else as the dish looks",
    }
    total, notes = len({entry.row.place for own in items for entry in own}), []
    for column, stand_in in stand_ins.items():
        lacking = (own for own in items if not any(column in entry.values for entry in own))
        if stand_in and (rows := {entry.row.place for own in lacking for entry in own}):
            notes.append(f"  Default {column}, {stand_in}: {len(rows)} of {counted(total, 'row')}")
    return notes


def _entry(row: Row, finder: FileFinder, problems: Problems) -> _Entry:
    values: dict[str, Any] = dict(row.numbers)
    values |= {column: problems.parsed(row, column, finder.find) for column in FILES}
    observations = [column for column in OBSERVATIONS if row.value(column)]
    if observations == ["video"]:
        for column in filter(row.value, PER_STATE):
            problems.add(row, column, "a video's states are found in it. Leave this empty.")
    else:
        values["state"] = state_of(row, problems)
    if (own := TRUE_WEIGHTS.get(values.get("state") or "")) and own.name in values:
        values.setdefault("true_weight_g", values[own.name])
    if len(observations) != 1:
        problems.add(row, "image", "give one of a photo, a mesh and a video.")
    elif observations == ["mesh"] and any(map(row.value, OF_A_PHOTO)):
        problems.add(row, "mesh", "masks and depth images belong to photos, not to a mesh.")
    return _Entry(row, {column: value for column, value in values.items() if value is not None})


def _sizes(
    entries: list[_Entry],
    usual: Sizes,
    tableware: Tableware | None,
    naming: str | None,
    problems: Problems,
) -> Sizes:
    """`naming` is the label that lists an item's tableware."""
    diameter_mm = _agreed(entries, "plate_diameter_mm", problems) or usual.plate_diameter_mm
    height_mm = _agreed(entries, "camera_height_mm", problems) or usual.camera_height_mm
    depth_mm = _agreed(entries, "plate_depth_mm", problems)
    if diameter_mm and depth_mm and depth_mm > 1.6 * diameter_mm:
        problem = f"{depth_mm:g} mm is too deep for a dish {diameter_mm:g} mm across."
        problems.add(entries[0].row, "plate_depth_mm", problem)
    if not tableware:
        return Sizes(diameter_mm, depth_mm, height_mm)
    # States may list different pieces, as when a bowl is taken away.
    named: Counter[Piece] = Counter()
    for entry in entries if naming else ():
        named |= Counter(problems.parsed(entry.row, str(naming), tableware.named) or ())
    pieces = sorted(named.elements(), key=lambda piece: piece.name) or tableware.pieces.values()
    return Sizes(diameter_mm, depth_mm, height_mm, tuple(pieces), is_listed=bool(named))


def _item(name: str, entries: list[_Entry], sizes: Sizes, problems: Problems) -> Item:
    given = (
        one for entry in entries for one in entry.row.numbers.items() if one[0] not in _COLUMNS
    )
    per_100g = {str(nutrient_of(column)): number for column, number in given}
    values = {column: _agreed(entries, column, problems) for column in SERVING}
    serving = Serving(**values, per_100g=per_100g)
    path = _agreed(entries, "video", problems)
    if path is None:
        return Item(name, _states(entries, problems), sizes, None, serving)
    for entry in (entry for entry in entries if not entry.row.value("video")):
        problems.add(
            entry.row, "item", "this item has a video already. Give this row another name."
        )
    video = Video(path, _agreed(entries, "focal_35mm", problems))
    places = tuple(State(state, labels=_labels(entries, problems)) for state in PAIR)
    return Item(name, places, sizes, video, serving)


def _states(entries: list[_Entry], problems: Problems) -> tuple[State, ...]:
    grouped: dict[str, list[_Entry]] = {}
    for entry in entries:
        if "state" in entry.values:
            grouped.setdefault(entry.values["state"], []).append(entry)
    if len(grouped) > MAX_STATES:
        problems.add(entries[-1].row, "state", f"an item may have at most {MAX_STATES} states.")
    return tuple(_state(name, grouped[name], problems) for name in sorted(grouped, key=state_order))


def _state(name: str, entries: list[_Entry], problems: Problems) -> State:
    views = dict.fromkeys(
        View(**{name: entry.values[name] for name in _OF_A_VIEW if name in entry.values})
        for entry in entries
        if "image" in entry.values
    )
    mesh = _agreed(entries, "mesh", problems)
    if mesh and views:
        problems.add(entries[-1].row, "mesh", "this state has both photos and a mesh. Keep one.")
    if len(views) > MAX_VIEWS:
        problems.add(entries[-1].row, "image", f"a state may have at most {MAX_VIEWS} photos.")
    truth = Truth(*(_agreed(entries, c, problems) for c in TRUTHS))
    return State(name, tuple(views), mesh, truth, _labels(entries, problems))


def _labels(entries: list[_Entry], problems: Problems) -> dict[str, str]:
    names = dict.fromkeys(c for entry in entries for c in entry.row.cells if c not in _COLUMNS)
    return {column: _agreed(entries, column, problems) for column in names}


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
                f"{row.cells.get(column, value)!r} conflicts with "
                f"{first.cells.get(column, given[0][1])!r} in {first.place}, "
                f"though both are item {row.cells['item']!r}. "
                "If these are two plates, give each a name of its own.",
            )
    return given[0][1] if given else None
