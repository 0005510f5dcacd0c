"""A manifest's columns, and the bringing of its other layouts to one row an observation."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path

from perbite_core.errors import InputRefused
from perbite_core.inputs import quantities
from perbite_core.inputs.tables import Problems, Row

PORTION = {
    "served_g": quantities.SERVED_G,
    "density_g_per_ml": quantities.DENSITY,
    "kcal_per_100g": quantities.ENERGY,
}
NUMBERS = PORTION | {
    "plate_diameter_mm": quantities.PLATE_DIAMETER_MM,
    "plate_depth_mm": quantities.PLATE_DEPTH_MM,
    "focal_35mm": quantities.FOCAL_35MM,
    "true_volume_ml": quantities.VOLUME_ML,
}
OBSERVATIONS = ("image", "mesh", "video")
FILES = (*OBSERVATIONS, "food_mask", "plate_mask", "reference_mesh")
PAIR = ("before", "after")
PER_STATE = ("state", "food_mask", "plate_mask", "true_volume_ml", "reference_mesh")
_PLATE_HEADING = re.compile(r"(?:plate_?(diameter|depth)|(diameter))(?:_?(mm|cm|in|inches))?")


def long_form(source: Path, rows: list[Row], problems: Problems) -> list[Row]:
    """The rows under the standard column names, with a wide row made two."""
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
        meant = difflib.get_close_matches(heading, [*NUMBERS, *FILES[3:]], n=1, cutoff=0.88)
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

    if set(OBSERVATIONS) & set(headings):
        return rows
    if not set(PAIR) & set(headings):
        raise InputRefused(
            f"{source} names no photos. It needs the columns state and image, or before and after."
        )
    if unclear := [column for column in PER_STATE if column in headings]:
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
    shared = {column: text for column, text in row.cells.items() if column not in PAIR}
    for state in [state for state in PAIR if row.value(state)] or ["before"]:
        yield Row(
            row.place,
            shared | {"state": state, "image": row.cells.get(state, "")},
            {"image": state},
        )
