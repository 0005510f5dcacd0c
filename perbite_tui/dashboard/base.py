"""What the dashboard's screens share: asking the store without ever waiting for it."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import duckdb
from rich import box
from rich.table import Column, Table
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from perbite_core.errors import PerBiteError
from perbite_tui.figures import Section
from perbite_tui.text import printable, shown


class Answered(Message, bubble=False):
    def __init__(self, topic: str, ticket: int, deliver: Callable[[], None]) -> None:
        super().__init__()
        self.topic, self.ticket, self.deliver = topic, ticket, deliver


class StoreScreen(Screen[None]):
    def __init__(self) -> None:
        super().__init__()
        self._tickets: dict[str, int] = {}
        self.awaited: set[str] = set()
        """The topics whose last question has no answer yet."""

    def ask[Answer](
        self,
        topic: str,
        question: Callable[[], Answer],
        answered: Callable[[Answer], None],
        failed: Callable[[str], None],
    ) -> None:
        """Runs `question` in a thread. Only the answer to a topic's last question is delivered."""
        ticket = self._tickets[topic] = self._tickets.get(topic, 0) + 1
        self.awaited.add(topic)

        def work() -> None:
            if ticket != self._tickets[topic]:
                return
            try:
                deliver = partial(answered, question())
            except (PerBiteError, duckdb.Error, OSError) as error:
                deliver = partial(failed, str(error))
            self.post_message(Answered(topic, ticket, deliver))

        self.run_worker(work, thread=True)

    def on_answered(self, answer: Answered) -> None:
        if answer.ticket == self._tickets[answer.topic]:
            self.awaited.discard(answer.topic)
            answer.deliver()

    def say(self, selector: str, message: str) -> None:
        self.query_one(selector, Static).update(Text(printable(message)))


class Scroller(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down"),
        Binding("k", "scroll_up"),
    ]


def key_hints(*hints: str) -> Static:
    """Each hint is a key, a space and what it does."""
    line = Text(no_wrap=True)
    for key, _, meaning in (hint.partition(" ") for hint in hints):
        line.append(key, "bold reverse").append(f" {meaning}  ")
    return Static(line, classes="hints")


def table_of(section: Section) -> Table:
    columns = (
        Column(
            Text(shown(name)), justify="right" if section.is_numeric(n) else "left", overflow="fold"
        )
        for n, name in enumerate(section.columns)
    )
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for row in section.rows:
        table.add_row(*(Text(shown(value)) for value in row))
    return table


def heading(title: str) -> Text:
    return Text(f"\n{shown(title)}", "bold cyan")
