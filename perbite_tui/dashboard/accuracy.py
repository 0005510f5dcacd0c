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
from perbite_core.store.relations import connect
from perbite_tui.dashboard.base import Scroller, StoreScreen, heading, key_hints, table_of
from perbite_tui.dashboard.drawing import agreement_plot
from perbite_tui.figures import AS_MEASURED, NO_TRUTH, has_truth, sections

_FOLLOW_EVERY_S = 5
_PLOTTED_AFTER = {"Weight error": "g", "Volume error": "ml"}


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
        with connect(self._board.run) as database:
            figures = read_figures(database)
            points = agreement_points(database, figures, resolution=60)
        parts: list[RenderableType] = [Text(AS_MEASURED if has_truth(figures) else NO_TRUTH)]
        for section in sections(figures):
            parts += [heading(section.title), table_of(section)]
            if (unit := _PLOTTED_AFTER.get(section.title, "")) in points:
                parts.append(_plots(points[unit], unit, min(width // 2 - 1, 60)))
        return Group(*parts)


def _plots(points: list[Point], unit: str, width: int) -> Table:
    groups = {
        f"Predicted {unit}: ● before, ○ after": [one for one in points if one.scope != "consumed"],
        f"Predicted {unit}: ◆ consumed": [one for one in points if one.scope == "consumed"],
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_row(*(heading(title) for title, group in groups.items() if group))
    grid.add_row(
        *(
            agreement_plot(group, unit, width, max(width // 4, 4))
            for group in groups.values()
            if group
        )
    )
    return grid
