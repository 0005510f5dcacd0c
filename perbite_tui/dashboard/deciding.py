"""The decisions that need no picture, as keys."""

from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from perbite_core.store.reviews import Decision
from perbite_tui.text import shown

BINDINGS = [
    Binding(key, f"decide('{decision}')")
    for key, decision in {
        "y": "accept",
        "e": "all_eaten",
        "u": "untouched",
        "p": "share_eaten",
        "x": "exclude",
        "w": "swap",
        "m": "same_meal",
        "r": "rename",
        "i": "inedible",
        "z": "undo",
    }.items()
] + [Binding(str(number), f"choose({number})") for number in range(10)]
QUESTIONS = {
    "share_eaten": "How much of {} was eaten, in percent?",
    "exclude": "Why is {} to be excluded?",
    "rename": "What is {} to be called?",
}


class Question(ModalScreen[str]):
    DEFAULT_CSS = "Question { align: left bottom; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss('')")]

    def __init__(self, made: Decision) -> None:
        super().__init__()
        self._text = QUESTIONS[made.decision].format(shown(made.food or "the meal"))

    def compose(self) -> ComposeResult:
        yield Static(self._text, markup=False, classes="status")
        yield Input(placeholder="Enter decides, and Esc cancels", compact=True)

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self.dismiss(submitted.value.strip())


def answered(made: Decision, typed: str) -> Decision:
    if made.decision != "share_eaten":
        return (
            replace(made, note=typed) if made.decision == "exclude" else replace(made, name=typed)
        )
    try:
        return replace(made, share=float(typed.rstrip("% ").replace(",", ".")) / 100)
    except ValueError:
        return made
