"""The `paper` and `depth` profiles on the real upstream classes, with known answers behind them."""

import math

import numpy as np
import pytest

import perbite_ray
from perbite_core import Settings, measure, query
from perbite_core.execution.inline import InlineRunner
from perbite_core.execution.keys import key_of
from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.models.spec import ModelSpec
from perbite_core.pipeline import measure_item
from perbite_core.reconstruction.solids import mesh_of
from perbite_core.records.study import Item, Sizes, State, View
from tests import drawn, tiny_models

pytest.importorskip("hy3dgen")
RADIUS_MM = 40
HALF_BALL_ML = 2 / 3 * math.pi * RADIUS_MM**3 / 1000
CAMERA = drawn.camera_at(elevation_deg=75)  # So high that next to none of the food is hidden.
FOOD, PLATE = drawn.masks(CAMERA, RADIUS_MM)


def true_points_mm():
    pixels = np.indices(FOOD.shape)[::-1].transpose(1, 2, 0).astype(float)
    rays, origin = CAMERA.rays(pixels), np.array(CAMERA.position_mm)
    squared = np.sum(rays**2, axis=2)
    middle = -(rays @ origin) / squared
    half = np.sqrt(np.maximum(middle**2 - (origin @ origin - RADIUS_MM**2) / squared, 0))
    depth_mm = np.where(FOOD, middle - half, drawn.VESSEL.ray_depth_mm(CAMERA, pixels))
    points_mm = CAMERA.to_camera(CAMERA.unproject(pixels, depth_mm))
    points_mm[:20] = np.inf
    return points_mm


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    drawn.draw(folder / "photos" / "meal_before.png", RADIUS_MM, CAMERA)
    return {
        "folder": folder,
        "photo": folder / "photos" / "meal_before.png",
        "sam3": tiny_models.known_sam3(folder / "sam3", [FOOD], [PLATE, PLATE | FOOD]),
        "moge": tiny_models.known_moge(folder / "moge", true_points_mm()),
        "hunyuan": tiny_models.known_hunyuan(folder / "hunyuan", food_radii_mm=(RADIUS_MM,) * 3),
    }


def paper(parts, shape_changes=(), **changes):
    shape = parts["hunyuan"].model_copy(update=dict(shape_changes))
    models = {"segmenter": parts["sam3"], "shape": shape, "moge": parts["moge"]}
    return Settings(**(models | {"prior": drawn.SlabPrior(), "check_scale": True} | changes))


def depth(parts, **changes):
    models = {"segmenter": parts["sam3"], "shape": parts["moge"], "prior": drawn.SlabPrior()}
    return Settings(**(models | changes))


def state(parts, settings, diameter_mm=drawn.DIAMETER_MM):
    return measure([parts["photo"]], diameter_mm, settings=settings).states[0]


def test_the_paper_profile_gives_the_known_volume_through_ray(parts, tmp_path):
    perbite_ray.run(parts["photo"].parent, tmp_path, "24cm", settings=paper(parts, repeats=2))
    (row,) = query(tmp_path, "SELECT *, evidence ->> 'crop' AS crop FROM states").records()
    assert row["error"] is None
    # The field's height strays by 2% with the seed, and its grid has cells of 2.6 mm.
    assert row["volume_ml"] == pytest.approx(HALF_BALL_ML, rel=0.05)
    assert (row["scale_source"], row["crop"]) == ("plate_in_mesh", "plate")
    assert (tmp_path / row["scale_picture_path"]).exists()
    assert query(tmp_path, "SELECT count(*) FROM stages WHERE stage = 'generate'").rows == [(2,)]
    assert ("remove_plate",) in query(tmp_path, "SELECT name FROM cleanup_steps").rows


def test_the_depth_profile_gives_the_known_volume_through_ray(parts, tmp_path):
    perbite_ray.run(parts["photo"].parent, tmp_path, "24cm", settings=depth(parts))
    (row,) = query(tmp_path, "FROM states").records()
    assert row["error"] is None
    # The band along the outline, where a depth model blends, is filled in from within.
    assert row["volume_ml"] == pytest.approx(HALF_BALL_ML, rel=0.04)
    assert row["focal_source"] == "moge"
    assert row["focal_35mm"] == pytest.approx(28, rel=0.02)


def test_views_are_fused_with_the_cameras_that_their_meshes_were_built_with(parts, tmp_path):
    longer = true_points_mm() * [0.7, 0.7, 1]
    settings, fused = depth(parts, shape=tiny_models.known_moge(tmp_path, longer)), []

    class Noting(InlineRunner):
        async def __call__(self, stage, *args):
            fused.extend(args[1] if stage.__name__ == "fuse" else ())
            return stage(*args)

    item = Item("", (State("before", (View(parts["photo"]),) * 2),), Sizes(drawn.DIAMETER_MM))
    (result,) = Noting.finish(measure_item(item, settings, [Noting()]))
    focals = [result.focal_35mm, *(view.camera.intrinsics.focal_35mm for view in fused)]
    assert focals == pytest.approx([28 / 0.7] * 3, rel=0.02)


def test_repeats_are_averaged_onto_the_central_mesh(parts):
    singles = [state(parts, paper(parts, seed=n, check_scale=False)).volume_ml for n in range(3)]
    averaged = state(parts, paper(parts, repeats=3, check_scale=False))
    assert averaged.volume_ml == pytest.approx(np.mean(singles))
    assert averaged.evidence["repeat_sd_ml"] == pytest.approx(np.std(singles, ddof=1))
    assert closed_volume_ml(mesh_of(averaged.mesh)) == pytest.approx(averaged.volume_ml)


def test_a_mesh_without_a_plate_is_scaled_by_its_outline(parts):
    result = state(parts, paper(parts, {"with_plate": False}))
    assert result.scale_source == "outline_fit"
    assert result.volume_ml == pytest.approx(HALF_BALL_ML, rel=0.1)


def test_a_wrong_diameter_is_flagged_by_the_cue_and_never_averaged_with_it(parts):
    right, wrong = (state(parts, paper(parts), diameter_mm) for diameter_mm in (240, 360))
    assert wrong.volume_ml == pytest.approx(right.volume_ml * 1.5**3, rel=0.02)
    assert "scale_cues_disagree" in wrong.flags
    assert "scale_cues_disagree" not in right.flags


def test_a_corrected_diameter_asks_nothing_new_of_any_model(parts):
    def asked(diameter_mm):
        keys = {}

        class Noting(InlineRunner):
            async def __call__(self, stage, *args):
                if isinstance(args[0], ModelSpec):
                    keys[stage.__name__] = key_of(args)
                return stage(*args)

        item = Item("", (State("before", (View(parts["photo"]),)),), Sizes(diameter_mm))
        Noting.finish(measure_item(item, paper(parts), [Noting()]))
        return keys

    first = asked(240)
    assert set(first) == {"survey", "segment", "inspect", "generate", "estimate_depth"}
    assert asked(260) == first


def test_the_diameter_is_estimated_only_on_request(parts):
    result = state(parts, depth(parts, estimate_diameter=True), None)
    assert result.plate_diameter_mm == pytest.approx(240, rel=0.02)
    assert "diameter_estimated" in result.flags


def test_without_a_plate_the_cue_gives_the_scale_only_on_request(parts, tmp_path):
    plateless = tiny_models.known_sam3(tmp_path, [FOOD], [np.zeros_like(FOOD)])
    changes = {"shape_changes": {"with_plate": False}, "segmenter": plateless}
    loose = parts | {"photo": drawn.draw_table(tmp_path / "a.png", CAMERA, (None, (0, 0), 0, 40))}
    assert "No plate" in state(loose, paper(parts, **changes)).error
    result = state(loose, paper(parts, scale="moge", **changes), None)
    assert (result.scale_source, result.flags) == ("moge", ("scale_estimated",))
    # The cue sets the visible side against the whole mesh, so it reads a dome a little small.
    assert (result.volume_ml / HALF_BALL_ML) ** (1 / 3) == pytest.approx(1, rel=0.15)


def test_no_surface_no_depth_and_no_food_each_fail_with_a_reason(parts, tmp_path):
    assert "no shape" in state(parts, paper(parts, {"fault": "no_surface"})).error
    endless = tiny_models.known_moge(tmp_path / "moge", np.full((*FOOD.shape, 3), np.inf))
    assert "depth" in state(parts, depth(parts, shape=endless)).error
    blind = tiny_models.known_sam3(tmp_path / "sam3", [np.zeros_like(FOOD)], [PLATE])
    assert "No food" in state(parts, paper(parts, segmenter=blind)).error
