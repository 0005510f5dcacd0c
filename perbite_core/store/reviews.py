"""The review log: each decision, with what then follows for its meal. Lines are only ever added."""

import os
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from perbite_core.store import schema
from perbite_core.store.folder import RunFolder

CORRECTED = [
    "status",
    "volume_ml",
    "nominal_ml",
    "volume_low_ml",
    "volume_high_ml",
    "consumed_low_ml",
    "consumed_high_ml",
    "eaten_low_ml",
    "eaten_high_ml",
    "eaten_share_low",
    "eaten_share_high",
    "inedible_ml",
    "nominal_inedible_ml",
    "flags",
    "dish_results",
    "food_results",
]
"""The columns of a line that decisions may change."""


@dataclass(frozen=True, slots=True)
class Outline:
    dish: int
    food: str
    mask_path: str
    size: float
    """In ml, or their stand-in."""


@dataclass(frozen=True, slots=True)
class Decision:
    decision: str
    food: str | None = None
    """None for the whole meal."""
    state: str | None = None
    """Whose photo an outline is drawn on."""
    reviewer: str = ""
    note: str | None = None
    share: float | None = None
    name: str | None = None
    example_path: str | None = None
    outlines: tuple[Outline, ...] = ()
    scale_mm: float | None = None
    """The length of the first dish when those were measured."""
    undoes: int | None = None
    decided_at: datetime | None = None
    photos: str = ""
    """A digest of the meal's photos."""
    footprints: tuple[str, ...] = ()
    """Each food's name and where it lay, by which it is found again after another measurement."""


@dataclass(frozen=True, slots=True)
class Entry:
    entry: int
    item: str
    item_key: str
    made: Decision | None
    """None where earlier decisions were applied to a new measurement."""
    review_status: str | None
    in_force: tuple[int, ...]


_STATE = ", ".join(f"{name} {schema.COLUMNS[name]}" for name in ["state", *CORRECTED])
COLUMNS = schema.columns_of(Entry) | {"corrected": f"STRUCT({_STATE})[]"}
_ENTRY = TypeAdapter(Entry)


def standing(entries: list[Entry]) -> list[Entry]:
    """Those with a decision that has not been undone."""
    undone = {one.made.undoes for one in entries if one.made}
    return [one for one in entries if one.made and not one.made.undoes and one.entry not in undone]


def log_sql(run: RunFolder | None) -> str:
    if run and run.review_log.exists():
        return f"FROM {schema.read_lines_sql(run.reviews, run.review_log.name, COLUMNS)}"
    return schema.no_rows_sql(COLUMNS)


class ReviewLog:
    """Several processes may share one, each appending only within `RunFolder.publishing`."""

    def __init__(self, run: RunFolder) -> None:
        self._path = run.review_log
        self._read_bytes = self._last = 0
        self._by_item: dict[str, list[Entry]] = defaultdict(list)

    def entries(self, item: str) -> list[Entry]:
        return self.by_item().get(item, [])

    def by_item(self) -> dict[str, list[Entry]]:
        if self._path.exists() and self._path.stat().st_size > self._read_bytes:
            with self._path.open("rb") as file:
                file.seek(self._read_bytes)
                for line in file:
                    self._take(line)
        return self._by_item

    @property
    def next_entry(self) -> int:
        self.by_item()
        return self._last + 1

    def append(self, entry: Entry, corrected: list[schema.Line]) -> None:
        line = to_json(schema.line_of(entry) | {"corrected": corrected}, inf_nan_mode="null")
        with self._path.open("ab") as file:
            # The line break comes first, to end any line that a crash has torn.
            file.write(b"\n" * (file.tell() > self._read_bytes) + line + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _take(self, line: bytes) -> None:
        try:
            entry = _ENTRY.validate_json(line)
        except ValidationError:  # Torn, or still being written.
            entry = None
        if entry and entry.entry > self._last:
            self._by_item[entry.item].append(entry)
            self._last = entry.entry
        self._read_bytes += len(line) * line.endswith(b"\n")
