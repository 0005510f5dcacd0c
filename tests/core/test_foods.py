"""Food by food, on stand-in models: each food is a flat colour, and a slab of fixed thickness."""

import asyncio
import csv
import io
import json
import math

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import perbite_ray
from perbite_core import measure, query
from perbite_core.geometry.mesh.cutting import cut_along_rays
from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.reconstruction.solids import mesh_of
from perbite_core.records.predictions import Instance, Instances
from perbite_core.store.board import Board
from perbite_core.store.folder import RunFolder
from perbite_tui.dashboard.app import Dashboard
from tests import drawn
from tests.tui.invoking import perbite

RICE, FISH, PEAS = drawn.FOODS
CAMERA = drawn.camera_at(90 - 1e-3, 600, (1024, 768))
LEFT, RIGHT = np.array([-135, 0]), np.array([135, 0])
SIDE_PLATE = drawn.Vessel.round(200)
MENU = """food,example,served_g,density_g_per_ml,food_code,kcal_per_100g,Iodine (mcg/100 g)
rice,rice.png,,,56205008,,1
fish,fish.png,120,1.0,,150,50
"""


def slab_ml(wide_mm, long_mm):
    return wide_mm * long_mm * drawn.SLAB_MM / 1000


def blocks(pixels, foods):
    """Each food is (colour, its middle, its width, its length), and lies flat."""
    for colour, middle_mm, *sides_mm in foods:
        corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * sides_mm / 2 + middle_mm
        pixels[drawn.silhouette(CAMERA, np.column_stack([corners, np.full(4, 10)]))] = colour
    return pixels


@pytest.fixture
def meal(tmp_path):
    """Draws a plate on the left and, unless told otherwise, a smaller one on the right."""
    (tmp_path / "foods.csv").write_text(MENU)
    for name, colour in (("rice", RICE), ("fish", FISH)):
        example = Image.new("RGB", (200, 200), drawn.PLATE)
        example.paste(colour, (30, 30, 170, 170))
        example.save(tmp_path / f"{name}.png")

    def draw(*foods, plates=2):
        path = tmp_path / f"{len([*tmp_path.iterdir()])}.png"
        laid = [(drawn.VESSEL, LEFT, 0, 0), (SIDE_PLATE, RIGHT, 0, 0)][:plates]
        pixels = np.array(Image.open(drawn.draw_table(path, CAMERA, *laid)))
        Image.fromarray(blocks(pixels, foods)).save(path)
        return path

    draw.served = draw(
        (RICE, LEFT - np.r_[30, 0], 60, 100),
        (FISH, LEFT + np.r_[25, 0], 50, 100),
        (PEAS, RIGHT, 60, 60),
    )
    draw.table = tmp_path / "foods.csv"
    return draw


def measured(photos, diameter_mm=240, **options):
    return measure(photos, diameter_mm, **{"settings": drawn.stand_in_settings()} | options)


def by_food(result, *columns):
    return {one["food"]: [one[name] for name in columns] for one in result.foods}


def near(value, rel=0.06, abs=0.02):
    return pytest.approx(value, rel=rel, abs=abs)


def test_touching_foods_each_have_a_closed_mesh_and_add_up_to_their_dish(meal):
    (state,) = measured([meal.served]).states

    rice, fish = state.dish_results[0].portions
    assert [one.volume_ml for one in (rice, fish)] == near([slab_ml(60, 100), slab_ml(50, 100)])
    assert rice.volume_ml + fish.volume_ml == pytest.approx(state.dish_results[0].volume_ml)
    portions = [one for dish in state.dish_results for one in dish.portions]
    assert [one.food for one in portions] == ["food 1", "food 2", "food 3"]
    for one in portions:
        assert closed_volume_ml(mesh_of(one.mesh)) == pytest.approx(one.volume_ml, rel=1e-4)
        assert one.volume_low_ml < one.volume_ml < one.volume_high_ml
    masks = [np.array(Image.open(io.BytesIO(one.mask.read()))) > 0 for one in portions]
    assert (
        np.sum(masks, 0) == (np.array(Image.open(io.BytesIO(state.food_mask.read()))) > 0)
    ).all()


def test_a_food_is_followed_when_cut_up_and_moved_and_is_eaten_when_gone(meal):
    halves = (RICE, LEFT + np.r_[0, 40], 50, 30), (RICE, RIGHT - np.r_[0, 50], 50, 30)
    after = meal(*halves, (PEAS, RIGHT + np.r_[0, 20], 60, 60))

    result = measured([meal.served, after], foods=meal.table)

    shares = by_food(result, "consumed_share", "missing")
    assert shares == {
        "rice": [near(0.5), None],
        "fish": [1, None],
        "food 1": [near(0, abs=0.05), None],
    }
    left = [
        (one.food, round(one.volume_ml / 15)) for one in result.states[1].dish_results[0].portions
    ]
    assert left == [("rice", 1), ("fish", 0)]


def test_grams_and_nutrients_come_from_the_table_and_from_usda(meal):
    before = meal((RICE, LEFT - np.r_[30, 0], 60, 100), (FISH, LEFT + np.r_[25, 0], 50, 100))
    after = meal((RICE, LEFT - np.r_[30, 0], 60, 50), (FISH, LEFT + np.r_[40, 0], 50, 25))

    result = measured([before, after], foods=meal.table, served="Fish; RICE")

    rice, fish = result.foods
    # A cup of cooked rice weighs 158 g, and 100 g of it have 129 kcal.
    assert rice["consumed_g"] == pytest.approx(rice["consumed_ml"] * 158 / 236.588, rel=1e-3)
    assert rice["consumed_kcal"] == pytest.approx(rice["consumed_g"] * 1.29)
    assert (
        rice["consumed_high_g"] / rice["consumed_g"]
        > rice["consumed_high_ml"] / rice["consumed_ml"]
    )
    assert (fish["consumed_g"], fish["wasted_g"]) == (near(90), near(30, rel=0.12))
    assert [one["grams_source"] for one in (rice, fish)] == ["usda_density", "food_table_served_g"]
    for column in ("consumed_g", "consumed_kcal", "consumed_iodine_mcg", "wasted_g", "served_g"):
        assert result.intake[column] == pytest.approx(rice[column] + fish[column])
    assert (rice["consumed_protein_g"] > 0, result.intake["consumed_protein_g"]) == (True, None)


def test_a_missing_dish_leaves_only_its_own_foods_unknown(meal):
    after = meal((RICE, LEFT, 60, 50), plates=1)

    result = measured([meal.served, after], foods=meal.table)

    assert by_food(result, "consumed_share", "missing") == {
        "rice": [near(0.5), None],
        "fish": [1, None],
        "food 1": [None, "dish_missing"],
    }
    assert (result.intake["missing"], result.intake["consumed_g"]) == ("dish_missing", None)


@pytest.mark.parametrize(("side_mm", "missing"), [(15, None), (60, "food_added")])
def test_a_new_food_makes_the_meals_grams_unknown_unless_it_is_a_speck(meal, side_mm, missing):
    before = meal((FISH, LEFT, 100, 100))
    after = meal((FISH, LEFT, 100, 25), (PEAS, RIGHT, side_mm, side_mm))

    result = measured([before, after], foods=meal.table)

    assert by_food(result, "missing") == {"fish": [None], "food 1": [missing]}
    grams = [result.intake[name] for name in ("served_g", "consumed_g")]
    assert grams == [120, None if missing else near(90)]


def test_shares_and_standard_portions_need_no_scale(meal):
    after = meal((RICE, LEFT - np.r_[30, 0], 60, 100), (FISH, LEFT + np.r_[40, 0], 50, 50))

    found = by_food(
        measured([meal.served, after], None, foods=meal.table), "before_ml", "consumed_g"
    )

    assert (found["fish"], found["rice"]) == ([None, near(60)], [None, None])


def test_foods_that_are_stirred_together_are_reported_together(meal):
    spots = [(x, y) for x in range(-48, 48, 4) for y in range(-48, 48, 4)]
    stirred = meal(*(((RICE, FISH)[(x + y) // 4 % 2], LEFT + np.r_[x, y], 5, 5) for x, y in spots))

    result = measured([meal.served, stirred], foods=meal.table)

    assert by_food(result, "before_ml", "flags")["rice + fish"] == [near(110), ["foods_mixed"]]
    assert "foods_mixed" in result.states[1].flags


def test_bones_are_neither_eaten_nor_wasted(meal):
    before = meal((FISH, LEFT, 100, 100))
    after = meal((FISH, LEFT - np.r_[40, 0], 40, 50), (drawn.BONE, LEFT + np.r_[40, 0], 20, 100))

    result = measured([before, after], foods=meal.table, served="fish")

    (fish,), (pair,) = result.foods, result.pairs
    assert [fish[name] for name in ("after_ml", "inedible_ml", "consumed_ml")] == near(
        [20, 20, 60], 0.08
    )
    assert (pair.consumed_ml, pair.consumed_share) == (fish["consumed_ml"], near(0.75))
    assert [result.intake[name] for name in ("consumed_g", "wasted_g")] == near([72, 24], 0.08)
    assert pair.consumed_low_ml < pair.consumed_ml < pair.consumed_high_ml


def test_one_photo_gives_grams_served_or_grams_wasted_and_eaten(meal):
    meal.table.write_text(MENU.replace("rice.png,,", "rice.png,100,0.5"))
    returned, strange = (
        meal((FISH, LEFT, 60, 50)),
        meal((FISH, LEFT, 60, 50), (PEAS, RIGHT, 50, 50)),
    )
    options = {"foods": meal.table, "served": "rice; fish"}

    served, audit, unclear = (
        measured([photo], leftovers=photo != meal.served, **options)
        for photo in (meal.served, returned, strange)
    )

    assert by_food(served, "served_g", "consumed_g")["fish"] == [near(50), None]
    assert by_food(audit, "wasted_g", "consumed_g") == {"fish": near([30, 90]), "rice": [0, 100]}
    assert audit.foods[0]["consumed_low_g"] < 90 < audit.foods[0]["consumed_high_g"]
    assert [audit.intake[name] for name in ("missing", "consumed_g")] == [None, near(190)]
    assert by_food(unclear, "consumed_g", "missing")["rice"] == [None, "not_recognised"]
    assert unclear.intake["consumed_g"] is None


class ByName(drawn.ByColour):
    def segment(self, pixels, hints, names):
        colours = {"white rice": RICE, "cod": FISH}
        masks = {name: (abs(pixels - np.array(colours[name])).max(2) < 30) for name in names}
        named = [Instance(mask, 1.0, name) for name, mask in masks.items()]
        return Instances(super().segment(pixels).food + named, [])


class PromptedSegmenter(drawn.ColourSegmenter):
    reads_names = True

    def load(self, device):
        return ByName()


def test_a_segmenter_that_reads_names_needs_no_examples(meal):
    prompted = drawn.stand_in_settings(segmenter=PromptedSegmenter())

    result = measured([meal.served], served="cod; white rice", settings=prompted)

    assert by_food(result, "before_ml") == {
        "white rice": near([60]),
        "cod": near([50]),
        "food 1": near([36]),
    }


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(25, 89), st.floats(-0.9, 0.9), st.floats(0, math.pi))
def test_a_plane_through_the_camera_cuts_a_ball_into_its_caps(elevation_deg, offset, angle):
    camera, ball = drawn.camera_at(elevation_deg), trimesh.creation.icosphere(4, 40)
    out = np.array([math.cos(angle), math.sin(angle)])
    # The line in the photo whose plane passes the ball's middle at `offset` radii.
    line_px = camera.intrinsics.focal_px * math.tan(math.asin(offset * 40 / 380))
    square = np.array([[0, -1], [2, -1], [2, 1], [0, 1]]) * 500 + [line_px, 0]
    loop = camera.project(np.zeros(3)) + square @ [out, [-out[1], out[0]]]

    cap, rest = cut_along_rays(ball, camera, [[loop]])

    share = (1 - offset) ** 2 * (2 + offset) / 4
    assert closed_volume_ml(cap) / closed_volume_ml(ball) == pytest.approx(share, abs=1e-3)
    assert closed_volume_ml(cap) + closed_volume_ml(rest) == pytest.approx(closed_volume_ml(ball))


def test_a_run_shows_its_foods_everywhere_and_new_values_run_no_stage(meal, tmp_path):
    after = meal((RICE, LEFT, 60, 50), (PEAS, RIGHT, 60, 60))
    rows = [
        f"{item},{meal.served.name},{after.name},{food},A"
        for item, food in (("any", ""), ("listed", "rice; fish"), ("whole", "Fish"))
    ]
    (tmp_path / "study.csv").write_text("\n".join(["item,before,after,food,ward", *rows]))
    run = tmp_path / "run"

    def launch():
        options = {"settings": drawn.stand_in_settings(), "foods": meal.table}
        perbite_ray.run(tmp_path / "study.csv", run, 240, **options)
        return query(run, "SELECT max(finished_at) FROM states").rows

    finished_at = launch()
    meal.table.write_text(MENU.replace(",120,", ",200,"))
    assert launch() == finished_at

    sql = "SELECT item, list(food ORDER BY food) FROM food_intake GROUP BY item ORDER BY item"
    three = ["fish", "food 1", "rice"]
    assert query(run, sql).rows == [("any", three), ("listed", three), ("whole", ["fish"])]
    weights = (
        "SELECT sum(weight_g) FROM portions WHERE (food, state) = ('fish', 'before') GROUP BY item"
    )
    assert [one for (one,) in query(run, weights).rows] == pytest.approx([200] * 3)
    sources = "SELECT source FROM foods WHERE name = 'kcal_per_100g' ORDER BY food"
    assert query(run, sources).rows == [("food_table",), ("usda",)]
    assert "fish" in perbite("status", run).out
    assert perbite("export", run, "--to", tmp_path / "tables", "--by", "ward").status == 0

    def exported(name):
        return [*csv.DictReader((tmp_path / "tables" / name).read_text("utf-8-sig").splitlines())]

    totals = {one["food"]: one for one in exported("food_intake_by.csv")}
    assert (totals["unnamed"]["plates"], float(totals["fish"]["served_g"])) == ("2", 600)
    assert all(one["meaning"] for one in exported("dictionary.csv"))
    assert perbite("report", run, "--to", tmp_path / "report.html").status == 0
    assert "<td>rice</td>" in (tmp_path / "report.html").read_text()

    async def watch():
        async with Dashboard(Board(RunFolder(run))).run_test(size=(100, 40)) as pilot:
            for awaited, key in (("listed", "enter"), ("wasted&#160;g", "q")):
                async with asyncio.timeout(60):
                    while awaited not in pilot.app.export_screenshot():
                        await pilot.pause(0.05)
                await pilot.press(key)

    asyncio.run(watch())


def test_the_usda_table_is_searched_by_words():
    first, *_ = json.loads(perbite("foods", "Mashed", "potatoes", "--json").out)

    assert (first["food_code"], first["density_g_per_ml"]) == ("71501000", round(250 / 236.588, 3))
    assert "Potato, mashed" in perbite("foods", "71501000").out
    assert perbite("foods", "unobtainium").status == 1
