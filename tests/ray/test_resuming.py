"""What a second launch redoes, and what it does with a folder that others have touched."""

import shutil
import subprocess
import sys

import duckdb
import pytest
from PIL import Image

import perbite_ray
from perbite_core.errors import InputRefused
from tests.drawn import camera_at, masks
from tests.ray.lab import Lab, picture, width
from tests.ray.rigged import RiggedSegmenter

RESULTS = "SELECT * EXCLUDE (node, seconds, finished_at) FROM states"


@pytest.fixture(scope="module")
def first_launch(tmp_path_factory, cluster):
    lab = Lab(tmp_path_factory.mktemp("first")).serve(5)
    lab.run(cluster.address)
    return lab


@pytest.fixture
def finished(first_launch, lab):
    """A copy of the finished run, with its photos somewhere else too."""
    shutil.copytree(first_launch.out, lab.out)
    lab.control = first_launch.control
    lab.forget_events()
    return lab.serve(5)


def test_only_what_a_change_affects_is_redone_and_the_end_equals_a_fresh_run(finished, cluster):
    lab = finished
    before = lab.volumes()
    lab.photo(0, "after").write_bytes(picture(0, "after", radius_mm=15))
    lab.rows[1, "before"]["plate_diameter_mm"] = lab.rows[1, "after"]["plate_diameter_mm"] = 260
    food, _ = masks(camera_at(size=(width(2, "after"), 240)), 18)
    Image.fromarray(food).save(lab.photos / "mask.png")
    lab.rows[2, "after"]["food_mask"] = "mask.png"
    lab.write_manifest()
    ((mesh,),) = lab.sql("SELECT mesh_path FROM states WHERE item = 'meal3' AND position = 0")
    (lab.out / mesh).unlink()
    lab.run(cluster.address)

    assert lab.segmented() == [(0, "after")]
    changed = [n for n, volume in enumerate(lab.volumes()) if volume != before[n]]
    assert {1, 2, 3, 5} <= set(changed) <= set(range(6))
    assert (lab.out / mesh).exists()
    resumed, lab.out = lab.sql(RESULTS), lab.folder / "fresh"
    lab.run()  # On one node, so this also compares one with many.
    assert lab.sql(RESULTS) == resumed


def test_a_changed_model_setting_reruns_that_model_and_rows_follow_the_manifest(finished, cluster):
    lab = finished
    lab.rows = {key: row for key, row in lab.rows.items() if key[0] == 0}
    lab.write_manifest()
    ((when,),) = lab.sql("SELECT seconds FROM stages WHERE stage = 'build_solid' AND state_id = 0")
    lab.run(cluster.address, segmenter=RiggedSegmenter(control=str(lab.control), revision="v2"))

    assert lab.segmented() == sorted(lab.rows)
    assert lab.volumes() == lab.undisturbed()
    # The masks came out the same, so the solid was not built again.
    assert (when,) in lab.sql("SELECT seconds FROM stages WHERE stage = 'build_solid'")


@pytest.mark.parametrize("ending", ["database.close()", "os._exit(0)"], ids=["table", "wal"])
def test_what_a_user_added_to_the_store_is_kept_aside(finished, ending):
    lab, messages = finished, []
    script = (
        "import duckdb, os, sys; database = duckdb.connect(sys.argv[1]); "
        f"database.execute('CREATE TABLE notes AS SELECT 7'); {ending}"
    )
    subprocess.run([sys.executable, "-c", script, lab.out / "results.duckdb"], check=True)
    assert (lab.out / "results.duckdb.wal").exists() == ("exit" in ending)
    lab.run(observer=perbite_ray.Observer(messages.append))

    (kept,) = lab.out.glob("results.edited-*.duckdb")
    assert any(kept.name in message for message in messages)
    with duckdb.connect(kept) as database:
        assert database.execute("FROM notes").fetchall() == [(7,)]
    with duckdb.connect(lab.out / "results.duckdb", read_only=True) as database:
        assert database.execute("SELECT count(*) FROM states").fetchall() == [(10,)]


def test_a_log_whose_database_is_gone_does_not_spoil_the_new_one(finished):
    lab = finished
    (lab.out / "results.duckdb").unlink()
    (lab.out / "results.duckdb.wal").write_bytes(b"left over")
    lab.run()
    assert (lab.out / "results.edited-1.duckdb.wal").read_bytes() == b"left over"
    with duckdb.connect(lab.out / "results.duckdb", read_only=True) as database:
        assert database.execute("SELECT count(*) FROM states").fetchall() == [(10,)]


@pytest.mark.parametrize("name", ["thesis.txt", "results.duckdb", "perbite-run.json"])
def test_a_folder_that_is_not_a_run_is_never_touched(lab, name):
    lab.serve(1).out.mkdir()
    (lab.out / name).write_text("[]")
    with pytest.raises(InputRefused, match="folder"):
        lab.run()
    assert {path.name: path.read_text() for path in lab.out.iterdir()} == {name: "[]"}
