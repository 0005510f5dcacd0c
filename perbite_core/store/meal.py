"""The relations of one meal that is not in a run, or that has been read from one."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import duckdb
from pydantic_core import to_json

from perbite_core.store import schema
from perbite_core.store.queries import select
from perbite_core.store.relations import define_relations

Records = list[dict[str, Any]]
_STEPS = ("_meals", "_food_intake")
_INSERT = "INSERT INTO _lines SELECT unnest(line) FROM (SELECT unnest(from_json(?, ?)) AS line)"


class MealRelations:
    """`food_intake` and `intake`, for meal after meal of one study."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        """`record` is as a run's."""
        self._lock = threading.Lock()
        self._database = duckdb.connect(
            config={"threads": 1, "autoinstall_known_extensions": False}
        )
        define_relations(self._database, record)
        # Binding these views is most of a query's time, so each is bound once for a meal.
        self._database.execute("CREATE OR REPLACE VIEW _reviewed AS FROM _lines")
        for name in _STEPS:
            self._database.execute(f"ALTER VIEW {name} RENAME TO {name}_of_lines")

    def rows(self, lines: Sequence[schema.Line], *relations: str) -> list[Records]:
        with self._lock:
            self._database.execute("DELETE FROM _lines")
            given = [to_json(lines).decode(), to_json([schema.COLUMNS]).decode()]
            self._database.execute(_INSERT, given)
            for name in _STEPS:
                self._database.execute(f"CREATE OR REPLACE TABLE {name} AS FROM {name}_of_lines")
            return [select(self._database, f"FROM {name}").records() for name in relations]
