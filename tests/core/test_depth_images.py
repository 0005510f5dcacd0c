"""Depth images of drawn dishes, whose volumes have closed forms."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import perbite_ray
from perbite_core import InputRefused, measure, query
from perbite_core.inputs.manifest import read_study
from perbite_core.scale.depth.table import fit_plane
from perbite_core.vessels.vessel import Vessel
from tests import drawn

BOWL, DEEP_PLATE = Vessel(150, 150, 60).holding(690), Vessel.round(240, 30)


def depth_of(camera, vessel, food):
    """Of what `drawn.draw_table` draws: a half ball's radius, or a bowl's level."""
    pixels = np.indices((camera.intrinsics.height, camera.intrinsics.width))[::-1]
    pixels = pixels.transpose(1, 2, 0).astype(float)
    own = camera.in_frame(np.array([0, 0, 0.02 * vessel.length_mm]), 0)
    rays, eye_mm = own.rays(pixels), np.array(own.position_mm)
    inside = vessel.ray_depth_mm(own, pixels)
    if vessel.profile:
        inside = np.minimum(inside, (food * vessel.depth_mm - eye_mm[2]) / rays[..., 2])
    else:
        a, b = np.sum(rays**2, axis=2), rays @ eye_mm
        root = b**2 - a * (eye_mm @ eye_mm - food**2)
        inside = np.minimum(inside, np.where(root > 0, (-b - np.sqrt(abs(root))) / a, np.inf))
    table = -camera.position_mm[2] / rays[..., 2]
    return np.where(drawn.silhouette(own, vessel.rim_mm()), inside, table)


@pytest.fixture
def shot(tmp_path):
    def shot(vessel, food, elevation_deg=89.9, change=lambda depth_mm: depth_mm):
        camera, stem = (
            drawn.camera_at(elevation_deg, 450),
            tmp_path / str(len([*tmp_path.iterdir()])),
        )
        photo = drawn.draw_table(stem.with_suffix(".png"), camera, (vessel, (0, 0), 0, food))
        depth = stem.with_suffix(".depth.png")
        Image.fromarray(np.rint(change(depth_of(camera, vessel, food))).astype(np.uint16)).save(
            depth
        )
        return photo, depth

    return shot


def measured(*shots, **options):
    photos, depths = zip(*shots, strict=True)
    options = {"focal_35mm": 28, "settings": drawn.stand_in_settings()} | options
    return measure(photos, depth_images=depths, **options)


def as_a_phones(depth_mm):
    rng = np.random.default_rng(0)
    small = cv2.resize(depth_mm, (256, 192), interpolation=cv2.INTER_AREA)
    holes = cv2.GaussianBlur(rng.normal(size=small.shape), (0, 0), 2) > 0.2
    return np.where(holes, 0, small + rng.normal(0, 1.5, small.shape))


@pytest.mark.parametrize(("change", "error"), [(np.asarray, 0.03), (as_a_phones, 0.06)])
def test_a_half_ball_has_its_volume_and_its_plate_its_size(shot, change, error):
    (state,) = measured(shot(DEEP_PLATE, 40, change=change)).states
    assert state.volume_ml == pytest.approx(2 / 3 * math.pi * 4**3, rel=error)
    assert (state.scale_source, state.plate_depth_source) == ("depth_image", "depth_image")
    assert state.plate_diameter_mm == pytest.approx(240, rel=0.015)
    assert state.plate_depth_mm == pytest.approx(30, abs=2.5)


def test_the_soup_eaten_is_what_lies_between_two_levels(shot):
    (pair,) = measured(shot(BOWL, 0.8, 60), shot(BOWL, 0.4, 70)).pairs
    eaten_ml = BOWL.prism_ml * (BOWL.section.fullness(0.8) - BOWL.section.fullness(0.4))
    assert pair.consumed_ml == pytest.approx(eaten_ml, rel=0.03)


def test_the_unit_is_given_and_a_wrong_one_is_refused(shot):
    in_tenths = shot(DEEP_PLATE, 40, change=lambda depth_mm: 10 * depth_mm)
    right, wrong = (measured(in_tenths, depth_unit_mm=unit).states[0] for unit in ("0.1mm", 1))
    assert right.plate_diameter_mm == pytest.approx(240, rel=0.015)
    assert "depth_unit_mm" in wrong.error


def test_a_given_size_wins_and_an_unknown_lens_widens_the_interval(shot):
    taken = shot(DEEP_PLATE, 40)
    (known,), (assumed,), (given,) = (
        measured(taken, **one).states
        for one in ({}, {"focal_35mm": None}, {"plate_diameter_mm": 300})
    )
    assert assumed.volume_high_ml > 1.1 * known.volume_high_ml
    assert (given.scale_source, "scales_disagree" in given.flags) == ("plate_rim", True)
    assert given.volume_ml == pytest.approx(known.volume_ml * (300 / 240) ** 3, rel=0.04)


def test_a_given_depth_stands(shot):
    (state,) = measured(shot(DEEP_PLATE, 40), plate_diameter_mm=240, plate_depth_mm=28).states
    assert (state.plate_depth_mm, state.plate_depth_source) == (28, "given")


def test_food_with_no_depth_is_shaped_by_the_prior(shot):
    photo, depth = shot(DEEP_PLATE, 40)
    steps = np.array(Image.open(depth))
    steps[(np.array(Image.open(photo)) == drawn.FOOD).all(axis=2)] = 0
    Image.fromarray(steps).save(depth)
    (state,) = measured((photo, depth)).states
    assert state.volume_ml == pytest.approx(math.pi * 4**2 * drawn.SLAB_MM / 10, rel=0.05)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda steps: Image.fromarray((steps // 2).astype(np.uint8)), "8-bit"),
        (lambda steps: Image.new("RGB", (640, 480), "teal"), "coloured"),
        (lambda steps: Image.fromarray(steps.T), "proportions"),
        (lambda steps: Image.fromarray(0 * steps), "no flat table"),
        (lambda steps: Image.fromarray((200_000 / steps).astype(np.uint16)), "disparities"),
    ],
)
def test_what_is_no_depth_image_is_refused_with_the_cause(shot, spoil, reason):
    photo, depth = shot(BOWL, 0.8)
    spoil(np.array(Image.open(depth))).save(depth)
    assert reason in measured((photo, depth)).states[0].error


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(-1, 1), st.floats(-2, 2), st.floats(0, 0.4))
def test_the_table_is_found_among_other_things(across, down, cluttered):
    rows, columns = np.indices((240, 320))
    plane = np.array([across * 1e-6, down * 1e-6, 2.5e-3])
    depth_mm = 1 / (np.dstack([columns, rows, np.ones_like(rows)]) @ plane)
    depth_mm[np.random.default_rng(0).random(rows.shape) < cluttered] -= 30
    dishes = np.hypot(rows - 120, columns - 160) < 70
    assert fit_plane(depth_mm, dishes) == pytest.approx(plane, abs=1e-9)


def test_a_run_takes_them_from_the_manifest_and_sees_a_new_one(shot, tmp_path):
    (photo, depth), (_, lower) = shot(BOWL, 0.8), shot(BOWL, 0.75)
    manifest = tmp_path / "study.csv"
    manifest.write_text(
        f"Item;State;Photo;Depth map;Depth unit (m)\nx;before;{photo.name};{depth.name};0,001\n"
    )
    assert not any("No size" in note for note in read_study(manifest).notes)

    def run_ml():
        perbite_ray.run(manifest, tmp_path / "run", settings=drawn.stand_in_settings())
        return query(tmp_path / "run", "SELECT volume_ml FROM states").rows[0][0]

    assert run_ml() == (first_ml := measured((photo, depth), focal_35mm=None).states[0].volume_ml)
    depth.write_bytes(lower.read_bytes())
    assert run_ml() < 0.95 * first_ml
    with pytest.raises(InputRefused, match="for each photo"):
        measure([photo, photo], depth_images=[depth])


def test_a_brimful_bowl_keeps_the_depth_that_its_rim_shows(shot):
    (state,) = measured(shot(BOWL, 0.97, 60, as_a_phones)).states
    assert state.plate_depth_mm == pytest.approx(60, abs=5)


def test_an_outline_that_takes_in_a_shadow_is_drawn_back_to_the_rim(shot):
    photo, depth = shot(BOWL, 0.6)
    pixels = np.array(Image.open(photo))
    dish = (pixels != drawn.TABLE).any(axis=2)
    pixels[np.roll(dish, 18, axis=1) & ~dish] = drawn.BOWL
    Image.fromarray(pixels).save(photo)
    assert measured((photo, depth)).states[0].plate_diameter_mm == pytest.approx(150, rel=0.03)
