"""A run's plates of known weight or volume, as a calibration is fitted to them."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from perbite_core.arrays import Indices
from perbite_core.errors import InputRefused
from perbite_core.intake.calibration.design import Meal, Plate
from perbite_core.intake.calibration.fitting import Weighed
from perbite_core.records.features import FEATURES
from perbite_core.records.study import holds_leftovers
from perbite_core.store.folder import Damaged, RunFolder
from perbite_core.store.queries import select
from perbite_core.store.relations import connect
from perbite_core.store.sql_text import json_pointer

Record = dict[str, Any]
_SQL = """
    WITH chosen AS (SELECT DISTINCT item FROM _lines WHERE {truth} IS NOT NULL)
    SELECT
        item, state, position, {truth} AS truth, features_path, inputs[1].sha256 AS photo,
        _one_food(menu) AS one_food, portion.density_g_per_ml AS density,
        labels ->> {label} AS label,
        item IN (
            SELECT item FROM reviews
            WHERE in_force AND decision IN ('exclude', 'swap', 'outline', 'inedible')
        ) AS is_corrected
    FROM _lines SEMI JOIN chosen USING (item) ORDER BY state_id"""


@dataclass(frozen=True)
class WeighedPlates:
    weighed: Weighed
    states: list[Record]
    """With the `item` and the `state` of each plate."""
    left_out: dict[str, list[str]]
    """The items that are of no use, by reason."""


def read_plates(run: RunFolder, truth: str, group: str | None) -> WeighedPlates:
    """`truth` is a column of `states`, and `group` a label."""
    sql = _SQL.format(truth=truth, label=json_pointer(group or ""))
    with connect(run) as database:
        found = select(database, sql).records()
        densities = dict(
            select(database, "SELECT food, density FROM _facts WHERE density > 0").rows
        )
    meals: list[Meal] = []
    states: list[Record] = []
    left_out: dict[str, list[str]] = {}
    for item, rows in groupby(found, key=lambda one: one["item"]):
        own = list(rows)
        unmeasured = [one for one in own if not one["features_path"] and one["truth"] is not None]
        if own[0]["is_corrected"]:
            left_out.setdefault("a reviewer found it wrongly measured", []).append(item)
            continue
        if unmeasured:
            left_out.setdefault("it has no volume", []).append(item)
        for one in unmeasured:
            one["truth"] = None
        if any(one["truth"] is not None for one in own):
            plates = [_plate(run, one) for one in own]
            meals.append(Meal(plates, own[0]["one_food"], densities, own[0]["density"]))
            states += own
    truths = np.array([one["truth"] for one in states], float)
    photos = [one["photo"] for one in states]
    return WeighedPlates(Weighed(meals, truths, _groups(states), photos), states, left_out)


def _plate(run: RunFolder, state: Record) -> Plate:
    is_leftover = holds_leftovers(state["position"], state["state"])
    if not (path := state["features_path"]):
        return Plate((), is_leftover)
    try:
        return Plate(FEATURES.validate_json((run.path / path).read_bytes()), is_leftover)
    except OSError, ValueError:
        raise InputRefused(str(Damaged(run.path / path))) from None


def _groups(states: list[Record]) -> Indices:
    """Connected components: plates that share an item, a photo or a label's value are one group."""
    parents = list(range(len(states)))

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = number = parents[parents[number]]
        return number

    firsts: dict[tuple[str, str], int] = {}
    for number, state in enumerate(states):
        for key in ("item", "photo", "label"):
            if state[key] is not None:
                parents[root(number)] = root(firsts.setdefault((key, state[key]), number))
    return np.array([root(number) for number in range(len(states))], int)
