"""A copy of a run's newest lines in memory, kept current by reading only what has changed."""

from collections.abc import Collection

import duckdb

from perbite_core.store import reviews, schema
from perbite_core.store.details import StateRecord
from perbite_core.store.eaten import MACRO
from perbite_core.store.folder import RunFolder
from perbite_core.store.migrations import upgraded
from perbite_core.store.queries import select
from perbite_core.store.relations import define_reviews, refuse_unless_readable
from perbite_core.store.sql_text import files_literal

# What the board reads.
_FOLLOWED = (
    "launch sequence state_id item item_key state position labels status stage flags error "
    "finished_at volume_ml raw_volume_ml consumed_low_ml consumed_high_ml chamfer_mm nominal_ml "
    "raw_nominal_ml inedible_ml nominal_inedible_ml"
)
# Copying rows costs more than reading them twice, so the newest are found first. A segment that has
# grown repeats lines that are already here, hence the last step.
_KEEP_NEWEST = """
    CREATE OR REPLACE TABLE _newest AS SELECT max(sequence) AS sequence FROM ({lines})
    GROUP BY launch, state_id QUALIFY launch = max(launch) OVER ();
    CREATE OR REPLACE TABLE _lines AS FROM ({lines}) SEMI JOIN _newest USING (sequence);
    DELETE FROM _lines WHERE rowid NOT IN (SELECT min(rowid) FROM _lines GROUP BY state_id)"""
_Stamp = tuple[str, int, int]


class FollowedJournal:
    """Its database has `_lines` as a table, in the followed columns, and `_reviewed`."""

    def __init__(self, run: RunFolder) -> None:
        self._format_version = run.record()["format_version"]
        refuse_unless_readable(run)
        self._run, self._folder = run, run.journal
        self._read: set[_Stamp] = set()
        self._database = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._database.execute("SET preserve_insertion_order = false")
        self._database.execute(MACRO)
        columns = ", ".join(f"{name} {schema.COLUMNS[name]}" for name in _FOLLOWED.split())
        self._database.execute(f"CREATE TABLE _lines ({columns})")
        self._database.execute(f"CREATE TABLE _log AS {reviews.log_sql(None)}")
        self._log_bytes = 0
        define_reviews(self._database, _FOLLOWED.split())

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """A connection for one thread."""
        return self._database.cursor()

    def catch_up(self) -> bool:
        """Whether there was anything new."""
        return self._catch_up_with_log() | self._catch_up_with_journal()

    def _catch_up_with_log(self) -> bool:
        log = self._run.review_log
        if not log.exists() or (size := log.stat().st_size) == self._log_bytes:
            return False
        with self.cursor() as database:
            database.execute(f"CREATE OR REPLACE TABLE _log AS {reviews.log_sql(self._run)}")
        self._log_bytes = size
        return True

    def _catch_up_with_journal(self) -> bool:
        stamps = self._stamps()
        if not (changed := stamps - self._read):
            return False
        lines = self._lines_sql(changed, _FOLLOWED.split())
        with self.cursor() as database:
            script = _KEEP_NEWEST.format(lines=f"FROM _lines UNION ALL {lines}")
            database.execute(f"BEGIN; {script}; COMMIT")
        self._read = stamps
        return True

    def item_states(self, item: str) -> list[StateRecord]:
        """With all their columns, in order of position."""
        sql = f"""
            FROM ({self._lines_sql(self._stamps(), schema.COLUMNS)}) WHERE item = ?
            QUALIFY launch = max(launch) OVER ()
                AND row_number() OVER (PARTITION BY state_id ORDER BY sequence DESC) = 1
            ORDER BY state_id"""
        with self.cursor() as database:
            return select(database, sql, [item]).records()

    def _stamps(self) -> set[_Stamp]:
        paths = [*self._run.journal_files("jsonl"), *self._run.journal_files("parquet")]
        stats = {path.name: path.stat() for path in paths}
        return {(name, s.st_size, s.st_mtime_ns) for name, s in stats.items() if s.st_size}

    def _lines_sql(self, stamps: set[_Stamp], columns: Collection[str]) -> str:
        types = {name: schema.COLUMNS[name] for name in columns}
        names = sorted(name for name, *_ in stamps)
        sources = [
            schema.read_lines_sql(self._folder, n, types) for n in names if n.endswith(".jsonl")
        ]
        if packed := [files_literal(self._folder, n) for n in names if n.endswith(".parquet")]:
            lines = f"FROM read_parquet([{', '.join(packed)}], hive_partitioning = false)"
            sources.append(f"({upgraded(lines, self._format_version)})")
        return " UNION ALL ".join(f"SELECT {', '.join(columns)} FROM {one}" for one in sources)
