"""A run as a list of pairs that can be sorted, searched and paged while the run goes on."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum
from typing import Any

import duckdb

from perbite_core.store.eaten import amount_sql
from perbite_core.store.folder import RunFolder
from perbite_core.store.following import FollowedJournal
from perbite_core.store.overview import Overview
from perbite_core.store.queries import select

_RATE_WINDOW = timedelta(minutes=5)
# An item with a single state has a row too, with nothing on its other side.
_PAIR_UP = rf"""
    CREATE OR REPLACE TABLE _board AS
    SELECT
        b.state_id AS first_id, coalesce(a.state_id, b.state_id) AS last_id, b.item,
        b.state AS before_state, a.state AS after_state,
        coalesce(b.stage, b.status) AS before_stage, coalesce(a.stage, a.status) AS after_stage,
        b.volume_ml AS before_ml, a.volume_ml AS after_ml,
        a.consumed_low_ml, a.consumed_high_ml,
        unnest(_eaten({amount_sql("b")}, {amount_sql("a")})),
        list_contains(a.flags, 'refill') AS grew,
        list_concat(b.flags, a.flags) AS flags,
        greatest(b.chamfer_mm, a.chamfer_mm) AS chamfer_mm,
        review_status,
        b.status = 'failed' OR a.status IS NOT DISTINCT FROM 'failed' AS failed,
        b.status = 'running' OR a.status IS NOT DISTINCT FROM 'running' AS running,
        lower(concat_ws(
            ' ', b.item, b.error, a.error,
            if(len(b.flags) > 0, b.flags::VARCHAR, NULL),
            if(len(a.flags) > 0, a.flags::VARCHAR, NULL),
            -- Parsing is needed only to turn escapes back into letters.
            if(contains(b.labels, '\u'), json(b.labels)::VARCHAR, b.labels),
            if(contains(a.labels, '\u'), json(a.labels)::VARCHAR, a.labels)
        )) AS words
    FROM _reviewed AS b
    LEFT JOIN (FROM _reviewed WHERE position > 0) AS a ON a.state_id = b.state_id + 1
    LEFT JOIN _item_verdicts AS verdict ON verdict.item = b.item
    WHERE a.state_id IS NOT NULL OR b.position = 0"""


class Sort(Enum):
    MANIFEST = "first_id"
    ITEM = "lower(item)"
    BEFORE = "before_ml"
    AFTER = "after_ml"
    CONSUMED = "consumed_ml"
    SHARE = "consumed_share"
    CHAMFER = "chamfer_mm"


class Show(Enum):
    ALL = "true"
    FLAGGED = "(len(flags) > 0 AND review_status IS NULL)"
    FAILED = "failed"
    RUNNING = "running"


@dataclass(frozen=True)
class Selection:
    sort: Sort = Sort.MANIFEST
    descending: bool = False
    show: Show = Show.ALL
    search: str = ""


@dataclass(frozen=True)
class PairRow:
    first_id: int
    last_id: int
    item: str
    before_state: str
    after_state: str | None
    before_stage: str
    """The stage that the state is in, or else its status."""
    after_stage: str | None
    before_ml: float | None
    after_ml: float | None
    consumed_low_ml: float | None
    consumed_high_ml: float | None
    consumed_ml: float | None
    consumed_share: float | None
    grew: bool | None
    flags: list[str]
    chamfer_mm: float | None
    review_status: str | None


@dataclass(frozen=True)
class Page:
    total: int
    start: int
    rows: list[PairRow]


@dataclass(frozen=True)
class Progress:
    counts: Overview
    states_per_minute: float | None
    seconds_left: float | None
    workers_by_node: dict[str, int]
    worst_chamfer: list[tuple[str, str, float]]


class Board:
    """Its methods may be called from several threads."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.journal = FollowedJournal(run)
        self._reader = ThreadPoolExecutor(max_workers=1)
        self._ahead: Future[None] | None = None
        self.version = 0
        """Grows whenever the rows may have changed."""

    def read_ahead(self) -> None:
        """Starts the first read, the only long one, so that the caller can load meanwhile."""
        self._ahead = self._reader.submit(self._catch_up)

    def refresh(self, now: datetime) -> Progress:
        phase = self.run.phase()
        reading, self._ahead = self._ahead or self._reader.submit(self._catch_up), None
        reading.result()
        with self.journal.cursor() as database:
            return _progress(database, self.run.record(), phase, now)

    def _catch_up(self) -> None:
        if self.journal.catch_up():
            with self.journal.cursor() as database:
                database.execute(_PAIR_UP)
            self.version += 1

    def page(self, selection: Selection, start: int, count: int) -> Page:
        matching = f"FROM _board WHERE {selection.show.value}"
        words = selection.search.split()
        matching += " AND contains(words, lower(?))" * len(words)
        direction = "DESC" if selection.descending else "ASC"
        order = f"ORDER BY {selection.sort.value} {direction} NULLS LAST, first_id"
        with self.journal.cursor() as database:
            total = select(database, f"SELECT count(*) {matching}", words).rows[0][0]
            start = max(min(start, total - count), 0)
            # Sorting the ids alone is several times quicker than sorting whole rows.
            ids = f"SELECT first_id {matching} {order} LIMIT {count} OFFSET {start}"
            rows = select(
                database,
                "SELECT * EXCLUDE (raw_delta_ml, monotonic, failed, running, words) FROM _board "
                f"WHERE first_id IN ({ids}) {order}",
                words,
            )
        return Page(total, start, [PairRow(*row) for row in rows.rows])


def _progress(
    database: duckdb.DuckDBPyConnection, record: dict[str, Any], phase: str, now: datetime
) -> Progress:
    running = phase == "running"
    started = datetime.fromisoformat(record.get("started_at", now.isoformat()))
    since = max(started, now - _RATE_WINDOW) if running else started
    *tallies, recent, last = select(
        database,
        f"""SELECT count(*), count_if(status = 'done'), count_if(status = 'failed'),
            count_if(status = 'done' AND len(flags) > 0),
            count(*) FILTER (finished_at >= TIMESTAMP '{since}'), max(finished_at)
        FROM _lines""",
    ).rows[0]
    counts = Overview(phase, *tallies)
    minutes = ((now if running else last) - since).total_seconds() / 60 if recent else 0
    rate = recent / minutes if minutes > 0 else None
    nodes = [worker["node"] for worker in record.get("workers", [])] if running else []
    worst = "FROM _lines WHERE chamfer_mm IS NOT NULL ORDER BY chamfer_mm DESC, state_id"
    return Progress(
        counts,
        rate,
        60 * counts.waiting / rate if rate and running else None,
        {node: nodes.count(node) for node in sorted(set(nodes))},
        select(database, f"SELECT item, state, chamfer_mm {worst} LIMIT 3").rows,
    )
