"""Every relation of a run, with a data dictionary, as CSV, Parquet or a workbook."""

import csv
import io
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb

from perbite_core.store.dictionary import data_dictionary
from perbite_core.store.folder import RunFolder
from perbite_core.store.sql_text import literal
from perbite_tui.output import csv_row
from perbite_tui.text import printable

SHEET_ROWS = 1_048_575
"""Excel's limit, less the heading."""
_FIRST = ("pairs", "states", "intake", "food_intake", "dishes", "dish_intake", "metrics")
Rows = Iterable[Sequence[Any]]


def write_tables(
    run: RunFolder, database: duckdb.DuckDBPyConnection, folder: Path, suffix: str
) -> None:
    dictionary = data_dictionary(database, run.record())
    names = list(dict.fromkeys([*_FIRST, *(row[0] for row in dictionary.rows)]))
    tables = ((name, *_read(database, name)) for name in names)
    described = ("dictionary", dictionary.columns, dictionary.rows)
    if suffix == "xlsx":
        _write_workbook(folder / "results.xlsx", itertools.chain(tables, [described]))
        return
    write_csv(folder / "dictionary.csv", dictionary.columns, dictionary.rows)
    for name in names:
        path = folder / f"{name}.{suffix}"
        if suffix == "csv":
            write_csv(path, *_read(database, name))
        else:
            database.execute(f"COPY {name} TO {literal(path)} (FORMAT parquet)")


def write_csv(path: Path, columns: Sequence[str], rows: Rows) -> None:
    # Without the byte-order mark, Excel misreads accented names.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(csv_row, itertools.chain([columns], rows)))


def _read(database: duckdb.DuckDBPyConnection, relation: str) -> tuple[list[str], Rows]:
    result = database.execute(f"FROM {relation}")
    batches = iter(lambda: result.fetchmany(5000), [])
    rows: Rows = itertools.chain.from_iterable(batches)
    if any(column[1].id == "list" for column in result.description):
        rows = ([_flat(one) if type(one) is list else one for one in row] for row in rows)
    return [column[0] for column in result.description], rows


def _flat(values: list[object]) -> str:
    return ", ".join(one if isinstance(one, str) else json.dumps(one) for one in values)


def _write_workbook(path: Path, tables: Iterable[tuple[str, Sequence[str], Rows]]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    def cells(row: Sequence[Any]) -> Iterator[Any]:
        for value in row:
            if isinstance(value, str):
                # Typed as text, or openpyxl would make a formula of `=1+1`.
                value = WriteOnlyCell(sheet, printable(value).translate({0xFFFE: "?", 0xFFFF: "?"}))
                value.data_type = "s"
            yield value

    book = openpyxl.Workbook(write_only=True)
    for name, columns, rows in tables:
        sheet = _new_sheet(book, name, columns)
        sheet.append(cells(columns))
        for count, row in enumerate(rows):
            if count and count % SHEET_ROWS == 0:
                sheet = _new_sheet(book, f"{name} {count // SHEET_ROWS + 1}", columns)
                sheet.append(cells(columns))
            sheet.append(cells(row))
    # Through memory, as a zip file that fails on the disk reports it a second time when collected.
    book.save(packed := io.BytesIO())
    path.write_bytes(packed.getvalue())


def _new_sheet(book: Any, name: str, columns: Sequence[str]) -> Any:
    from openpyxl.utils import get_column_letter

    sheet = book.create_sheet(name)
    sheet.freeze_panes = "A2"
    for number, column in enumerate(columns, start=1):
        sheet.column_dimensions[get_column_letter(number)].width = max(len(column) + 2, 14)
    return sheet
