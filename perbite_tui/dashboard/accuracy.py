"""The evaluation's tables and plots."""

from functools import partial
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from perbite_core.evaluation.figures import Point, agreement_points, read_figures
from perbite_core.store.board import Board
from perbite_tui.dashboard.base import Scroller, StoreScreen, heading, key_hints, table_of
from perbite_tui.dashboard.drawing import agreement_plot
from perbite_tui.figures import NO_TRUTH, has_truth, sections

_FOLLOW_EVERY_S = 5


class AccuracyScreen(StoreScreen):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,a", "app.pop_screen")]

    def __init__(self, board: Board) -> None:
        super().__init__()
        self._board, self._drawn = board, (-1, 0)

    def compose(self) -> ComposeResult:
        with Scroller():
            yield Static("Reading…", id="figures")
        yield key_hints("↑↓ scroll", "pgdn agreement and Chamfer", "esc back", "? help")

    def on_mount(self) -> None:
        self.set_interval(_FOLLOW_EVERY_S, self.on_resize)

    def on_resize(self) -> None:
        wanted = (self._board.version, self.size.width - 2)
        if wanted != self._drawn and "figures" not in self.awaited:
            self._drawn = wanted
            show = self.query_one("#figures", Static).update
            self.ask("figures", partial(self._read, wanted[1]), show, partial(self.say, "#figures"))

    def _read(self, width: int) -> Group:
        with self._board.journal.evaluation_cursor() as database:
            figures, points = read_figures(database), agreement_points(database, resolution=60)
        parts: list[RenderableType] = [] if has_truth(figures) else [Text(NO_TRUTH)]
        for number, section in enumerate(sections(figures)):
            parts += [heading(section.title), table_of(section)]
            if number == 0 and points:
                parts.append(_plots(points, min(width // 2 - 1, 60)))
        return Group(*parts)


def _plots(points: list[Point], width: int) -> Table:
    groups = {
        "Predicted ml: ● before, ○ after": [one for one in points if one.scope != "consumed"],
        "Predicted ml: ◆ consumed": [one for one in points if one.scope == "consumed"],
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_row(*(heading(title) for title, group in groups.items() if group))
    grid.add_row(
        *(
            agreement_plot(group, width, max(width * 3 // 10, 4))
            for group in groups.values()
            if group
        )
    )
    return grid
