"""The dashboard."""

from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen

from perbite_core.review.desk import Desk
from perbite_core.store.board import Board
from perbite_tui.dashboard.pairs import PairsScreen


class Dashboard(App[None]):
    TITLE = "PerBite"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
        #banner { height: auto; min-height: 3; margin-bottom: 1; }
        PairList, DataTable, Scroller { height: 1fr; }
        PairsScreen Input { display: none; }
        #outcome { height: auto; max-height: 12; }
        .status { height: 1; background: $panel; }
        .hints { height: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,ctrl+c", "quit"),
        Binding("a", "accuracy"),
        Binding("colon", "sql"),
        Binding("question_mark", "help"),
    ]

    def __init__(self, board: Board) -> None:
        super().__init__()
        self._board, self.desk = board, Desk(board.run, board.journal)
        self.animation_level = "none"  # Each frame would be sent over SSH.

    def get_default_screen(self) -> Screen[None]:
        return PairsScreen(self._board, self.desk)

    def action_accuracy(self) -> None:
        from perbite_tui.dashboard.accuracy import AccuracyScreen

        self.push_screen(AccuracyScreen(self._board))

    def action_sql(self) -> None:
        from perbite_tui.dashboard.sql import SqlScreen

        # Installed, so that it keeps its query and its results between visits.
        if not self.is_screen_installed("sql"):
            self.install_screen(SqlScreen(self._board.run), "sql")
        if self.get_screen("sql") not in self.screen_stack:
            self.push_screen("sql")

    def action_help(self) -> None:
        from perbite_tui.dashboard.help import HelpScreen

        self.push_screen(HelpScreen())
