from datetime import timedelta

import pytest

from perbite_core.store import journal as journal_module
from perbite_core.store.board import Board, Selection
from perbite_core.store.queries import query
from perbite_core.store.schema import now
from tests.stored_runs import finished_run, live_run, numbered, pair, study, unfinished


def test_the_board_follows_a_journal_through_compaction(tmp_path, monkeypatch):
    monkeypatch.setattr(journal_module, "SEGMENT_LINES", 7)
    lines = numbered(study(8))
    with live_run(tmp_path, lines) as (run, journal):
        board = Board(run)
        for count, line in enumerate(lines, start=1):
            journal.append(unfinished(line, "segment"))
            journal.append(line)
            if count % 3 == 0:
                counts = board.refresh(now()).counts
                assert (counts.states, counts.done + counts.failed) == (16, count)
        journal.close()
    board.refresh(now())
    rows = board.page(Selection(), 0, 100).rows
    columns = "item, before_ml, after_ml, consumed_ml, consumed_share"
    found = [tuple(getattr(row, name) for name in columns.split(", ")) for row in rows]
    assert found == query(tmp_path, f"SELECT {columns} FROM pairs").rows


def test_the_board_forgets_an_earlier_launch(tmp_path):
    board = Board(finished_run(tmp_path, study(3)))
    board.read_ahead()
    assert board.refresh(now()).counts.states == 6
    finished_run(tmp_path, pair("other", (2, 1)))
    assert board.refresh(now()).counts.states == 2
    assert [row.item for row in board.page(Selection(), 0, 10).rows] == ["other"]


def test_pace_leaves_out_states_kept_from_an_earlier_launch(tmp_path):
    lines = numbered(study(5))
    with live_run(tmp_path, lines) as (run, journal):
        journal.append(lines[0] | {"finished_at": now() - timedelta(days=1)})
        for line in lines[1:4]:
            journal.append(line)
        started = query(tmp_path, "SELECT started_at FROM run").rows[0][0]
        progress = Board(run).refresh(started + timedelta(minutes=2))
    assert progress.states_per_minute == pytest.approx(1.5)
    assert progress.seconds_left == pytest.approx(240)
    assert progress.workers_by_node == {"north": 2, "south": 1}
