"""The page, its pictures, and the three requests that it makes."""

import getpass
import threading
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from typing import Annotated, Any

import duckdb
from flask import Flask, Response, abort, g, render_template, request, send_file
from pydantic import BaseModel, Field, ValidationError

from perbite_core.errors import InputRefused, PerBiteError
from perbite_core.review.cases import case_of, reviewed_meal
from perbite_core.review.desk import Desk
from perbite_core.review.outlining import Outliner, Stroke
from perbite_core.review.queue import Queue
from perbite_core.settings import load_settings
from perbite_core.store.meal import MealRelations
from perbite_core.store.reviews import Decision
from perbite_tui.review.guard import guard

Json = dict[str, Any]
_Share = Annotated[float, Field(ge=0, le=1)]


class Wanted(BaseModel):
    """A meal by its name, or else the next."""

    item: str | None = None
    seat: str = ""
    passed: set[str] = set()


class Decided(BaseModel):
    item: str
    decision: str
    food: str | None = None
    reviewer: str = ""
    seen: int | None = None
    share: float | None = None
    note: str | None = None
    name: str | None = None
    is_example: bool = False
    state: str | None = None
    points: list[tuple[_Share, _Share]] = Field([], max_length=5000)
    adds: bool = False
    radius: _Share = 0
    is_leaving: bool = False
    """If so, the meal need not be shown again."""


class Review:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._queue = desk, Queue(desk.run)
        self._launch: object = None
        self._use_latest_launch()

    @cached_property
    def _outliner(self) -> Outliner:
        run = self._desk.run
        return Outliner(run, load_settings(**run.record().get("settings", {})))

    def warm_up(self) -> None:
        """So that the first click need not wait for the networks."""

        def load() -> None:
            with suppress(PerBiteError):  # A click will say what is wrong.
                self._outliner.warm_up()

        if self._desk.run.record().get("model_revisions"):
            threading.Thread(target=load, daemon=True).start()

    def meal(self, wanted: Wanted) -> Json:
        item = wanted.item or self._queue.after(self._desk.statuses(), wanted.seat, wanted.passed)
        return self._shown(item)

    def decide(self, asked: Decided) -> Json:
        kept = {"decision", "food", "reviewer", "share", "note", "name"}
        made = Decision(**asked.model_dump(include=kept))
        if asked.decision == "outline":
            sides = reviewed_meal(self._desk, asked.item).sides
            side = next((one for one in sides if one.line["state"] == asked.state), None)
            if not (side and asked.points):
                raise InputRefused("Click or draw on one of the meal's photos.")
            stroke = Stroke(tuple(asked.points), asked.adds, asked.radius)
            outlines = self._outliner.outlines(side, asked.food, stroke)
            scale_mm = side.line["plate_diameter_mm"]
            food = asked.food if asked.adds else outlines[0].food
            made = replace(made, food=food, state=asked.state, outlines=outlines, scale_mm=scale_mm)
        elif asked.decision == "rename" and asked.is_example and asked.food:
            sides = reviewed_meal(self._desk, asked.item).sides
            made = replace(made, example_path=self._outliner.example(sides, asked.food))
        self._desk.decide(asked.item, made, asked.seen)
        return self._shown(None if asked.is_leaving else asked.item)

    def _shown(self, item: str | None) -> Json:
        self._use_latest_launch()
        done, items = self._desk.statuses(), self._queue.items
        return {
            "meal": asdict(case_of(self._desk, self._relations, item)) if item else None,
            "reviewed": sum(map(done.__contains__, items)),
            "meals": len(items),
            "is_running": self._desk.run.driver_pid() is not None,
        }

    def _use_latest_launch(self) -> None:
        """Another launch may have another food table."""
        record = self._desk.run.record()
        if (launch := record.get("started_at", "")) != self._launch:
            self._relations, self._launch = MealRelations(record), launch


def application(desk: Desk, review: Review, token: str) -> Flask:
    app, root = Flask(__name__, static_folder=None), desk.run.path.resolve()
    guard(app, token)

    @app.get("/")
    def page() -> str:
        foods = [one["food"] for one in desk.run.record().get("foods", [])]
        given = {"name": root.name, "reviewer": getpass.getuser(), "foods": foods}
        return render_template("review.html", nonce=g.nonce, **given)

    @app.get("/file/<path:name>")
    def file(name: str) -> Response:
        with suppress(ValueError, OSError):
            path = (root / name).resolve()
            if path.is_relative_to(root) and path.suffix in (".jpg", ".png"):
                return send_file(path)
        return abort(404)

    @app.post("/meal")
    def meal() -> Json:
        return review.meal(Wanted.model_validate_json(request.data))

    @app.post("/decide")
    def decide() -> Json:
        return review.decide(Decided.model_validate_json(request.data))

    @app.errorhandler(PerBiteError)
    @app.errorhandler(ValidationError)
    @app.errorhandler(OSError)
    @app.errorhandler(duckdb.Error)
    def refused(error: Exception) -> tuple[Json, int]:
        return {"error": str(error)}, 400 if isinstance(
            error, InputRefused | ValidationError
        ) else 503

    return app
