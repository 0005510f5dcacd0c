"""One pair: its volumes, its pictures and how they came about."""

import json
from functools import cached_property, partial
from typing import Any, ClassVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from perbite_core.review.desk import Desk
from perbite_core.store.board import Board, PairRow
from perbite_core.store.details import StateRecord
from perbite_core.store.eaten import eaten
from perbite_core.store.meal import MealRelations, Records
from perbite_core.store.reviews import Decision
from perbite_tui.dashboard import deciding
from perbite_tui.dashboard.base import Scroller, StoreScreen, heading, key_hints, table_of
from perbite_tui.dashboard.drawing import depletion_plot, half_cells
from perbite_tui.figures import Section, span
from perbite_tui.text import printable, shown

_SCALE = (
    "scale_source plate_diameter_mm plate_depth_mm plate_depth_source focal_35mm focal_source "
    "elevation_deg"
)
_RESULT = (
    "status stage volume_ml 90%_interval_ml raw_volume_ml inedible_ml true_volume_ml chamfer_mm "
    "chamfer_to_reference_mm chamfer_from_reference_mm frame_time_s flags"
)
_FOODS = {
    "key": "key",
    "food": "food",
    "before_ml": "before ml",
    "after_ml": "after ml",
    "eaten": "eaten",
    "consumed_g": "g",
    "wasted_g": "wasted g",
    "consumed_kcal": "kcal",
    "": "",
}


class DetailScreen(StoreScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,left", "app.pop_screen"),
        *deciding.BINDINGS,
    ]

    def __init__(self, board: Board, desk: Desk, row: PairRow) -> None:
        super().__init__()
        self._board, self._row, self._version = board, row, 0
        self._desk, self._listed = desk, list[str]()
        self._food: str | None = None
        self._pictured: object = None

    def compose(self) -> ComposeResult:
        yield Static(Text(shown(self._row.item), "bold"), classes="status")
        with Scroller():
            yield Static("Reading…", id="summary")
            yield Static(id="foods")
            yield Static(id="pictures")
            yield Static(id="facts")
        yield Static(id="decided", classes="status")
        yield key_hints(
            "y accept", "e all eaten", "u untouched", "z undo", "esc back", "? more keys"
        )

    def on_mount(self) -> None:
        self._follow()
        self.set_interval(2, self._follow)

    def on_resize(self) -> None:
        if self._pictured:
            self._version = 0
            self._follow()

    def _follow(self) -> None:
        if self._version != self._board.version and "states" not in self.awaited:
            self._version = self._board.version
            question = partial(self._board.journal.item_states, self._row.item)
            self.ask("states", question, self._show, partial(self.say, "#summary"))

    def action_choose(self, number: int) -> None:
        self._food = self._listed[number - 1] if 0 < number <= len(self._listed) else None
        self.say("#decided", f"Deciding on {shown(self._food or 'the whole meal')}")

    def action_decide(self, decision: str) -> None:
        def decided(_: None) -> None:
            self._version = 0
            self._follow()

        def decide(made: Decision) -> None:
            # A topic of its own, as only a topic's last question is sure to be asked.
            work = partial(self._desk.decide, self._row.item, made)
            self.ask(f"decide {id(work)}", work, decided, partial(self.say, "#decided"))

        made = Decision(decision, None if decision in ("swap", "same_meal") else self._food)
        if decision not in deciding.QUESTIONS:
            return decide(made)
        self.app.push_screen(
            deciding.Question(made),
            lambda typed: decide(deciding.answered(made, typed)) if typed else None,
        )
        return None

    @cached_property
    def _relations(self) -> MealRelations:
        return MealRelations(self._board.run.record())

    def _read_foods(self, states: list[StateRecord]) -> tuple[Records, list[str]]:
        """With the decisions, and those in words."""
        if not self._desk.entries(self._row.item):
            return self._relations.rows(states, "food_intake")[0], []
        from perbite_core.review.cases import case_of

        case = case_of(self._desk, self._relations, self._row.item)
        return case.foods, case.decisions

    def _show_foods(self, count: int, read: tuple[Records, list[str]]) -> None:
        foods, decisions = read
        self._listed = [one["food"] for one in foods]
        self.query_one("#foods", Static).update(Group(*_foods(foods, decisions, count)))
        self.action_choose(self._listed.index(self._food) + 1 if self._food in self._listed else 0)

    def _show(self, states: list[StateRecord]) -> None:
        pair = [s for s in states if s["state"] in (self._row.before_state, self._row.after_state)]
        if not pair:
            self.say("#summary", "The run has been started again without this pair.")
            return
        width = self.app.size.width - 2
        self.query_one("#summary", Static).update(Group(*_summary(pair), *_dishes(pair)))
        self.query_one("#facts", Static).update(Group(*_depletion(states, width), *_facts(pair)))
        foods, listed = partial(self._read_foods, states), partial(self._show_foods, len(states))
        self.ask("foods", foods, listed, partial(self.say, "#foods"))
        pictured = (width, [(state["mesh_path"], state["photo_path"]) for state in pair])
        if pictured != self._pictured:
            self._pictured = pictured
            show = self.query_one("#pictures", Static).update
            question = partial(self._pictures, pair, width)
            self.ask("pictures", question, show, partial(self.say, "#pictures"))

    def _pictures(self, pair: list[StateRecord], width: int) -> Table:
        from perbite_core.reporting.pictures import marked_photo, shaded_meshes

        run, across = self._board.run.path, max(min(width // 2 - 1, 72), 8)
        photos = [marked_photo(run, state, (across, across * 3 // 5)) for state in pair]
        meshes = shaded_meshes(run, pair, (across, across // 4 * 2))
        grid = Table.grid(padding=(0, 2))
        for noun, pictures in (("photo", photos), ("mesh", meshes)):
            if any(pictures):
                grid.add_row(*(Text(f"{state['state']}: {noun}", "dim") for state in pair))
                grid.add_row(*(half_cells(one) if one else Text("none") for one in pictures))
        return grid


def _foods(foods: Records, decisions: list[str], states: int) -> list[RenderableType]:
    """Unless the meal is one food with no name, as it was measured."""
    if not decisions and all(one["food"] == "food 1" and not one["served_g"] for one in foods):
        return []
    for number, one in enumerate(foods, 1):
        share, doubts = one["consumed_share"], [one["missing"], *(one["flags"] or ())]
        one["key"], one["eaten"] = number, None if share is None else f"{share:.0%}"
        one[""] = [doubt for doubt in doubts if doubt not in (None, "single_state")]
    filled = [name for name in _FOODS if any(one[name] not in (None, []) for one in foods)]
    rows = [[one[name] for name in filled] for one in foods]
    title = "Foods" + ", as reviewed" * bool(decisions)
    title += ", from the first state to the last" * (states > 2)
    table = table_of(Section(title, [_FOODS[name] for name in filled], rows))
    return [heading(title), table, *(Text(shown(one), "green") for one in decisions)]


def _summary(pair: list[StateRecord]) -> list[Text]:
    sides = (
        f"{one['state']} "
        + (one["status"] if one["volume_ml"] is None else f"{one['volume_ml']:.1f} ml")
        for one in pair
    )
    lines = [Text("Measured: " + " → ".join(sides), "bold")]
    if len(pair) == 2 and all(one["status"] == "done" for one in pair):
        _, after = pair
        (amount,) = eaten(pair)
        if amount["consumed_ml"] is not None:
            lines[0].append(f", eaten {amount['consumed_ml']:.1f} ml")
        elif amount["consumed_share"] is not None:
            lines[0].append(f", eaten {amount['consumed_share']:.0%}. There is no scale.")
        elif amount["monotonic"] is None:
            lines[0].append(". What was eaten is unknown, as a dish is not in both states.")
        if interval := span(after["consumed_low_ml"], after["consumed_high_ml"]):
            lines[0].append(f" (90%: {interval})")
        if "refill" in after["flags"]:
            by = f" by {-amount['raw_delta_ml']:.1f} ml" if amount["raw_delta_ml"] else ""
            advice = "Check the outlines, and that the photos are in order."
            lines.append(Text(f"The food GREW{by}. {advice}", "red"))
    for one in pair:
        if one["error"]:
            lines.append(Text(f"{one['state']} FAILED: {printable(one['error'])}", "red"))
    return lines


def _dishes(pair: list[StateRecord]) -> list[RenderableType]:
    """A row for each dish, unless the meal is one plate."""
    by_number: dict[int, dict[str, Any]] = {}
    for state in pair:
        for dish in state["dish_results"] or []:
            by_number.setdefault(dish["dish"], {})[state["state"]] = dish
    rows = []
    for number, seen in sorted(by_number.items()):
        first, errors = next(iter(seen.values())), [one["error"] for one in seen.values()]
        volumes_ml = [seen.get(state["state"], {}).get("volume_ml") for state in pair]
        named = first["tableware"] or first["kind"]
        rows.append([number, named, first["length_mm"], *volumes_ml, max(errors, key=bool)])
    if len(rows) < 2 and all(row[1] in ("plate", None) for row in rows):
        return []
    headings = ["dish", "is", "mm", *(f"{state['state']} ml" for state in pair), ""]
    return [table_of(Section("Dishes", headings, rows))]


def _depletion(states: list[StateRecord], width: int) -> list[Text]:
    if len(states) < 3:
        return []
    timed = all(state["frame_time_s"] is not None for state in states)
    times = [state["frame_time_s"] if timed else int(state["state"]) for state in states]
    volumes_ml, true_ml = ([s[name] for s in states] for name in ("volume_ml", "true_volume_ml"))
    plot = depletion_plot(times, volumes_ml, true_ml, "seconds" if timed else "state", width)
    return [heading("Depletion, ml: ● measured" + ", + true" * any(true_ml)), plot]


def _facts(pair: list[StateRecord]) -> list[RenderableType]:
    def side_by_side(title: str, records: list[dict[str, Any]]) -> Section:
        names = dict.fromkeys(name for record in records for name in record)
        rows = [[name.replace("_", " "), *(one.get(name) for one in records)] for name in names]
        filled = [row for row in rows if any(value not in (None, []) for value in row[1:])]
        return Section(title, ["", *(state["state"] for state in pair)], filled)

    def listed(title: str, column: str, headings: list[str]) -> Section:
        rows = [[state["state"], *step.values()] for state in pair for step in state[column] or []]
        return Section(title, ["state", *headings], rows)

    def picked(state: StateRecord, names: str) -> dict[str, Any]:
        interval = {"90%_interval_ml": span(state["volume_low_ml"], state["volume_high_ml"])}
        return {name: (state | interval)[name] for name in names.split()}

    scale = [picked(one, _SCALE) | json.loads(one["evidence"] or "{}") for one in pair]
    sections = [
        side_by_side("Result", [picked(state, _RESULT) for state in pair]),
        side_by_side("Scale evidence", scale),
        listed("Clean-up", "cleanup", ["step", "change ml", "detail"]),
        listed("Timings", "stages", ["stage", "node", "device", "attempts", "seconds"]),
        side_by_side("Labels", [json.loads(state["labels"] or "{}") for state in pair]),
    ]
    return [part for one in sections if one.rows for part in (heading(one.title), table_of(one))]
