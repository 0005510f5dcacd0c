"""A table of predicted and true volumes, from any method."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from perbite_core.errors import InputRefused
from perbite_core.evaluation.outside import Entry
from perbite_core.inputs.manifest import state_name
from perbite_core.inputs.quantities import VOLUME_ML
from perbite_core.inputs.tables import Problems, Row, read_table

_COLUMNS = ("item", "state", "volume_ml", "true_volume_ml")
_PREDICTED_ML = replace(VOLUME_ML, most=1e9)
"""A wild prediction is to be scored, not refused."""


def read_volumes(path: Path) -> list[Entry]:
    if not path.is_file():
        raise InputRefused(
            f"There is no table at {path}. Name a CSV or xlsx file of volumes, "
            "or two folders of meshes: the predicted, then the reference."
        )
    problems = Problems(path)
    entries: dict[tuple[str, str], tuple[Row, Entry]] = {}
    for row in read_table(path, _COLUMNS):
        if entry := _entry(row, problems):
            first_row, first = entries.setdefault((entry.item, entry.state), (row, entry))
            if first != entry:
                problem = f"{entry.item!r} {entry.state} has other volumes in {first_row.place}."
                problems.add(row, "state", f"{problem} Keep one, or rename the item.")
    _check_items(list(entries.values()), problems)
    problems.refuse_if_any()
    if all(entry.true_volume_ml is None for _, entry in entries.values()):
        raise InputRefused(f"{path} has no true volumes. Fill in its column true_volume_ml.")
    counts = Counter(item for item, _ in entries)
    has_pairs = max(counts.values()) > 1
    unpaired = "It is this item's only state, so it is in no pair."
    return [
        replace(entry, warning=unpaired) if has_pairs and counts[entry.item] == 1 else entry
        for _, entry in entries.values()
    ]


def _entry(row: Row, problems: Problems) -> Entry | None:
    volume_ml = problems.parsed(row, "volume_ml", _PREDICTED_ML.parse)
    true_volume_ml = problems.parsed(row, "true_volume_ml", VOLUME_ML.parse)
    typed = row.cells.get("state", "")
    if "item" not in row.cells:
        problems.add(row, "item", "it is empty. Name the plate on each of its rows.")
    elif (state := state_name(typed)) is None:
        problems.add(row, "state", f"{typed!r} is not a state. Write before, after or 0, 1, 2 ...")
    else:
        error = "No volume was given." if volume_ml is None else None
        return Entry(row.cells["item"], state, volume_ml, true_volume_ml, error)
    return None


def _check_items(entries: list[tuple[Row, Entry]], problems: Problems) -> None:
    """Refuses what would otherwise lose a pair, or make a false one, without a word."""
    firsts: dict[str, tuple[Row, Entry]] = {}
    for row, entry in entries:
        first_row, first = firsts.setdefault(entry.item.casefold(), (row, entry))
        if entry.item != first.item:
            problem = (
                f"{entry.item!r} differs only in case from {first.item!r} in "
                f"{first_row.place}. Spell them alike if they are one plate."
            )
            problems.add(row, "item", problem)
        elif entry.state.isdigit() != first.state.isdigit():
            problems.add(row, "state", "this item mixes before and after with numbers. Use one.")
