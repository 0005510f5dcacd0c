"""A pane for the user's own SQL: read-only, and interruptible."""

import threading
import time
from functools import partial
from typing import ClassVar

import duckdb
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import DataTable, Input, Static

from perbite_core.errors import PerBiteError
from perbite_core.store.folder import RunFolder
from perbite_core.store.queries import Table, select
from perbite_core.store.relations import connect
from perbite_tui.dashboard.base import StoreScreen, key_hints
from perbite_tui.text import shown

MOST_ROWS = 200
_MOST_CELLS = 3000
_MOST_CHARACTERS = 200


class SqlScreen(StoreScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back"),
        Binding("ctrl+c", "interrupt", priority=True),
    ]

    def __init__(self, run: RunFolder) -> None:
        super().__init__()
        self._run, self._has_log = run, False
        self._database: duckdb.DuckDBPyConnection | None = None
        self._interrupted, self._idle = threading.Event(), threading.Event()
        self._idle.set()

    def compose(self) -> ComposeResult:
        yield Input(placeholder="SELECT item, consumed_ml FROM pairs", select_on_focus=False)
        yield Static(
            "Relations: states, pairs, metrics and more. SHOW TABLES lists them.", id="outcome"
        )
        yield DataTable[Text](cursor_type="row")
        yield key_hints("enter run", "tab results", "esc interrupt, or back", "ctrl+q quit")

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        if "query" in self.awaited:
            return
        self._interrupted.clear()
        self.say("#outcome", "Running. Esc interrupts it.")
        show = partial(self._show, time.monotonic())
        self.ask("query", partial(self._query, submitted.value), show, self._refused)

    def _query(self, sql: str) -> Table:
        self._idle.clear()
        try:
            if not self._database or self._has_log != self._run.review_log.exists():
                self._has_log = self._run.review_log.exists()
                self._database = connect(self._run, lasting=True)
            if self._interrupted.is_set():
                raise PerBiteError("Interrupted.")
            return select(self._database, sql, most_rows=MOST_ROWS + 1)
        finally:
            self._idle.set()

    def _show(self, began: float, table: Table) -> None:
        rows = table.rows[: min(MOST_ROWS, max(_MOST_CELLS // len(table.columns), 1))]
        grid: DataTable[Text] = self.query_one(DataTable).clear(columns=True)
        grid.add_columns(*(Text(shown(name)) for name in table.columns))
        grid.add_rows([Text(shown(value)[:_MOST_CHARACTERS]) for value in row] for row in rows)
        count = f"{len(rows)} row{'s' * (len(rows) != 1)}"
        if len(rows) < len(table.rows):
            count = f"The first {count} (`perbite sql` prints all)"
        self.say("#outcome", f"{count} in {time.monotonic() - began:.2f} s.")

    def _refused(self, reason: str) -> None:
        self.query_one(DataTable).clear(columns=True)
        self.say("#outcome", "Interrupted." if self._interrupted.is_set() else reason)

    def action_back(self) -> None:
        if "query" in self.awaited:
            self.action_interrupt()
        else:
            self.app.pop_screen()

    def action_interrupt(self) -> None:
        def insist() -> None:
            # An interrupt that comes just before the query starts is lost.
            while not self._idle.wait(0.02):
                if self._database:
                    self._database.interrupt()

        self._interrupted.set()
        threading.Thread(target=insist).start()

    def on_unmount(self) -> None:
        self.action_interrupt()
