"""Results on stdout, and messages on stderr."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from perbite_tui.text import inert, printable, shown

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_PLAIN_ABOVE_ROWS = 300


def say(message: str) -> None:
    with suppress(OSError):  # The terminal was closed, or the log's disk is full.
        messages.print(printable(message))


def print_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], title: str = "") -> None:
    cells = [[shown(value) for value in row] for row in rows]
    numeric = [
        all(isinstance(row[n], int | float | Decimal | None) for row in rows)
        for n in range(len(columns))
    ]
    console, headings = Console(), [shown(column) for column in columns]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    fits = sum(min(width, 12) + 2 for width in widths) <= console.width
    if title:
        console.print(Text(title, "bold"))
    if console.is_terminal and fits and len(rows) <= _PLAIN_ABOVE_ROWS:
        heads = (
            Column(Text(h), justify="right" if n else "left", overflow="fold")
            for h, n in zip(headings, numeric, strict=True)
        )
        table = Table(
            *heads, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for row in cells:
            table.add_row(*map(Text, row))
        console.print(table)
        return
    # Rich lays out about a thousand rows a second, and would wrap lines that a pipe wants whole.
    for row in (headings, *cells):
        padded = (
            c.rjust(w) if n else c.ljust(w) for c, w, n in zip(row, widths, numeric, strict=True)
        )
        print("  ".join(padded).rstrip())


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(csv_row(columns))
    writer.writerows(map(csv_row, rows))


def csv_row(row: Sequence[Any]) -> list[Any]:
    cells = list(row)
    for position, value in enumerate(row):
        if type(value) is str:
            cells[position] = _csv_text(value)
        elif type(value) is list:
            cells[position] = _csv_text(", ".join(map(str, value)))
    return cells


@lru_cache(1024)
def _csv_text(text: str) -> str:
    return inert(printable(text))


def print_json(value: object) -> None:
    print(json.dumps(_plain(value), indent=2))


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
