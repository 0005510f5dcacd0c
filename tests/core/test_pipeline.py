"""The pipeline's rules, on stand-in models whose answers are known."""

import asyncio
import io
import math

import pytest
from PIL import ExifTags, Image

import perbite_ray
from perbite_core import InputRefused, measure, query
from perbite_core.execution.inline import InlineRunner
from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.pipeline import measure_item
from perbite_core.reconstruction.solids import mesh_of
from perbite_core.records.predictions import Instances
from perbite_core.records.study import Item, Sizes, State, Truth, View
from tests import drawn


def measured(*views_of_states, settings=None, depth_mm=None, truth=Truth()):  # noqa: B008
    states = tuple(
        State(str(n), tuple(views), truth=truth) for n, views in enumerate(views_of_states)
    )
    runner, item = InlineRunner(), Item("x", states, Sizes(drawn.DIAMETER_MM, depth_mm))
    return runner.finish(
        measure_item(item, settings or drawn.stand_in_settings(), [runner] * len(states))
    )


@pytest.fixture
def photo(tmp_path):
    def photo(radius_mm, elevation_deg=50):
        path = tmp_path / f"{radius_mm}-{elevation_deg}.png"
        return drawn.draw(path, radius_mm, drawn.camera_at(elevation_deg))

    return photo


def test_a_slab_seen_from_above_has_the_volume_of_its_frustum(photo):
    result = measure([photo(40, 89.9)], "24cm", settings=drawn.stand_in_settings()).states[0]
    distance = 380
    slope = 40 / math.sqrt(distance**2 - 40**2)
    frustum_ml = math.pi * slope**2 * (distance**3 - (distance - drawn.SLAB_MM) ** 3) / 3000
    assert result.volume_ml == pytest.approx(frustum_ml, rel=0.02)
    assert (result.scale_source, result.focal_source) == ("plate_rim", "typical")
    assert result.flags == ()


def test_a_pair_is_the_difference_and_each_mesh_has_its_volume(photo):
    result = measure([photo(45), photo(30, 40)], 240, settings=drawn.stand_in_settings())
    (pair,), (before, after) = result.pairs, result.states
    assert pair.consumed_ml == pytest.approx(before.volume_ml - after.volume_ml)
    assert pair.consumed_share == pytest.approx(pair.consumed_ml / before.volume_ml)
    assert pair.monotonic
    for state in result.states:
        assert closed_volume_ml(mesh_of(state.mesh)) == pytest.approx(state.volume_ml)
        assert state.volume_low_ml < state.volume_ml < state.volume_high_ml


def test_a_second_helping_stays_visible(photo):
    (pair,) = measure([photo(25), photo(50)], 240, settings=drawn.stand_in_settings()).pairs
    assert (pair.consumed_ml, pair.monotonic) == (0, False)
    assert pair.after_ml > 3 * pair.before_ml


def test_a_bare_plate_is_nothing_left_but_not_nothing_served(photo):
    _, after = measured([View(photo(40))], [View(photo(0))])
    assert (after.volume_ml, after.flags) == (0, ())
    before, _ = measured([View(photo(0))], [View(photo(40))])
    assert before.volume_ml is None
    assert "No food was found" in before.error


def test_a_bare_view_does_not_outvote_one_that_shows_food(photo):
    _, edge_on, both_bare, clear = measured(
        [View(photo(40))],
        [View(photo(0)), View(photo(22, 9))],
        [View(photo(0)), View(photo(0, 9))],
        [View(photo(0)), View(photo(22))],
    )
    assert "shows food" in edge_on.error
    assert both_bare.volume_ml == 0 < clear.volume_ml


def test_a_dish_that_only_a_low_view_shows_is_not_added(tmp_path):
    plate, phantom = (drawn.VESSEL, (0, 0), 0, 40), (drawn.Vessel.round(100), (190, 0), 0, 20)
    high, low, also_high = (
        View(drawn.draw_table(tmp_path / f"{deg}.png", drawn.camera_at(deg, 600), *laid))
        for deg, laid in ((75, [plate]), (28, [plate, phantom]), (65, [plate, phantom]))
    )
    states = (measured([high, other])[0] for other in (low, also_high))
    assert [len(one.dish_results) for one in states] == [1, 2]


@pytest.mark.parametrize(("slab_mm", "reason"), [(-1, "given a shape"), (330, "litres")])
def test_an_absurd_volume_is_refused(photo, monkeypatch, slab_mm, reason):
    monkeypatch.setattr(drawn, "SLAB_MM", slab_mm)
    (state,) = measure(
        [photo(90, 70)], 600 if slab_mm > 0 else 80, settings=drawn.stand_in_settings()
    ).states
    assert state.volume_ml is None
    assert reason in state.error


class Blind(drawn.ColourSegmenter):
    def load(self, device):
        return self

    def segment(self, pixels, hints, names):
        return Instances([], [])


def test_a_segmenters_miss_is_not_all_eaten(photo):
    result = measure(
        [photo(40), photo(30)], 240, settings=drawn.stand_in_settings(segmenter=Blind())
    )
    assert "does not look bare" in result.states[1].error
    assert result.pairs[0].consumed_ml is None


def test_users_masks_replace_the_segmenters(photo, tmp_path):
    for name, mask in zip(("food", "plate"), drawn.masks(drawn.camera_at(), 25), strict=True):
        Image.fromarray(mask).save(tmp_path / f"{name}.png")
    view = View(photo(45), food_mask=tmp_path / "food.png", plate_mask=tmp_path / "plate.png")
    (corrected,), (plain,) = measured([view]), measured([View(photo(25))])
    assert corrected.volume_ml == pytest.approx(plain.volume_ml, rel=0.01)
    assert (corrected.flags, corrected.evidence["users_mask"]) == ((), True)


def test_a_given_depth_stands(photo):
    (given,) = measured([View(photo(40))], depth_mm=25)
    assert (given.status, given.plate_depth_mm, given.plate_depth_source) == ("done", 25, "given")


def test_a_damaged_photo_fails_its_state_alone_and_is_left_out_as_a_view(photo, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"\xff\xd8 broken")
    good, bad = View(photo(40)), View(tmp_path / "bad.jpg")
    alone, failed, beside = measured([good], [bad], [bad, good])
    assert "bad.jpg is damaged" in failed.error
    assert beside.raw_volume_ml == alone.raw_volume_ml
    assert "view_left_out" in beside.flags


def test_the_truth_does_not_move_the_estimate(photo):
    (blind,), (told,) = (measured([View(photo(40))], truth=t) for t in (Truth(), Truth(999.0)))
    assert blind.volume_ml == told.volume_ml


def test_no_kept_picture_carries_the_photos_location(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"a private address"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 28
    path = drawn.draw(
        tmp_path / "home.jpg", 40, exif=exif, comment="a private address", xmp=b"a private address"
    )
    assert path.read_bytes().count(b"a private address") == 3
    (result,) = measured([View(path)])
    assert result.focal_source == "exif"
    for blob in (result.photo, result.overlay, result.food_mask, result.plate_mask):
        assert b"private" not in blob.read()
        assert not Image.open(io.BytesIO(blob.read())).getexif()


def test_it_works_inside_a_notebooks_event_loop(photo):
    async def cell():
        return measure([photo(40)], 240, settings=drawn.stand_in_settings())

    assert asyncio.run(cell()).states[0].status == "done"


@pytest.mark.parametrize(("name", "diameter"), [("missing.jpg", 240), (None, 24)])
def test_unusable_input_is_refused(photo, name, diameter):
    with pytest.raises(InputRefused):
        measure([name or photo(40)], diameter, settings=drawn.stand_in_settings())


def test_a_run_gives_what_one_process_gives_for_good_bad_and_edge_on_views(photo, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"\xff\xd8 broken")
    paths = [tmp_path / "bad.jpg", photo(22, 85), photo(22, 9)]
    rows = [f"x,before,{path.name}" for path in paths]
    (tmp_path / "study.csv").write_text("\n".join(["item,state,image", *rows]))
    perbite_ray.run(
        tmp_path / "study.csv", tmp_path / "run", 240, settings=drawn.stand_in_settings()
    )
    (fused,), (above,), (edge_on,) = (
        measured(map(View, some)) for some in (paths, paths[1:2], paths[2:])
    )
    assert query(tmp_path / "run", "SELECT volume_ml, flags FROM states").rows == [
        (fused.volume_ml, list(fused.flags))
    ]
    assert (fused.evidence["views_used"], "view_left_out" in fused.flags) == (2, True)
    # The half ball is over twice as tall as the stand-in prior's slab.
    assert fused.volume_ml > 1.3 * above.volume_ml
    assert "edge-on" in edge_on.error
