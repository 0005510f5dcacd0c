"""Runs that versions 0.2.0 to 0.4.0 made from the demo's pictures. They are never remade."""

import asyncio
import shutil
from pathlib import Path

import duckdb
import pytest

import perbite_tui
from perbite_core import query
from perbite_core.review.desk import Desk
from perbite_core.store.board import Board
from perbite_core.store.folder import RunFolder
from perbite_core.store.reviews import Decision
from perbite_tui.dashboard.app import Dashboard
from tests.tui.invoking import perbite


@pytest.fixture(params=[1, 2, 3])
def run(tmp_path, request):
    frozen = Path(__file__).parents[1] / f"frozen/format-{request.param}.tar.xz"
    shutil.unpack_archive(frozen, tmp_path)
    return tmp_path / "run"


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


@pytest.mark.parametrize("folded", [True, False])
def test_every_relation_reads_as_it_was_published(run, folded):
    if not folded:
        (run / "journal/last.folded").unlink()
    with duckdb.connect(run / "results.duckdb", read_only=True) as database:
        names = [name for (name,) in database.execute("SHOW TABLES").fetchall()]
    assert len(names) in (14, 16, 19)
    for name in names:
        published = query(run / "results.duckdb", f"FROM {name} ORDER BY ALL")
        columns = ", ".join(f'"{column}"' for column in published.columns)
        rows = query(run, f"SELECT {columns} FROM {name} ORDER BY ALL").rows
        for row, expected in zip(rows, published.rows, strict=True):
            assert row == tuple(
                pytest.approx(one) if type(one) is float else one for one in expected
            )


def test_it_can_be_reviewed(run):
    desk = Desk(RunFolder(run))
    desk.decide("roll", Decision("share_eaten", share=0.25))
    desk.decide("mash", Decision("all_eaten"))
    desk.close()
    eaten = query(run / "results.duckdb", "SELECT consumed_share, consumed_g FROM intake").rows
    assert eaten == [pytest.approx((0.25, 15)), (1, None)]


def test_each_state_gains_its_one_dish_and_portion(run):
    sql = """SELECT kind, p.food, p.volume_ml IS NOT DISTINCT FROM s.volume_ml, d.error IS NULL,
        round(p.weight_g), p.mask_path = food_mask_path
    FROM states s JOIN dishes d USING (state_id) JOIN portions p USING (state_id)
    ORDER BY state_id"""
    (eaten_g,) = query(run / "results.duckdb", "SELECT consumed_g FROM intake").rows[0]
    assert query(run, sql).rows == [
        ("plate", "bread roll", True, True, 60, True),
        ("plate", "bread roll", True, True, round(60 - eaten_g), True),
        (None, "mash", True, False, None, None),
        ("plate", "mash", True, True, None, True),
    ]


def test_every_reading_command_opens_it_and_changes_nothing(run, tmp_path):
    stored = contents(run)
    sql = "SELECT before_ml, consumed_ml, consumed_g FROM pairs JOIN intake USING (consumed_ml)"
    before_ml, eaten_ml, eaten_g = query(run / "results.duckdb", sql).rows[0]
    assert f"{before_ml:.2f}" in perbite("status", run).out
    assert f"{eaten_g:.2f}" in perbite("sql", run, "SELECT consumed_g FROM intake").out
    assert perbite("report", run, "--to", tmp_path / "r.html").status == 0
    assert "data:image/jpeg" in (tmp_path / "r.html").read_text()
    assert perbite("view", run, "roll", "--to", tmp_path / "roll.glb").status == 0
    for kind, file in (
        ("csv", "dishes.csv"),
        ("parquet", "portions.parquet"),
        ("xlsx", "results.xlsx"),
        ("challenge", "roll_after.obj"),
    ):
        perbite("export", run, "--to", tmp_path / kind, "--format", kind)
        assert (tmp_path / kind / file).stat().st_size

    async def watch():
        async with Dashboard(Board(RunFolder(run))).run_test(size=(100, 30)) as pilot:
            for key, awaited in (
                ("enter", f"{before_ml:.1f}"),
                ("q", f"eaten&#160;{eaten_ml:.1f}"),
            ):
                async with asyncio.timeout(60):
                    while awaited not in pilot.app.export_screenshot():
                        await pilot.pause(0.05)
                await pilot.press(key)

    asyncio.run(watch())
    assert contents(run) == stored


def test_run_takes_it_over_and_prune_spares_what_it_published(run):
    for photo in Path(perbite_tui.__file__).with_name("demo").glob("*.jpg"):
        shutil.copy(photo, run.parent)
    (run.parent / "broken.jpg").write_text("not a photo")
    published = (run / "results.duckdb").read_bytes()
    volumes = "SELECT volume_ml FROM states WHERE status = 'done'"
    earlier = [volume for (volume,) in query(run, volumes).rows]

    outcome = perbite("run", run.with_name("manifest.csv"), "--out", run)

    assert (outcome.status, "results.earlier-1.duckdb" in outcome.err) == (3, True)
    assert (run / "results.earlier-1.duckdb").read_bytes() == published
    # The heads that outline the food have changed since.
    assert [volume for (volume,) in query(run, volumes).rows] == pytest.approx(earlier, rel=0.2)
    assert query(run, "SELECT format_version FROM run").rows == [(4,)]
    assert perbite("prune", run).status == 0
    for source in (run, run / "results.earlier-1.duckdb"):
        paths = query(source, "SELECT COLUMNS('_path$') FROM states").rows
        assert all((run / path).exists() for row in paths for path in row if path)
