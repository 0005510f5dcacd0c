"""How far a run has got."""

from dataclasses import dataclass

import duckdb

from perbite_core.store.folder import RunFolder


@dataclass(frozen=True)
class Overview:
    phase: str
    """`running`, `stopped` or `finished`."""
    states: int
    done: int
    failed: int
    flagged: int

    @property
    def waiting(self) -> int:
        return self.states - self.done - self.failed


def overview(run: RunFolder, database: duckdb.DuckDBPyConnection) -> Overview:
    phase = run.phase()
    counts = """
        SELECT count(*), count_if(status = 'done'), count_if(status = 'failed'),
            count_if(status = 'done' AND len(flags) > 0)
        FROM _lines"""
    return Overview(phase, *database.execute(counts).fetchall()[0])
