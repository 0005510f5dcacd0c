"""Several dishes, each kind of scale reference, and dishes that move or go; on stand-in models."""

import asyncio
import io
import math

import cv2
import numpy as np
import pytest
from PIL import Image

import perbite_ray
from perbite_core import measure, query
from perbite_core.execution.inline import InlineRunner
from perbite_core.geometry.marker import CARD_MM, card
from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.pipeline import measure_item
from perbite_core.reconstruction.solids import mesh_of
from perbite_core.records.study import Item, Sizes, State, View
from perbite_core.store.board import Board
from perbite_core.store.folder import RunFolder
from perbite_core.vessels.vessel import Vessel
from perbite_tui.dashboard.app import Dashboard
from tests import drawn
from tests.tui.invoking import perbite

PLATE, SIDE_PLATE = drawn.VESSEL, Vessel.round(170)
BOWL = Vessel(150, 150, 60).holding(690)
TABLEWARE = """name,shape,length_mm,width_mm,depth_mm,capacity_ml
dinner plate,round,240,240,18,
soup bowl,round,150,150,60,690
platter,oval,320,240,18,
slate,rectangle,300,200,15,
"""


def soup_ml(level):
    return BOWL.prism_ml * BOWL.section.fullness(level)


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Draws dishes. The stand-in prior then sees the camera's tilt, but for a few degrees."""
    (tmp_path / "tableware.csv").write_text(TABLEWARE)

    def draw(*dishes, elevation_deg=60, distance_mm=650):
        seen = math.radians(min(elevation_deg + 3, 90))
        monkeypatch.setattr(drawn.ByColour, "up", lambda *_: (0, -math.cos(seen), -math.sin(seen)))
        camera = drawn.camera_at(elevation_deg, distance_mm, (1024, 768))
        return drawn.draw_table(tmp_path / f"{len([*tmp_path.iterdir()])}.png", camera, *dishes)

    return draw


def measured(photos, *args, **sizes):
    return measure(photos, *args, **sizes, settings=drawn.stand_in_settings())


def volumes_ml(state):
    return [dish.volume_ml for dish in state.dish_results]


def test_other_dishes_take_their_size_from_the_largest_round_one(table):
    photo = table((PLATE, (-120, 0), 0, 40), (BOWL, (120, -60), 0, 0.7), (None, (90, 130), 0, 30))

    (state,) = measured([photo], 240).states

    plate, bowl, loose = state.dish_results
    assert [one.kind for one in state.dish_results] == ["plate", "bowl", "none"]
    assert (plate.length_mm, bowl.length_mm) == (240, pytest.approx(150, rel=0.015))
    assert bowl.volume_ml == pytest.approx(soup_ml(0.7), rel=0.07)
    assert state.volume_ml == pytest.approx(plate.volume_ml + bowl.volume_ml + loose.volume_ml)
    solids = mesh_of(state.mesh).split()
    assert sum(map(closed_volume_ml, solids)) == pytest.approx(state.volume_ml)
    soup = max(solids, key=closed_volume_ml)
    assert soup.center_mass[:2] == pytest.approx([240, -60], abs=6)


@pytest.mark.parametrize("yaw", [0, 0.8, math.pi / 2])
@pytest.mark.parametrize(
    ("name", "vessel"), [("platter", Vessel(320, 240, 18)), ("slate", Vessel(300, 200, 15, 8))]
)
def test_food_measures_the_same_on_any_shape_of_plate(table, tmp_path, name, vessel, yaw):
    (on_round,) = measured([table((PLATE, (0, 0), 0, 40))], 240).states
    photo = table((vessel, (0, 0), yaw, 40))

    (state,) = measured([photo], tableware=tmp_path / "tableware.csv", pieces=name).states

    assert state.volume_ml == pytest.approx(on_round.volume_ml, rel=0.03)
    assert (state.scale_source, state.dish_results[0].tableware) == ("tableware", name)


def test_an_oval_from_above_is_not_taken_for_a_tilted_round_plate(table):
    (state,) = measured(
        [table((Vessel(320, 240, 18), (0, 0), 0, 40), elevation_deg=88)], 320
    ).states

    assert state.elevation_deg > 80
    assert state.dish_results[0].width_mm == pytest.approx(240, rel=0.02)
    assert "diameter_of_other_shape" in state.flags


def test_pieces_are_recognised_in_the_whole_table_but_a_scale_is_never_guessed(table, tmp_path):
    photo, pieces = table((PLATE, (-120, 0), 0, 40), (BOWL, (120, 0), 0, 0.5)), tmp_path / "two.csv"
    (state,) = measured([photo], tableware=tmp_path / "tableware.csv").states
    assert [one.tableware for one in state.dish_results] == ["dinner plate", "soup bowl"]
    assert state.dish_results[1].volume_ml == pytest.approx(soup_ml(0.5), rel=0.04)

    (told,) = measured([photo], 250, tableware=tmp_path / "tableware.csv").states
    assert (told.plate_diameter_mm, told.dish_results[0].tableware) == (250, None)

    pieces.write_text("name,diameter_mm\nsmall,200\nlarge,260\n")
    (unclear,) = measured([table((PLATE, (0, 0), 0, 40))], tableware=pieces).states
    assert (unclear.volume_ml, unclear.flags) == (None, ("tableware_unclear",))


def test_a_fixed_camera_gives_the_scale_and_a_diameter_at_odds_with_it_is_flagged(table):
    photo = table((PLATE, (40, 0), 0, 40), elevation_deg=89.99, distance_mm=500)

    alone, agreeing, at_odds = (
        measured([photo], diameter_mm, camera_height_mm="50cm").states[0]
        for diameter_mm in (None, 240, 290)
    )

    assert alone.scale_source == "camera_height"
    assert alone.plate_diameter_mm == pytest.approx(240, rel=0.005)
    assert ["scales_disagree" in one.flags for one in (agreeing, at_odds)] == [False, True]


@pytest.mark.parametrize("elevation_deg", [40, 80])
def test_the_card_gives_the_scale(table, elevation_deg):
    photo = table((PLATE, (-90, 0), 0, 40), elevation_deg=elevation_deg, distance_mm=520)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    corners_mm = np.pad(square * [CARD_MM, -CARD_MM] + [80, 30], ((0, 0), (0, 1)))
    corners_px = drawn.camera_at(elevation_deg, 520, (1024, 768)).project(corners_mm)
    warp = cv2.getPerspectiveTransform(square * 2 * CARD_MM - 0.5, corners_px.astype(np.float32))
    # Too dim for the stand-in models to take it for a plate.
    shown, cover = (cv2.warpPerspective(one, warp, (1024, 768)) for one in (card(2), card(2) | 255))
    pixels = np.where(cover[..., None] > 0, shown[..., None] // 2, np.array(Image.open(photo)))
    Image.fromarray(pixels).save(photo)

    (state,) = measured([photo]).states

    assert state.scale_source == "marker"
    assert state.plate_diameter_mm == pytest.approx(240, rel=0.015)


def test_the_printed_card_has_its_true_size(tmp_path):
    assert perbite("marker", "--to", tmp_path / "card.pdf").status == 0

    pdf = (tmp_path / "card.pdf").read_bytes()
    box = pdf.split(b"/MediaBox [")[1].split(b"]")[0].split()
    width_px = int(pdf.split(b"/Width ")[1].split()[0])
    assert width_px / (float(box[2]) * 25.4 / 72) == pytest.approx(20)
    (tmp_path / "card.pdf").write_text("someone's own file")
    assert perbite("marker", "--to", tmp_path / "card.pdf").status == 2


def test_with_no_size_the_share_is_still_measured(table):
    photos = [table((BOWL, (0, 0), 0, 0.85), distance_mm=300), table((BOWL, (30, 0), 0, 0.5))]
    told = []

    result = measured(photos, on_message=told.append)

    (pair,) = result.pairs
    assert pair.consumed_share == pytest.approx(1 - soup_ml(0.5) / soup_ml(0.85), abs=0.03)
    assert (pair.before_ml, pair.consumed_ml, pair.consumed_high_ml) == (None, None, None)
    assert [(one.scale_source, one.mesh) for one in result.states] == [("none", None)] * 2
    assert "only the share" in told[0]


def test_dishes_keep_their_numbers_when_they_change_places(table):
    dishes = [(PLATE, 45, 20), (SIDE_PLATE, 30, 30), (BOWL, 0.8, 0.4)]
    places = [(-140, -70), (130, -90), (20, 150)]
    photos = [
        table(*((one[0], places[(n + turn) % 3], 0, one[1 + turn]) for n, one in enumerate(dishes)))
        for turn in (0, 1)
    ]

    before, after = measured(photos, 240).states

    sizes_mm = [[one.length_mm for one in state.dish_results] for state in (before, after)]
    assert sizes_mm[0] == sizes_mm[1]
    left = dict(
        zip(np.round(sizes_mm[0], -1), np.divide(*map(volumes_ml, (after, before))), strict=True)
    )
    expected = {240: (20 / 45) ** 2, 170: 1, 150: soup_ml(0.4) / soup_ml(0.8)}
    assert left == pytest.approx(expected, rel=0.15)


def test_the_scale_outlasts_the_plate_that_gave_it(table):
    both = table((PLATE, (-120, 0), 0, 0), (SIDE_PLATE, (120, 0), 0, 35))
    alone = table((SIDE_PLATE, (0, 0), 0, 20), distance_mm=400)

    result = measured([both, alone], 240)

    assert result.states[1].plate_diameter_mm == pytest.approx(170, rel=0.015)
    assert result.pairs[0].consumed_share == pytest.approx(1 - (20 / 35) ** 2, abs=0.05)


def test_a_plate_mask_picks_one_dish_and_a_neighbours_dish_is_left_out(table, tmp_path):
    photo = table(
        (PLATE, (-60, 0), 0, 40), (SIDE_PLATE, (170, 0), 0, 30), (PLATE, (-440, 0), 0, 60)
    )
    Image.open(table((SIDE_PLATE, (170, 0), 0, 0))).getchannel("R").point(
        lambda red: 255 * (red > 128)
    ).save(tmp_path / "mask.png")
    item = Item(
        "", (State("before", (View(photo, plate_mask=tmp_path / "mask.png"),)),), Sizes(170)
    )

    (whole,) = measured([photo], 240).states
    (picked,) = InlineRunner.finish(measure_item(item, drawn.stand_in_settings(), [InlineRunner()]))

    assert len(whole.dish_results) == 2
    assert volumes_ml(picked) == pytest.approx(volumes_ml(whole)[1:], rel=0.03)


def test_a_mug_whose_floor_is_hidden_is_not_called_empty(table):
    mug = Vessel(80, 80, 110).holding(420)
    photo = table((PLATE, (-60, 0), 0, 40), (mug, (150, 0), 0, 0), elevation_deg=35)
    (photo.parent / "mug.csv").write_text("name,diameter_mm,depth_mm\nplate,240,18\nmug,80,110\n")

    (state,) = measured([photo], tableware=photo.parent / "mug.csv", pieces="plate; mug").states

    assert "hides its floor" in state.dish_results[1].error
    assert (state.status, state.flags) == ("done", ("dish_not_measured",))


def test_a_failed_photos_overlay_shows_what_was_found(table):
    (state,) = measured([table((None, (0, 0), 0, 40))], 240).states

    assert "No plate" in state.error
    overlay = np.array(Image.open(io.BytesIO(state.overlay.read()))).astype(int)
    assert (abs(overlay - [255, 0, 200]).max(axis=2) < 70).sum() > 50


def test_food_pushed_to_one_side_of_a_bowl_does_not_fill_it(table):
    photo = table((BOWL, (0, 0), 0, 0.8), elevation_deg=80, distance_mm=400)
    pixels = np.array(Image.open(photo))
    upper = pixels[:400]
    upper[(upper == drawn.FOOD).all(axis=2)] = drawn.BOWL
    Image.fromarray(pixels).save(photo)

    (state,) = measured([photo], 150).states

    assert "level_mm" not in state.evidence
    assert 0 < state.volume_ml < soup_ml(0.8) / 4


def test_what_is_gone_is_unknown_if_it_was_a_dish_and_eaten_if_it_lay_loose(tmp_path):
    camera = drawn.camera_at(60, 650, (1024, 768))
    plate, bowl, roll = (PLATE, (-120, 0), 0), (BOWL, (120, -60), 0, 0.7), (None, (90, 130), 0, 30)
    meals = {
        "cleared": ([(*plate, 40), bowl], [(*plate, 25)]),
        "roll": ([(*plate, 40), roll], [(*plate, 40)]),
        "shares": ([(*plate, 40)], [(*plate, 20)]),
    }
    rows = ["item,state,image,plate_diameter_mm,served_g"]
    for item, states in meals.items():
        for state, dishes in zip(("before", "after"), states, strict=True):
            photo = drawn.draw_table(tmp_path / f"{item}_{state}.png", camera, *dishes)
            rows.append(f"{item},{state},{photo.name},{'' if item == 'shares' else 240},200")
    (tmp_path / "study.csv").write_text("\n".join(rows))

    perbite_ray.run(tmp_path / "study.csv", tmp_path / "run", settings=drawn.stand_in_settings())

    def rows_of(sql):
        return query(tmp_path / "run", sql).rows

    sql = "SELECT missing, consumed_ml IS NULL, round(consumed_g, -1) FROM intake"
    assert rows_of(sql) == [("dish_missing", True, None), (None, False, 70), (None, True, 150)]
    assert rows_of("SELECT consumed_ml, monotonic FROM pairs LIMIT 1") == [(None, None)]
    assert rows_of("SELECT kind, round(consumed_share, 1) FROM dish_intake LIMIT 4") == [
        *(("plate", 0.6), ("bowl", None)),
        *(("plate", 0), ("none", 1)),
    ]
    gone = "SELECT volume_ml, error FROM dishes WHERE (item, state, dish) = ('cleared', 'after', 2)"
    assert rows_of(gone)[0][0] is None
    assert "unknown" in rows_of(gone)[0][1]

    run = tmp_path / "run"
    assert "unknown" in perbite("status", run).out
    assert perbite("report", run, "--to", tmp_path / "report.html").status == 0
    assert perbite("export", run, "--to", tmp_path / "tables").status == 0
    assert "bowl" in (tmp_path / "tables" / "dish_intake.csv").read_text()
    assert "no scale" in perbite("export", run, "--to", tmp_path / "e", "--format", "challenge").err

    async def watch():
        async with Dashboard(Board(RunFolder(run))).run_test(size=(120, 30)) as pilot:
            steps = [("cleared", "enter"), ("bowl", "q", "end", "enter"), ("no&#160;scale", "q")]
            for awaited, *keys in steps:
                async with asyncio.timeout(60):
                    while awaited not in pilot.app.export_screenshot():
                        await pilot.pause(0.05)
                await pilot.press(*keys)

    asyncio.run(watch())
