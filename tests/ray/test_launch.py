"""What a launch keeps on disk, with stages run in this process."""

import asyncio
import errno
import pickle
import shutil
from contextlib import suppress
from pathlib import Path

import duckdb
import pytest

from perbite_core import PerBiteError, pipeline, query
from perbite_core.errors import Fault
from perbite_core.execution import keys
from perbite_core.execution.cache import Finished, StateCache
from perbite_core.execution.launch import Launch
from perbite_core.inputs.manifest import read_study
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import mask_of
from perbite_core.store import journal, schema
from perbite_core.store.folder import RunFolder
from perbite_core.store.schema import now
from tests.drawn import stand_in_settings
from tests.tui.invoking import perbite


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


def launch(lab, executor, tell=print, stopped=False):
    settings, folder = stand_in_settings(), RunFolder(lab.out)
    revisions = {spec.name: {} for spec in settings.models()}
    with folder.held():
        one = Launch(folder, read_study(lab.manifest, None), settings, revisions, Path(), tell)
        if not stopped:
            asyncio.run(one.carry_out(executor))
        one.close()
    return executor.stages


def test_each_state_has_one_row_while_the_journal_is_compacted(lab, monkeypatch):
    monkeypatch.setattr(journal, "SEGMENT_LINES", 7)
    counts = []
    sql = f"SELECT count(*) FROM ({schema.newest_sql(schema.journal_sql(lab.out / 'journal'))})"
    with duckdb.connect() as client:
        launch(lab.serve(2), Here(lambda: counts.append(client.execute(sql).fetchall())))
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


VOLUMES = "SELECT item, state, volume_ml, mesh_path FROM states"


@pytest.mark.parametrize("change", ["version", "fewer items", "diameter", "truth"])
@pytest.mark.parametrize("was_killed", [False, True])
def test_results_that_a_rerun_would_lose_are_kept_first(lab, monkeypatch, change, was_killed):
    with monkeypatch.context() as patch:
        if was_killed:
            patch.setattr(Launch, "close", lambda self: None)
        launch(lab.serve(2), Here())
    earlier, messages = query(lab.out, VOLUMES).rows, []
    if change == "version":
        monkeypatch.setattr(keys, "fingerprint", lambda *_: "newer")
    elif change == "fewer items":
        del lab.rows[1, "before"], lab.rows[1, "after"]
    else:
        column = "plate_diameter_mm" if change == "diameter" else "true_volume_ml"
        lab.rows = {key: row | {column: 250} for key, row in lab.rows.items()}
    lab.write_manifest()

    launch(lab, Here(), messages.append, stopped=True)
    launch(lab, Here(), messages.append)

    (kept,) = lab.out.glob("results.*.duckdb")
    assert [kept.name in message for message in messages] == [True]
    assert query(kept, VOLUMES).rows == earlier
    assert all((lab.out / mesh).exists() for *_, mesh in earlier)


def test_resuming_or_adding_items_keeps_nothing_aside(lab):
    launch(lab.serve(1), Here())
    launch(lab.serve(2), Here(), stopped=True)
    launch(lab, Here())
    assert list(lab.out.glob("results.*.duckdb")) == []


DAMAGE = {
    "cut": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: data[: len(data) // 3] + b"\xff" * 64 + data[len(data) // 3 + 64 :],
    "gone": None,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("was_killed", [False, True])
def test_any_one_damaged_file_costs_at_most_a_recomputation(lab, monkeypatch, damage, was_killed):
    with monkeypatch.context() as patch:
        if was_killed:
            patch.setattr(Launch, "close", lambda self: None)
        launch(lab.serve(1), Here())
    expected, whole = query(lab.out, VOLUMES).rows, lab.out
    files = {p: p.read_bytes() for p in whole.rglob("*") if p.is_file() and "after" not in p.parts}
    for number, (path, content) in enumerate(files.items()):
        lab.out = shutil.copytree(whole, lab.folder / str(number))
        target = lab.out / path.relative_to(whole)
        target.write_bytes(damage(content)) if damage else target.unlink()
        with suppress(PerBiteError):  # Anything else would be a traceback.
            query(lab.out, VOLUMES)

        launch(lab, Here())

        assert query(lab.out, VOLUMES).rows == expected, path
        for shown in query(
            lab.out, "SELECT COLUMNS('_path$') FROM states JOIN dishes USING (state_id)"
        ).rows[0]:
            assert not shown or (lab.out / shown).read_bytes() == files[whole / shown], path


def test_prune_frees_only_what_neither_results_nor_a_rerun_need(lab):
    launch(lab.serve(2), Here())
    del lab.rows[1, "before"], lab.rows[1, "after"]
    lab.write_manifest()
    launch(lab, Here())
    (note := next(lab.out.glob("items/meal1*/before")) / "my notes.txt").touch()
    files = set(lab.out.glob("items/*/*/*"))

    listed = perbite("prune", lab.out, "--dry-run").out.splitlines()
    assert set(lab.out.glob("items/*/*/*")) == files
    assert perbite("prune", lab.out).out.splitlines()[:-1] == listed[:-1]
    assert any("thickness" in line for line in listed)
    assert all("meal1" in line for line in listed[:-1])
    kept = query(lab.out / "results.earlier-1.duckdb", VOLUMES).rows
    assert all((lab.out / mesh).exists() for *_, mesh in kept)

    (lab.out / "results.earlier-1.duckdb").unlink()
    perbite("prune", lab.out)
    assert list(lab.out.glob("items/meal1*/*/*")) == [note]
    lab.rows = {key: row | {"plate_diameter_mm": 250} for key, row in lab.rows.items()}
    lab.write_manifest()
    assert not {"prepare", "segment", "inspect"} & set(launch(lab, Here()))


def test_a_dish_and_its_portion_are_stored_with_each_state(lab):
    launch(lab.serve(1), Here())
    sql = """SELECT kind, food, d.volume_ml, p.volume_ml, d.mask_path, p.mask_path, plate_mask_path
        FROM states JOIN dishes d USING (state_id) JOIN portions p USING (state_id)
        ORDER BY state_id"""
    for row, volume_ml in zip(lab.sql(sql), lab.undisturbed(), strict=True):
        assert row[:4] == ("plate", "food 1", volume_ml, volume_ml)
        dish, food, plate = (mask_of(Blob.of_file(lab.out / path)) for path in row[4:])
        assert (dish == food | plate).all()


def test_a_full_disk_ends_the_run_and_fails_no_state(lab, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(StateCache, "keep", full)
    with pytest.raises(OSError, match="No space"):
        launch(lab.serve(1), Here())


def test_a_defect_in_the_driver_fails_only_the_item_that_meets_it(lab, monkeypatch):
    pair, calls = pipeline.compare_meal, iter([lambda *_: 1 / 0])
    monkeypatch.setattr(pipeline, "compare_meal", lambda *args: next(calls, pair)(*args))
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
