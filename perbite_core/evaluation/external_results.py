"""Results from outside a run, put through the same SQL as a run's."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from perbite_core.evaluation.figures import Figures, read_figures
from perbite_core.inputs.naming import state_order
from perbite_core.store.folder import RunFolder
from perbite_core.store.journal import Journal
from perbite_core.store.relations import connect
from perbite_core.store.schema import Line

_GIVEN_WEIGHTS = """
    CREATE OR REPLACE VIEW _weight_estimates AS
    WITH given AS (SELECT *, food_results[1].weight_g AS g FROM _lines)
    SELECT *, false AS fitted_on, 'failed' AS status, NULL::DOUBLE AS low_g, NULL::DOUBLE AS high_g
    FROM (
        SELECT item, state, state_id, side AS scope, g AS predicted_g, true_weight_g AS true_g
        FROM given JOIN (SELECT state_id, side FROM _outcomes) USING (state_id)
        UNION ALL
        SELECT
            item, arg_max(state, position), max(state_id), 'consumed',
            arg_min_null(g, position) - arg_max_null(g, position),
            arg_min_null(true_weight_g, position) - arg_max_null(true_weight_g, position)
        FROM given GROUP BY item HAVING count(*) > 1
    ) WHERE true_g IS NOT NULL"""


@dataclass(frozen=True)
class Entry:
    """One state of someone's results. It has an amount or an error."""

    item: str
    state: str
    """Empty where a mesh's name does not say."""
    volume_ml: float | None = None
    true_volume_ml: float | None = None
    error: str | None = None
    reference_mesh_path: str | None = None
    chamfer_mm: float | None = None
    chamfer_to_reference_mm: float | None = None
    chamfer_from_reference_mm: float | None = None
    warning: str | None = None
    weight_g: float | None = None
    true_weight_g: float | None = None


def evaluate(entries: Iterable[Entry]) -> Figures:
    ordered = sorted(entries, key=lambda one: (one.item, state_order(one.state or "0")))
    lines: list[Line] = []
    for _, states in groupby(ordered, key=lambda one: one.item):
        position = 0
        for entry in states:
            lines.append(
                vars(entry)
                | {
                    "state_id": len(lines),
                    "position": position if entry.state else 0,
                    "status": "failed" if entry.volume_ml is None else "done",
                    "food_results": [{"weight_g": entry.weight_g}],
                    "raw_volume_ml": entry.volume_ml,
                }
            )
            position += bool(entry.state)
    with TemporaryDirectory() as folder, (run := RunFolder(Path(folder))).held():
        Journal(run, lines).close()
        with connect(run) as database:
            database.execute(_GIVEN_WEIGHTS)
            return read_figures(database)
