"""A table of any kind, read into rows under its standard column names."""

import itertools
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from perbite_core.errors import InputRefused
from perbite_core.inputs import sheets
from perbite_core.inputs.headings import Column, Placed, column_name, place, seemingly_meant
from perbite_core.inputs.nutrients import nutrient_of, nutrient_quantity
from perbite_core.inputs.quantities import GROUPED
from perbite_core.inputs.sheets import Sheet, Unreadable

NUTRIENT = "NAME_per_100g"
"""In a layout, it stands for any nutrient's column."""
_SHOWN_PROBLEMS = 200
_SHOWN_NAMES = 10
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "-"}

_Lines = Iterator[tuple[int, Sequence[object]]]


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """Where a person would look for it, such as `row 7`."""
    cells: dict[str, str]
    """Only those that are filled."""
    headings: dict[str, str] | None = None
    """What the user calls a column, where that is not its name here."""
    numbers: dict[str, float] = field(default_factory=dict)
    """The cells that hold a quantity, each in its column's own unit."""

    def value(self, column: str) -> str | None:
        """A cell that holds a number or a path, where NA and its like mean that there is none."""
        text = self.cells.get(column, "")
        return None if text.lower() in _BLANKS else text


class Problems:
    """Everything wrong with an input, gathered so that the user can fix it in one go."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._found: dict[str, str] = {}

    def add(self, row: Row, column: str, problem: str) -> None:
        heading = (row.headings or {}).get(column, column)
        self._found[f"{row.place}, column {heading}: {problem}"] = row.place

    def parsed[Value](self, row: Row, column: str, parse: Callable[[str], Value]) -> Value | None:
        try:
            return None if (text := row.value(column)) is None else parse(text)
        except InputRefused as refusal:
            self.add(row, column, str(refusal))
            return None

    def refuse_if_any(self) -> None:
        if not self._found:
            return
        count = len(self._found)
        by_row = sorted(self._found.items(), key=lambda one: (len(one[1]), one[1]))
        lines = [line for line, _ in by_row[:_SHOWN_PROBLEMS]]
        if count > len(lines):
            lines.append(f"and {count - len(lines)} more.")
        heading = f"{self._source} has {count} problem{'s' * (count > 1)}:"
        raise InputRefused("\n  ".join([heading, *lines]))


@dataclass(frozen=True)
class Table:
    title: str
    """The file's name, and the sheet's."""
    rows: list[Row]
    names: list[str]
    """The name of each column and label, from left to right."""
    headings: dict[str, str]
    """The heading that gave each column. The other names are labels."""
    unread: list[str]
    """Further sheets that hold such a table, and cells under no heading."""

    def described(self, content: str, labels_are: str) -> list[str]:
        """How the table was read, for its author to check."""
        columns = (n if n == h else f"{h!r} as {n}" for n, h in self.headings.items())
        labels = [name for name in self.names if name not in self.headings]
        return [
            f"Read {self.title}: {content}.",
            f"  Columns: {', '.join(columns)}",
            *listed(f"  {labels_are}", labels, most=sheets.MAX_COLUMNS),
            *listed("  Not read", self.unread),
        ]


def listed(heading: str, names: Sequence[str], most: int = _SHOWN_NAMES) -> list[str]:
    """A note that gives the first few of the names, or no note if there are none."""
    more = f" and {len(names) - most} more" * (len(names) > most)
    return [f"{heading}: {', '.join(names[:most])}{more}"] if names else []


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def read_table(
    path: Path, columns: Sequence[Column], layouts: Sequence[Sequence[str]], problems: Problems
) -> Table:
    """The rows under the first line that gives all the columns of any one of the `layouts`.

    A number that cannot be used is added to `problems`. Anything worse is refused at once.
    """
    has_nutrients = any(column.name == "kcal_per_100g" for column in columns)
    try:
        found = (
            (sheet, *header)
            for sheet in sheets.sheets(path)
            if (header := _header(sheet, columns, layouts))
        )
        for sheet, headings, placed, lines in found:
            table = _table(path, sheet, headings, placed, lines)
            _refuse_lookalikes(path, table, headings, columns)
            for one in placed.values():
                _parse_numbers(table.rows, one, sheet.point_is_decimal, problems)
            for name in (name for name in table.names if name not in table.headings):
                if has_nutrients and (quantity := nutrient_quantity(name)):
                    nutrient = Placed(Column(name, name, quantity=quantity))
                    _parse_numbers(table.rows, nutrient, sheet.point_is_decimal, problems)
            if sheet.name is not None:
                table.unread.extend(f"sheet {other.name!r}" for other, *_ in found)
            return table
    except UnicodeDecodeError:
        raise InputRefused(
            f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as an xlsx workbook.'
        ) from None
    except (OSError, zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputRefused(f"{path} cannot be read as a table: {error}.") from None
    wanted = "; or ".join(", ".join(layout) for layout in layouts)
    raise InputRefused(
        f"{path} has no header row with: {wanted}. Add one, on a sheet that is not hidden, "
        "and close any quote above it."
    )


def _header(
    sheet: Sheet, columns: Sequence[Column], layouts: Sequence[Sequence[str]]
) -> tuple[list[str], dict[int, Placed], _Lines] | None:
    lines = enumerate(sheet.lines, start=1)
    for _, line in itertools.islice(lines, sheets.MAX_TITLE_ROWS):
        headings = [_tidy(cell) for cell in line]
        placed = place(headings[: 4 * sheets.MAX_COLUMNS], columns)
        given = {one.column.name for one in placed.values()}
        given |= {
            NUTRIENT for one in headings[: sheets.MAX_COLUMNS] if nutrient_of(column_name(one))
        }
        if any(given.issuperset(layout) for layout in layouts):
            return headings, placed, lines
    return None


def _table(
    path: Path, sheet: Sheet, headings: list[str], placed: dict[int, Placed], lines: _Lines
) -> Table:
    names = [
        placed[n].column.name if n in placed else column_name(h) for n, h in enumerate(headings)
    ]
    if sum(map(bool, names)) > sheets.MAX_COLUMNS:
        raise sheets.too_large(path)
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        both = (repr(h) for h, name in zip(headings, names, strict=True) if name == repeated[0])
        raise InputRefused(
            f"{path} has two columns for {repeated[0]}: {' and '.join(both)}. Rename or remove one."
        )
    written = {names[position]: headings[position] for position in placed}
    header = {name: column_name(h) for name, h in zip(names, headings, strict=True)}
    rows, problems, headless = [], Problems(path), set()
    for number, line in lines:
        texts = [_tidy(cell) for cell in line]
        cells = {name: text for name, text in zip(names, texts, strict=False) if name and text}
        if "item" in cells:  # Spaces that look alike must not part a pair.
            cells["item"] = " ".join(cells["item"].split())
        row = Row(f"row {number}", cells, written)
        for position, cell in enumerate(line):
            if isinstance(cell, Unreadable):
                name = names[position] if position < len(names) else ""
                problems.add(row, name or str(position + 1), cell.reason)
            elif texts[position] and position >= len(names):
                problem = "there are more cells than headings. Quote any that holds the separator."
                problems.add(row, str(len(names) + 1), problem)
            elif texts[position] and not names[position]:
                headless.add(position + 1)
        header_again = all(column_name(text) == header[name] for name, text in cells.items())
        if cells and not (header_again and len(cells) > 1):
            rows.append(row)
        if len(rows) > sheets.MAX_ROWS:
            raise sheets.too_large(path)
    problems.refuse_if_any()
    if not rows:
        raise InputRefused(f"{path} has a header but no rows.")
    title = path.name if sheet.name is None else f"{path.name}, sheet {sheet.name!r}"
    unread = [f"column {position}, which has no heading" for position in sorted(headless)]
    return Table(title, rows, [name for name in names if name], written, unread)


def _refuse_lookalikes(
    path: Path, table: Table, headings: list[str], columns: Sequence[Column]
) -> None:
    absent = [column for column in columns if column.name not in table.headings]
    for heading in headings:
        name = column_name(heading)
        if name in table.names and name not in table.headings:
            numeric = any(row.cells.get(name, "")[:1].isdigit() for row in table.rows)
            if meant := seemingly_meant(heading, absent, numeric):
                raise InputRefused(
                    f"{path} has a column {heading!r}, which cannot be placed. "
                    f"Name it {meant.name} if that is what it gives, or label_{name} if not."
                )


def _parse_numbers(
    rows: list[Row], placed: Placed, point_is_decimal: bool, problems: Problems
) -> None:
    name, quantity = placed.column.name, placed.column.quantity
    if quantity is None:
        return
    # One number such as 240.5 shows what a point means in its column.
    texts = (row.value(name) or "" for row in rows)
    point_is_decimal = point_is_decimal or any(
        "." in text[:-1] and "," not in text and not GROUPED.match(text) for text in texts
    )

    def parse(text: str) -> float:
        return quantity.parse(text, placed.unit, doubtful="," if point_is_decimal else ",.")

    for row in rows:
        if (number := problems.parsed(row, name, parse)) is not None:
            row.numbers[name] = number


def _tidy(cell: object) -> str:
    if cell is None or isinstance(cell, Unreadable):
        return ""
    return unicodedata.normalize("NFC", str(cell)).strip().strip("\ufeff\u200b\0")
