"""The table of pairs. It holds only the rows near the cursor, so a run's size does not matter."""

from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from perbite_core.store.board import Page, PairRow
from perbite_tui.figures import span
from perbite_tui.text import shown

_WIDE_COLUMNS = 110


class PairList(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown,space", "turn(1)"),
        Binding("pageup", "turn(-1)"),
        Binding("end,G", "move(1_000_000_000)"),
        Binding("home,g", "move(-1_000_000_000)"),
        Binding("enter", "screen.open"),
    ]

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.page: Page | None = None
        self.cursor = self.top = 0
        self.stopped = self.has_chamfer = False

    @property
    def shown_rows(self) -> int:
        return max(self.size.height - 1, 1)

    @property
    def selected(self) -> PairRow | None:
        return self._row(self.cursor)

    @property
    def lacks_rows(self) -> bool:
        last = min(self.top + self.shown_rows, self.page.total if self.page else 1) - 1
        return last >= 0 and not (self._row(self.top) and self._row(last))

    def show(self, page: Page, *, keep_place: bool) -> None:
        """With `keep_place`, the cursor stays on its pair as others move past it."""
        selected, self.page = self.selected, page
        ids = [row.first_id for row in page.rows]
        if keep_place and selected and self.cursor > 0 and selected.first_id in ids:
            shift = page.start + ids.index(selected.first_id) - self.cursor
            self.cursor, self.top = self.cursor + shift, self.top + shift
        self.action_move(0)

    def action_turn(self, pages: int) -> None:
        self.top += pages * self.shown_rows
        self.action_move(pages * self.shown_rows)

    def action_move(self, rows: int) -> None:
        total = self.page.total if self.page else 0
        self.cursor = max(min(self.cursor + rows, total - 1), 0)
        top = max(min(self.top, self.cursor, total - self.shown_rows), 0)
        self.top = max(top, self.cursor - self.shown_rows + 1)
        self.refresh()
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.action_move(0)

    def render(self) -> Text:
        if self.page is None or self.page.total == 0:
            return Text("  No pair matches. Esc shows them all." if self.page else "  Reading…")
        widths = self._widths()
        lines = [self._line({name: (name, "") for name in widths}, widths, " ", "bold underline")]
        for number in range(self.top, min(self.top + self.shown_rows, self.page.total)):
            cells = self._cells(row) if (row := self._row(number)) else {}
            if number == self.cursor:
                plain = {name: (text, "") for name, (text, _) in cells.items()}
                lines.append(self._line(plain, widths, ">", "reverse"))
            else:
                lines.append(self._line(cells, widths, " ", ""))
        return Text("\n", no_wrap=True).join(lines)

    def _row(self, number: int) -> PairRow | None:
        if self.page and 0 <= number - self.page.start < len(self.page.rows):
            return self.page.rows[number - self.page.start]
        return None

    def _widths(self) -> dict[str, int]:
        wide, rows = self.size.width >= _WIDE_COLUMNS, self.page.rows if self.page else []
        fixed = dict.fromkeys(("before ml", "after ml"), 15 if wide else 10) | {"ΔV ml": 6}
        if wide and any(row.consumed_low_ml is not None for row in rows):
            fixed["90% interval"] = 15
        fixed |= {"eaten": 5, "trend": 5}
        if self.has_chamfer:
            fixed["CD mm"] = 5
        free = max(self.size.width - sum(fixed.values()) - len(fixed) - 3, 12)
        item = min(free * 3 // 5, 40)
        return {"item": item} | fixed | {"flags": free - item}

    def _cells(self, row: PairRow) -> dict[str, tuple[str, str]]:
        sides = [(row.before_stage, row.before_ml), (row.after_stage, row.after_ml)]
        before, after = sides[::-1] if row.before_state == "after" else sides
        is_compared = row.consumed_share is not None
        flags = [row.review_status] if row.review_status else sorted(set(row.flags))
        states = f"{row.before_state}>{row.after_state} " if row.before_state.isdigit() else ""
        return {
            "item": ((states if row.after_state else "") + shown(row.item), ""),
            "before ml": self._side(*before),
            "after ml": self._side(*after),
            "ΔV ml": (_figure(row.consumed_ml, ".1f"), "bold"),
            "90% interval": (span(row.consumed_low_ml, row.consumed_high_ml) or "", ""),
            "eaten": (_figure(row.consumed_share, ".0%"), ""),
            "trend": ("GREW", "bold red") if row.grew else ("ok" * is_compared, "green"),
            "CD mm": (_figure(row.chamfer_mm, ".1f"), ""),
            "flags": (shown(flags), "green" if row.review_status else "yellow"),
        }

    def _side(self, stage: str | None, volume_ml: float | None) -> tuple[str, str]:
        if stage in ("done", None):
            return _figure(volume_ml, ".1f"), ""
        if stage == "failed":
            return "FAILED", "bold red"
        if stage == "queued":
            return "queued", "dim"
        return ("stopped", "dim") if self.stopped else (shown(stage), "italic cyan")

    def _line(
        self, cells: dict[str, tuple[str, str]], widths: dict[str, int], pointer: str, style: str
    ) -> Text:
        line = Text(pointer, style)
        for name, width in widths.items():
            text, cell_style = cells.get(name, ("", ""))
            if cell_len(text) > width:
                # Long names tend to differ at their ends.
                tail = text[-(width // 3) :] if name == "item" else ""
                text = f"{set_cell_size(text, max(width - 1 - cell_len(tail), 0))}…{tail}"
            fitted = set_cell_size(text, width) if name in ("item", "flags") else text.rjust(width)
            line.append(" " + fitted, cell_style or None)
        return line


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
