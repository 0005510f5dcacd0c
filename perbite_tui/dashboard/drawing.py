"""Pictures and plots in terminal cells."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from rich.color import Color
from rich.style import Style
from rich.text import Text

from perbite_core.evaluation.figures import Point
from perbite_tui.axes import Axis

if TYPE_CHECKING:
    from PIL.Image import Image

MARKS = {"before": ("●", "cyan"), "after": ("○", "yellow"), "consumed": ("◆", "magenta")}


def half_cells(picture: Image) -> Text:
    """Two pixels a cell, which any colour terminal can show, through tmux and SSH too."""
    data, row_bytes = picture.tobytes(), 3 * picture.width
    text = Text(no_wrap=True)
    for row in range(0, picture.height - 1, 2):
        for top in range(row * row_bytes, (row + 1) * row_bytes, 3):
            upper, lower = (Color.from_rgb(*data[at : at + 3]) for at in (top, top + row_bytes))
            text.append("▀", Style.from_color(upper, lower))
        text.append("\n")
    text.rstrip()
    return text


class Plot:
    def __init__(self, x: Axis, y: Axis, width: int, height: int) -> None:
        self._x, self._y = x, y
        self._margin = max(len(f"{tick:g}") for tick in (y.low, y.high))
        self._width = max(width - self._margin - 1, 2)
        self._cells = [[(" ", "")] * self._width for _ in range(height)]

    def mark(self, x: float, y: float, symbol: str, style: str) -> None:
        row = round((1 - self._y.share(y)) * (len(self._cells) - 1))
        self._cells[row][round(self._x.share(x) * (self._width - 1))] = symbol, style

    def line(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        for along in (step / self._width for step in range(self._width + 1)):
            x, y = (a + (b - a) * along for a, b in zip(start, end, strict=True))
            self.mark(x, y, "·", "dim")

    def text(self, x_name: str) -> Text:
        labels = {0: f"{self._y.high:g}", len(self._cells) - 1: f"{self._y.low:g}"}
        text = Text(no_wrap=True)
        for number, cells in enumerate(self._cells):
            text.append(labels.get(number, "").rjust(self._margin) + "│")
            text.append_tokens((symbol, style or None) for symbol, style in cells).append("\n")
        low, high, indent = f"{self._x.low:g}", f"{self._x.high:g}", " " * self._margin
        between = x_name.center(self._width - len(low) - len(high))
        return text.append(f"{indent}└{'─' * self._width}\n{indent} {low}{between}{high}")


def agreement_plot(points: Sequence[Point], unit: str, width: int, height: int) -> Text:
    axis = Axis.over(value for one in points for value in (one.true, one.predicted))
    plot = Plot(axis, axis, width, height)
    plot.line((axis.low, axis.low), (axis.high, axis.high))
    for one in points:
        plot.mark(one.true, one.predicted, *MARKS[one.scope])
    return plot.text(f"true {unit}")


def depletion_plot(
    times: Sequence[float],
    volumes_ml: Sequence[float | None],
    true_ml: Sequence[float | None],
    x_name: str,
    width: int,
) -> Text:
    measured, true = (
        [(time, ml) for time, ml in zip(times, series, strict=True) if ml is not None]
        for series in (volumes_ml, true_ml)
    )
    x = Axis(min(times), max(max(times), min(times) + 1))
    plot = Plot(x, Axis.over(ml for _, ml in measured + true), width, 9)
    for start, end in pairwise(measured):
        plot.line(start, end)
    for series, mark in ((true, ("+", "yellow")), (measured, ("●", "cyan"))):
        for point in series:
            plot.mark(*point, *mark)
    return plot.text(x_name)
