"""CSV and xlsx files as grids of cells, each as a spreadsheet program would show it."""

import csv
import datetime
import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from perbite_core.errors import InputRefused

MAX_ROWS = 1_000_000
MAX_COLUMNS = 500
MAX_TABLE_BYTES = 500_000_000
MAX_TITLE_ROWS = 50
_END = "\ue000"
"""A last line that no user types. An unclosed quote swallows it."""


@dataclass(frozen=True)
class Unreadable:
    """Stands in a cell whose value the file does not hold."""

    reason: str


_UNCLOSED = Unreadable(
    'a quote (") opens here and is not closed on its row, which hides the rows below. '
    "Close it or remove it."
)
_UNCALCULATED = Unreadable(
    "this formula has no stored value. Open the file in a spreadsheet program and save it."
)


@dataclass(frozen=True)
class Sheet:
    name: str | None
    """None for a text file, which is offered once for each separator."""
    lines: Iterable[Sequence[object]]
    point_is_decimal: bool = True


def sheets(path: Path) -> Iterator[Sheet]:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise too_large(path)
    return _workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _text(path)


def too_large(path: Path) -> InputRefused:
    return InputRefused(
        f"{path} is above the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS} columns or "
        f"{MAX_TABLE_BYTES // 10**6} MB. Split it into several."
    )


def _text(path: Path) -> Iterator[Sheet]:
    data = path.read_bytes()
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    filled_lines = re.finditer(r"\w[^\r\n]*", text)
    if any(itertools.islice(filled_lines, MAX_ROWS + MAX_TITLE_ROWS, None)):
        raise too_large(path)
    for separator in ",;\t|":
        yield Sheet(None, _records(text, separator), point_is_decimal=separator == ",")


def _records(text: str, separator: str) -> Iterator[Sequence[object]]:
    source = io.StringIO(f"{text}\n{_END}", newline="")
    widest = 0
    try:
        for record in csv.reader(source, delimiter=separator, skipinitialspace=True):
            if record != [_END]:
                yield [_UNCLOSED if _hides_rows(one, separator, widest) else one for one in record]
            widest = max(widest, len(record))
    except csv.Error:  # One cell grew past the reader's limit of 128 kB.
        yield [_UNCLOSED]


def _hides_rows(cell: str, separator: str, width: int) -> bool:
    """A later stray quote may close the cell. Prose, unlike a row, has spaces after its commas."""
    if "\n" not in cell and "\r" not in cell:
        return False
    counts = (line.count(separator) - line.count(f"{separator} ") for line in cell.splitlines()[1:])
    return cell.endswith(_END) or any(count >= max(width - 2, 1) for count in counts)


def _workbook(path: Path) -> Iterator[Sheet]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    with zipfile.ZipFile(content) as archive:
        if sum(member.file_size for member in archive.infolist()) > 2 * MAX_TABLE_BYTES:
            raise too_large(path)
        # Libraries that cannot calculate store 0 for each formula, and ask for a recalculation.
        zero_is_blank = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
        if sheet.sheet_state == "visible":
            yield Sheet(sheet.title, _cells(sheet, zero_is_blank))


def _cells(sheet: Any, zero_is_blank: bool) -> Iterator[Sequence[object]]:
    """Every cell of a merged range has the range's value."""
    merges, uncalculated = _layout(sheet, zero_is_blank)
    sheet.reset_dimensions()  # Some writers state a size that is too small.
    running: dict[int, tuple[int, object]] = {}
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        line = {n: _as_shown(c.value, c.number_format) for n, c in enumerate(cells, start=1)}
        line |= dict.fromkeys(uncalculated.get(number, ()), _UNCALCULATED)
        for left, right, bottom in merges.get(number, ()):
            columns = range(left, min(right, left + MAX_COLUMNS) + 1)
            running |= dict.fromkeys(columns, (bottom, line.get(left)))
        running = {column: one for column, one in running.items() if one[0] >= number}
        # A merge may reach below the table's last row.
        if any(value is not None for value in line.values()):
            line |= {column: value for column, (_, value) in running.items()}
        yield [line.get(column) for column in range(1, max(line, default=0) + 1)]


def _layout(
    sheet: Any, zero_is_blank: bool
) -> tuple[dict[int, list[tuple[int, int, int]]], dict[int, list[int]]]:
    """By row: the merged ranges that start in it, and its formulas without a stored value.

    openpyxl reports neither unless it holds the whole sheet in memory.
    """
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    merges: dict[int, list[tuple[int, int, int]]] = {}
    uncalculated: dict[int, list[int]] = {}
    with sheet._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}mergeCell"):
                left, top, right, bottom = range_boundaries(element.attrib["ref"])
                merges.setdefault(top, []).append((left, right, bottom))
            elif element.tag.endswith("}row"):
                for cell in element.iterfind("{*}c/{*}f/.."):
                    value = cell.findtext("{*}v")
                    is_empty_text = value == "" and cell.get("t") == "str"
                    if not (value or is_empty_text) or (value == "0" and zero_is_blank):
                        row, column = coordinate_to_tuple(cell.attrib["r"])
                        uncalculated.setdefault(row, []).append(column)
                element.clear()
    return merges, uncalculated


def _as_shown(value: object, number_format: str | None) -> object:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if not isinstance(value, int | float) or isinstance(value, bool):
        return value
    padded = re.fullmatch("0+", number_format or "")
    text = str(int(value)).zfill(len(padded[0]) if padded else 0) if value % 1 == 0 else str(value)
    # A format such as 0.0 "oz" shows a unit that the value lacks.
    unit = re.search(r'"\s*([a-zA-Z/]+)"$', number_format or "")
    return f"{text} {unit[1]}" if unit else text
