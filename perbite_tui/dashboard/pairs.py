"""The first screen: progress, and a row for each pair."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from enum import Enum
from functools import partial
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, Static

from perbite_core.review.desk import Desk
from perbite_core.store.board import Board, Page, Progress, Selection, Sort
from perbite_tui.dashboard.banner import banner
from perbite_tui.dashboard.base import StoreScreen, key_hints
from perbite_tui.dashboard.pair_list import PairList

_SPARE_ROWS = 100
_LEAST_PAUSE_S = 0.5
_PAUSE_PER_REFRESH = 10
"""So that watching a large run takes little of the processor that the run needs."""


class PairsScreen(StoreScreen):
    AUTO_FOCUS = "PairList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "sort"),
        Binding("r", "reverse"),
        Binding("f", "filter"),
        Binding("slash", "search"),
        Binding("escape", "clear"),
    ]

    def __init__(self, board: Board, desk: Desk) -> None:
        super().__init__()
        self._board, self._desk, self._list = board, desk, PairList()
        self._selection, self._version = Selection(), 0
        self._progress: Progress | None = None

    def compose(self) -> ComposeResult:
        yield Static(id="banner")
        yield self._list
        yield Input(placeholder="Search items, labels, flags and errors", compact=True)
        yield Static(id="place", classes="status")
        yield key_hints(
            "enter open",
            "/ search",
            "s sort",
            "f filter",
            "a accuracy",
            ": SQL",
            "? help",
            "q quit",
        )

    def on_mount(self) -> None:
        self._refresh()

    def on_resize(self) -> None:
        if self._progress:
            text = banner(self._board.run.path.name, self._progress, self.size.width)
            self.query_one("#banner", Static).update(text)

    def _refresh(self) -> None:
        began = time.monotonic()

        def again() -> None:
            pause_s = min(_PAUSE_PER_REFRESH * (time.monotonic() - began), 5)
            self.set_timer(max(pause_s, _LEAST_PAUSE_S), self._refresh)

        def refreshed(progress: Progress) -> None:
            self._progress = progress
            self._list.stopped = progress.counts.phase == "stopped"
            self._list.has_chamfer = bool(progress.worst_chamfer)
            self._list.refresh()
            self.on_resize()
            if self._version != self._board.version:
                self._version = self._board.version
                self._fetch(keep_place="page" not in self.awaited)
            again()

        def failed(reason: str) -> None:
            # A run that ends or resumes replaces its journal's files.
            self.say("#banner", f"The run cannot be read just now. Trying again.\n{reason}")
            again()

        now = datetime.now(UTC).replace(tzinfo=None)
        self.ask("progress", partial(self._board.refresh, now), refreshed, failed)

    def _fetch(self, *, keep_place: bool) -> None:
        def fetched(page: Page) -> None:
            self._list.show(page, keep_place=keep_place)

        start, count = self._list.top - _SPARE_ROWS, self._list.shown_rows + 2 * _SPARE_ROWS
        if self._version:
            question = partial(self._board.page, self._selection, start, count)
            self.ask("page", question, fetched, partial(self.say, "#place"))

    def on_pair_list_moved(self) -> None:
        if self._list.lacks_rows and "page" not in self.awaited:
            self._fetch(keep_place=False)
        if page := self._list.page:
            chosen = self._selection
            order = "descending" if chosen.descending else "ascending"
            parts = [
                f"{min(self._list.cursor + 1, page.total):,} of {page.total:,}",
                f"showing {chosen.show.name.lower()}",
                f"by {chosen.sort.name.lower()}, {order}",
                *[f"matching “{chosen.search}”"] * bool(chosen.search),
            ]
            self.say("#place", " · ".join(parts))

    def _select(self, **changes: Any) -> None:
        if (selection := replace(self._selection, **changes)) != self._selection:
            self._selection, self._list.cursor, self._list.top = selection, 0, 0
            self._fetch(keep_place=False)

    def action_sort(self) -> None:
        sort = _after(self._selection.sort)
        self._select(sort=sort, descending=sort not in (Sort.MANIFEST, Sort.ITEM))

    def action_reverse(self) -> None:
        self._select(descending=not self._selection.descending)

    def action_filter(self) -> None:
        self._select(show=_after(self._selection.show))

    def action_search(self) -> None:
        search = self.query_one(Input)
        search.display = True
        self.set_focus(search)

    def on_input_changed(self, changed: Input.Changed) -> None:
        self._select(search=changed.value.strip())

    def on_input_submitted(self) -> None:
        self.query_one(Input).display = False
        self.set_focus(self._list)

    def action_clear(self) -> None:
        self.query_one(Input).clear()
        self.on_input_submitted()
        self._select(show=Selection().show, search="")

    def action_open(self) -> None:
        from perbite_tui.dashboard.detail import DetailScreen

        if row := self._list.selected:
            self.app.push_screen(DetailScreen(self._board, self._desk, row))


def _after[Choice: Enum](choice: Choice) -> Choice:
    choices = list(type(choice))
    return choices[(choices.index(choice) + 1) % len(choices)]
