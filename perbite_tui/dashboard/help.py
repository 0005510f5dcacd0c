"""The keys, and what the columns mean."""

from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Static

from perbite_tui.dashboard.base import Scroller, key_hints

_ENTRIES = {
    "↑ ↓  j k": "Move. Also PgUp, PgDn, Home or g, End or G",
    "Enter": "Open the pair: pictures, evidence, clean-up, timings, errors",
    "y  e  u  p": "In an open pair: accept; all eaten; untouched; set the share eaten",
    "x  w  m  z": "Exclude; swap before and after; say that it is the same food; undo",
    "1-9  0": "Decide on one food, which r renames and i marks inedible; or on the meal",
    "/": "Search items, labels, flags and errors; Enter keeps the search",
    "s  r": "Sort by the next column; reverse the order",
    "f": "Show all, flagged and unreviewed, failed or running pairs",
    "a": "Accuracy against the truth, and the worst Chamfer distances",
    ":": "SQL, read-only",
    "Esc": "Go back, or clear the search and the filter",
    "q": "Go back, or quit. The run goes on",
    "": "",
    "before, after": "The volume, or the stage that the state is in",
    "0>1": "Which two states of a sequence the row compares",
    "ΔV, eaten": "What was eaten, in ml and as a share of what was there",
    "trend": "GREW where there is more food than before, beyond its interval",
    "CD": "The worse of the two Chamfer distances to the reference meshes",
    "flags": "Why it needs a look, or how it was reviewed",
}


class HelpScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark", "app.pop_screen")]

    def compose(self) -> ComposeResult:
        grid = Table.grid(padding=(0, 2))
        for key, meaning in _ENTRIES.items():
            grid.add_row(Text(key, "bold"), Text(meaning))
        yield Static("Keys and columns", classes="status")
        yield Scroller(Static(grid))
        yield key_hints("esc back")
