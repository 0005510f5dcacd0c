"""What a launch keeps on disk, with stages run in this process."""

import asyncio
import pickle
from pathlib import Path

import duckdb
import pytest

from perbite_core import pairing
from perbite_core.blobs import Blob
from perbite_core.errors import Fault
from perbite_core.inputs.manifest import read_study
from perbite_core.launch import Launch
from perbite_core.store import journal, rows
from perbite_core.store.cache import Finished, now
from perbite_core.store.folder import RunFolder
from tests.drawn import stand_in_settings


class Here:
    def __init__(self, after_stage=lambda: None):
        self.stages, self._after_stage = [], after_stage

    async def execute(self, stage, args, rank, started):
        started()
        self.stages.append(stage.__name__)
        finished = Finished(stage(*args), None, "here", "cpu", 1, 0.0, now())
        self._after_stage()
        return finished

    async def room(self):
        pass


def launch(lab, executor):
    settings, folder = stand_in_settings(), RunFolder(lab.out)
    revisions = {spec.name: {} for spec in settings.models()}
    with folder.held():
        one = Launch(folder, read_study(lab.manifest, None), settings, revisions, Path(), print)
        asyncio.run(one.carry_out(executor))
        one.close()
    return executor.stages


def test_each_state_has_one_row_while_the_journal_is_compacted(lab, monkeypatch):
    monkeypatch.setattr(journal, "SEGMENT_LINES", 7)
    counts = []
    query = f"SELECT count(*) FROM ({rows.newest_sql(rows.journal_sql(lab.out / 'journal'))})"
    with duckdb.connect() as client:
        launch(lab.serve(2), Here(lambda: counts.append(client.execute(query).fetchall())))
    assert len(list(lab.out.glob("journal/*.parquet"))) > 3
    assert counts == [[(4,)]] * len(counts)
    assert lab.volumes() == lab.undisturbed()


def test_a_torn_line_or_a_half_written_file_costs_only_its_stage(lab):
    launch(lab.serve(1), Here())
    ((photo,),) = lab.sql("SELECT photo_path FROM states WHERE state = 'before'")
    (lab.out / photo).write_bytes(b"")
    log = (lab.out / photo).with_name("stages.log")
    last_stage = log.read_text().splitlines()[-1].partition("-")[0]
    log.write_bytes(log.read_bytes()[:-20])
    assert launch(lab, Here()) == ["prepare", last_stage]
    assert lab.volumes() == lab.undisturbed()
    assert launch(lab, Here()) == []


def test_a_defect_in_the_driver_fails_only_the_item_that_meets_it(lab, monkeypatch):
    pair, calls = pairing.pair, iter([lambda *_: 1 / 0])
    monkeypatch.setattr(pairing, "pair", lambda *args: next(calls, pair)(*args))
    launch(lab.serve(2), Here())
    assert lab.done() == {(1, "before"), (1, "after")}
    assert "ZeroDivisionError" in lab.sql("SELECT error FROM states")[0][0]


def test_a_file_that_changes_during_a_run_is_not_measured_under_its_old_hash(tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(b"first")
    blob = Blob.of_file(path)
    assert pickle.loads(pickle.dumps(blob)).read() == b"first"
    path.write_bytes(b"second")
    with pytest.raises(Fault, match="changed while the run was going"):
        pickle.loads(pickle.dumps(blob))
