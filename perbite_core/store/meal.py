"""The relations of one meal that is not in a run, or that has been read from one."""

from collections.abc import Mapping, Sequence
from typing import Any

import duckdb
from pydantic_core import to_json

from perbite_core.store import schema
from perbite_core.store.queries import select
from perbite_core.store.relations import define_relations

Records = list[dict[str, Any]]


def meal_rows(lines: Sequence[schema.Line], record: Mapping[str, Any], relation: str) -> Records:
    """`record` is as a run's."""
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        define_relations(database, record, relation)
        read = (
            "INSERT INTO _lines SELECT unnest(line) FROM (SELECT unnest(from_json(?, ?)) AS line)"
        )
        database.execute(read, [to_json(lines).decode(), to_json([schema.COLUMNS]).decode()])
        return select(database, f"FROM {relation}").records()
