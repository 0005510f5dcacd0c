"""A table of predicted and true volumes or weights, from any method."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from perbite_core.errors import InputRefused
from perbite_core.evaluation.external_results import Entry
from perbite_core.inputs.columns import AMOUNTS
from perbite_core.inputs.naming import check_pairing, item_of, state_of
from perbite_core.inputs.tables import Problems, Row, counted, read_table

_LAYOUTS = [("item", "state", one, f"true_{one}") for one in ("volume_ml", "weight_g")]


def read_amounts(path: Path) -> tuple[list[Entry], list[str]]:
    """The entries, and how the table was read."""
    if not path.is_file():
        raise InputRefused(
            f"There is no table at {path}. Name a CSV or xlsx file of amounts, "
            "or two folders of meshes: the predicted, then the reference."
        )
    problems = Problems(path)
    entries: dict[tuple[str, str], tuple[Row, Entry]] = {}
    table = read_table(path, AMOUNTS, _LAYOUTS, problems)
    for row in table.rows:
        if entry := _entry(row, problems):
            first_row, first = entries.setdefault((entry.item, entry.state), (row, entry))
            if first != entry:
                problem = f"{entry.item!r} {entry.state} has other amounts in {first_row.place}."
                problems.add(row, "state", f"{problem} Keep one, or rename the item.")
    check_pairing(((row, entry.state) for row, entry in entries.values()), problems)
    problems.refuse_if_any()
    if all(one.true_volume_ml is None and one.true_weight_g is None for _, one in entries.values()):
        truths = " or ".join(name for name in table.headings if name.startswith("true_"))
        raise InputRefused(f"{path} has no true amounts. Fill in its column {truths}.")
    counts = Counter(item for item, _ in entries)
    has_pairs = max(counts.values()) > 1
    unpaired = "It is this item's only state, so it is in no pair."
    return [
        replace(entry, warning=unpaired) if has_pairs and counts[entry.item] == 1 else entry
        for _, entry in entries.values()
    ], table.described(counted(len(counts), "item"), "Not used")


def _entry(row: Row, problems: Problems) -> Entry | None:
    item, state = item_of(row, problems), state_of(row, problems)
    if item is None or state is None:
        return None
    amounts: dict[str, Any] = row.numbers
    error = None if amounts.keys() & {"volume_ml", "weight_g"} else "No amount was given."
    return Entry(item, state, error=error, **amounts)
