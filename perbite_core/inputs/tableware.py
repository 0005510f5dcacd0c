"""A study's table of tableware, and the pieces of it that an item names."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from perbite_core.errors import InputRefused
from perbite_core.inputs.columns import TABLEWARE
from perbite_core.inputs.naming import folded
from perbite_core.inputs.tables import Problems, Row, counted, read_table
from perbite_core.records.study import Piece
from perbite_core.vessels.vessel import Vessel

MAX_PIECES = 500
_LAYOUTS = (("name", "diameter_mm"), ("name", "length_mm"))
_SHAPES = {
    "round": "round|circle|circular",
    "oval": "oval|ellipse|elliptic(al)?",
    "square": "square",
    "rectangle": "rectangle|rectangular|rect|oblong",
}
_KINDS = {
    "plate": "(\\w+ )?plate|platter|saucer",
    "bowl": "(\\w+ )?bowl",
    "cup": "cup|mug|glass|beaker",
    "tray": "(\\w+ )?tray|(lunch ?)?box",
}
_EQUAL_SIDES = 0.03


@dataclass(frozen=True)
class Tableware:
    pieces: dict[str, Piece]
    """By folded name."""
    reading: list[str]

    def named(self, cell: str) -> tuple[Piece, ...]:
        """The pieces in a manifest's cell. A name may come twice, for two of a kind."""
        names = [cell] if folded(cell) in self.pieces else cell.split(";")
        for name in (name for name in names if name.strip() and folded(name) not in self.pieces):
            alike = difflib.get_close_matches(folded(name), self.pieces, n=1)
            hint = f"Did you mean {self.pieces[alike[0]].name!r}?" if alike else "Add it there."
            hint = "Part the names with `;`." if "," in name else hint
            raise InputRefused(f"{name.strip()!r} is not in the tableware table. {hint}")
        return tuple(self.pieces[folded(name)] for name in names if name.strip())


def read_tableware(path: Path) -> Tableware:
    problems, pieces = Problems(path), dict[str, Piece]()
    table = read_table(path, TABLEWARE, _LAYOUTS, problems)
    if len(table.rows) > MAX_PIECES:
        raise InputRefused(f"{path} has over {MAX_PIECES} pieces. Keep those that the study uses.")
    for row in table.rows:
        piece = _piece(row, problems)
        if piece and pieces.setdefault(folded(piece.name), piece) != piece:
            problems.add(row, "name", "this piece is listed twice, with different sizes. Keep one.")
    problems.refuse_if_any()
    return Tableware(pieces, table.described(counted(len(pieces), "piece"), "Not used"))


def _piece(row: Row, problems: Problems) -> Piece | None:
    shape = problems.parsed(row, "shape", lambda text: _chosen(text, _SHAPES))
    kind = problems.parsed(row, "kind", lambda text: _chosen(text, _KINDS))
    columns = ("diameter_mm", "length_mm", "width_mm")
    sides = sorted((row.numbers[one] for one in columns if one in row.numbers), reverse=True)
    unreadable = any(row.value(one) and one not in row.numbers for one in columns)
    if "name" not in row.cells:
        problems.add(row, "name", "it is empty. Name the piece.")
    if unreadable or "name" not in row.cells or (row.value("shape") and not shape):
        return None
    shape = shape or ("round" if "diameter_mm" in row.numbers else None)
    if problem := _misdescribed(shape, sides):
        problems.add(row, "shape", problem)
        return None
    length_mm, width_mm = sides[0], sides[-1]
    if shape in ("round", "square"):
        length_mm = width_mm = (length_mm + width_mm) / 2
    outline = shape if shape in ("round", "oval") else "cornered"
    outline = "round" if outline == "oval" and length_mm == width_mm else outline
    depth_mm, capacity_ml = (row.numbers.get(one) for one in ("depth_mm", "capacity_ml"))
    box = Vessel(
        length_mm, width_mm, depth_mm or 2.5 * width_mm, 50 if outline == "cornered" else 2
    )
    if depth_mm and depth_mm > 2.5 * width_mm:
        problems.add(row, "depth_mm", f"{depth_mm:g} mm is too deep for {width_mm:g} mm across.")
    elif capacity_ml and not (0.1 * bool(depth_mm) <= capacity_ml / box.prism_ml <= 1.02):
        problem = f"a piece of this size cannot hold {capacity_ml:g} ml. Check its sizes and units."
        problems.add(row, "capacity_ml", problem)
    return Piece(row.cells["name"], outline, length_mm, width_mm, depth_mm, capacity_ml, kind)


def _misdescribed(shape: str | None, sides: list[float]) -> str | None:
    if shape is None:
        return f"it is empty. Write one of: {', '.join(_SHAPES)}."
    if not sides or (len(sides) == 1 and shape in ("oval", "rectangle")):
        return f"{shape} needs " + (
            "diameter_mm." if shape == "round" else "length_mm and width_mm."
        )
    if shape in ("round", "square") and sides[0] > sides[-1] * (1 + _EQUAL_SIDES):
        return f"it is {shape}, yet {sides[0]:g} by {sides[-1]:g} mm. Correct one of the three."
    return None


def _chosen(text: str, choices: dict[str, str]) -> str:
    for name, spellings in choices.items():
        if re.fullmatch(spellings, folded(text)):
            return name
    raise InputRefused(f"{text!r} is none of: {', '.join(choices)}.")
