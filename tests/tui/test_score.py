import json

import pytest
import trimesh

from tests.tui.invoking import perbite

HEADER = "item,state,volume_ml,true_volume_ml\n"


def scored(tmp_path, text, *options):
    (tmp_path / "volumes.csv").write_text(text)
    return perbite("score", tmp_path / "volumes.csv", *options)


def write_boxes(folder, sides):
    for name, side in sides.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        trimesh.creation.box([side] * 3).export(folder / name)
    return folder


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "rice,before,110.5,100\nrice,after,30,50\n",
        "Results\n\nItem;State;Volume (ml);True volume (ml)\n"
        "rice;After;30 ml;0,05 l\nrice;Before;110,5;100\n",
    ],
)
def test_a_table_is_scored_however_it_was_saved(tmp_path, text):
    outcome = scored(tmp_path, text)
    rows = [line.split() for line in outcome.out.splitlines()]
    assert outcome.status == 0
    assert ["all", "2", "0", "25.25", "25.25", "15.25", "15.97"] in rows
    assert ["consumed", "1", "0", "61.00", "61.00", "30.50", "30.50"] in rows


def test_a_missing_volume_is_a_counted_failure(tmp_path):
    text = HEADER + "rice,before,100,100\nrice,after,NA,50\npie,before,10,10\n"
    outcome = scored(tmp_path, text, "--json")
    overall = json.loads(outcome.out)["metrics"][0]
    assert (outcome.status, overall["n"], overall["failed"], overall["mape"]) == (3, 2, 1, 0)
    assert "rice after: No amount was given." in outcome.err
    assert "pie before: It is this item's only state" in outcome.err


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (
            "a,before,1,1\na,before,2,1\n",
            "row 3, column state: 'a' before has other amounts in row 2",
        ),
        ("a,before,1,1\nA,after,1,1\n", "differs only in case"),
        ("a,before,1,1\na,1,1,1\n", "mixes before and after with numbers"),
        ("a,during,1,1\n", "'during' is not a state"),
        ("a,before,lots,1\n", "'lots' is not a volume"),
        ('a,before,"1,234",1\n', "could be 1.234 or 1234"),
        ("a,before,1,\n", "no true amounts"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, rows, cause):
    outcome = scored(tmp_path, HEADER + rows)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


def test_folders_are_matched_by_name_and_every_gap_is_named(tmp_path):
    ours = write_boxes(
        tmp_path / "ours", {"Pie_before.obj": 55, "pie_after.stl": 40, "extra.ply": 9}
    )
    theirs = {"pie/before.ply": 50, "pie/after.ply": 40, "lost_before.ply": 20, "bad_1.ply": 20}
    (ours / "bad_1.ply").write_text("not a mesh")
    outcome = perbite("score", ours, write_boxes(tmp_path / "theirs", theirs), "--json")
    found = json.loads(outcome.out)
    metrics = {one["scope"]: (one["n"], one["failed"], one["mape"]) for one in found["metrics"]}
    assert metrics["all"] == pytest.approx((2, 2, 33.1 / 2))
    assert metrics["consumed"] == pytest.approx((1, 0, 100 * 41.375 / 61))
    assert (found["chamfer_metrics"][0]["n"], found["chamfer_metrics"][0]["failed"]) == (2, 2)
    # The faces are 2.5 mm apart, and a little more near the larger box's edges.
    assert 5 < found["worst_chamfer"][0]["chamfer_mm"] < 5.5
    assert outcome.status == 3
    for note in (
        "lost before: There is no predicted",
        "extra: There is no reference",
        "bad_1: The predicted",
    ):
        assert note in outcome.err


def test_a_thousandfold_mismatch_is_called_out_and_an_option_mends_it(tmp_path):
    folders = (
        write_boxes(tmp_path / "m", {"a.ply": 0.05}),
        write_boxes(tmp_path / "mm", {"a.ply": 50}),
    )
    assert "0.001 times as long as its reference" in perbite("score", *folders).err
    mended = perbite("score", *folders, "--predicted-unit", "m", "--json")
    assert mended.err == ""
    assert json.loads(mended.out)["metrics"][0]["mape"] == pytest.approx(0, abs=1e-3)


def test_an_open_mesh_has_a_distance_but_no_volume(tmp_path):
    ours, theirs = (write_boxes(tmp_path / name, {"a.ply": 50}) for name in ("ours", "theirs"))
    box = trimesh.creation.box([50] * 3)
    trimesh.Trimesh(box.vertices, box.faces[1:]).export(ours / "a.ply")
    (entry,) = json.loads(perbite("score", ours, theirs, "--json").out)["states"]
    assert entry["volume_ml"] is None
    assert "not closed" in entry["error"]
    assert 0 < entry["chamfer_mm"] < 2


def test_folders_that_cannot_be_matched_are_refused(tmp_path):
    ours, theirs = (
        write_boxes(tmp_path / "ours", {"a.ply": 1}),
        write_boxes(tmp_path / "theirs", {"b.ply": 1}),
    )
    assert "a.ply and b.ply" in perbite("score", ours, theirs).err
    assert "two folders of meshes" in perbite("score", ours).err
    assert "not a unit of length" in perbite("score", ours, ours, "--unit", "cubit").err
    assert "same name" in perbite("score", write_boxes(ours, {"A.obj": 1}), theirs).err
