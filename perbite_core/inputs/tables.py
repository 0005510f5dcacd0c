"""CSV and xlsx files as people save them, read into rows of text under tidy column names."""

import csv
import datetime
import io
import itertools
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from perbite_core.errors import InputRefused

MAX_ROWS = 1_000_000
MAX_COLUMNS = 500
MAX_TABLE_BYTES = 500_000_000
_HEADER_SEARCH_ROWS = 50
_SHOWN_PROBLEMS = 200
_SHOWN_NAMES = 10
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "-"}
Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """Where a person would look for it, such as `row 7`."""
    cells: dict[str, str]
    """Only those that are filled."""
    headings: dict[str, str] | None = None
    """What the user calls a column, where that is not its name here."""

    def value(self, column: str) -> str | None:
        """A cell that holds a number or a path, where NA and its like mean that there is none."""
        text = self.cells.get(column, "")
        return None if text.lower() in _BLANKS else text


class Problems:
    """Everything wrong with an input, gathered so that the user can fix it in one go."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._found: dict[str, None] = {}

    def add(self, row: Row, column: str, problem: str) -> None:
        heading = (row.headings or {}).get(column, column)
        self._found[f"{row.place}, column {heading}: {problem}"] = None

    def parsed(self, row: Row, column: str, parse: Callable[[str], Value]) -> Value | None:
        try:
            return None if (text := row.value(column)) is None else parse(text)
        except InputRefused as refusal:
            self.add(row, column, str(refusal))
            return None

    def refuse_if_any(self) -> None:
        if not self._found:
            return
        count = len(self._found)
        lines = list(itertools.islice(self._found, _SHOWN_PROBLEMS))
        if count > len(lines):
            lines.append(f"and {count - len(lines)} more.")
        heading = f"{self._source} has {count} problem{'s' * (count > 1)}:"
        raise InputRefused("\n  ".join([heading, *lines]))


def listed(heading: str, names: Sequence[str]) -> list[str]:
    """A note that gives the first few of the names, or no note if there are none."""
    more = f" and {len(names) - _SHOWN_NAMES} more" * (len(names) > _SHOWN_NAMES)
    return [f"{heading}: {', '.join(names[:_SHOWN_NAMES])}{more}"] if names else []


def column_name(heading: str) -> str:
    """`Plate diameter (mm)` is `plate_diameter_mm`."""
    return re.sub(r"[\s\-()\[\]_.:*]+", "_", heading.lower()).strip("_")


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """The rows under the first line that names every `required` column."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise _too_large(path)
        readings = _sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _texts(path)
        for lines in readings:
            numbered = enumerate(lines, start=1)
            for _, line in itertools.islice(numbered, _HEADER_SEARCH_ROWS):
                names = [column_name(_tidy(cell)) for cell in line]
                if set(required) <= set(names):
                    return _rows(path, names, numbered)
    except UnicodeDecodeError:
        raise InputRefused(
            f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as an xlsx workbook.'
        ) from None
    except (OSError, csv.Error, zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputRefused(f"{path} cannot be read as a table: {error}.") from None
    raise InputRefused(f"{path} has no header row with: {', '.join(required)}. Add one.")


def _texts(path: Path) -> Iterator[Iterable[Sequence[object]]]:
    data = path.read_bytes()
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    filled_lines = re.finditer(r"\w[^\r\n]*", text)
    if any(itertools.islice(filled_lines, MAX_ROWS + _HEADER_SEARCH_ROWS, None)):
        raise _too_large(path)
    for delimiter in ",;\t|":
        yield csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _sheets(path: Path) -> Iterator[Iterable[Sequence[object]]]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > 2 * MAX_TABLE_BYTES:
            raise _too_large(path)
    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some writers state a size that is too small.
        yield (
            [_as_shown(cell.value, cell.number_format) for cell in line]
            for line in sheet.iter_rows()
        )


def _as_shown(value: object, number_format: str | None) -> object:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        padded = re.fullmatch("0+", number_format or "")
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return value


def _rows(path: Path, names: list[str], lines: Iterator[tuple[int, Sequence[object]]]) -> list[Row]:
    if sum(map(bool, names)) > MAX_COLUMNS:
        raise _too_large(path)
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputRefused(f"{path} has two columns named {repeated[0]}. Rename or remove one.")
    rows, problems = [], Problems(path)
    for number, line in lines:
        texts = [_tidy(cell) for cell in line]
        cells = {name: text for name, text in zip(names, texts, strict=False) if name and text}
        if "item" in cells:  # Spaces that look alike must not part a pair.
            cells["item"] = " ".join(cells["item"].split())
        row = Row(f"row {number}", cells)
        if any(texts[len(names) :]):
            problem = "there are more cells than headings. Quote any that holds the separator."
            problems.add(row, str(len(names) + 1), problem)
        header_again = all(column_name(text) == name for name, text in cells.items())
        if cells and not (header_again and len(cells) > 1):
            rows.append(row)
        if len(rows) > MAX_ROWS:
            raise _too_large(path)
    problems.refuse_if_any()
    if not rows:
        raise InputRefused(f"{path} has a header but no rows.")
    return rows


def _tidy(cell: object) -> str:
    return (
        ""
        if cell is None
        else unicodedata.normalize("NFC", str(cell)).strip().strip("\ufeff\u200b\0")
    )


def _too_large(path: Path) -> InputRefused:
    return InputRefused(
        f"{path} is above the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS} columns or "
        f"{MAX_TABLE_BYTES // 10**6} MB. Split it into several."
    )
