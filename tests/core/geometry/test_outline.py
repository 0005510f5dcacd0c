import math

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.geometry.roi import Roi
from perbite_core.geometry.shading import shade
from perbite_core.reconstruction.prior.rays import food_roi, solid_along_rays
from tests.drawn import VESSEL, camera_at, silhouette


@pytest.mark.parametrize("elevation_deg", [25, 50, 89])
def test_the_chords_of_a_ball_give_its_volume_and_its_place(elevation_deg):
    camera, radius, centre = camera_at(elevation_deg), 35, np.array([10, -5, 35])
    ball = trimesh.creation.icosphere(4, radius).apply_translation(centre)
    food = silhouette(camera, ball.vertices)
    pixels = food_roi(food).pixels(64)
    rays, to_centre = camera.rays(pixels), centre - camera.position_mm
    squared = np.sum(rays**2, axis=2)
    middle = rays @ to_centre / squared
    half = np.sqrt(np.maximum(middle**2 - (to_centre @ to_centre - radius**2) / squared, 0))

    lengths_mm = np.array([2 * half, VESSEL.support_depth_mm(camera, pixels) - middle - half])
    solid = solid_along_rays(camera, VESSEL, food, lengths_mm)
    # The mesh has some 50 cells across, and its flat facets cut the ball's edge.
    assert closed_volume_ml(solid) == pytest.approx(4 / 3 * math.pi * radius**3 / 1000, rel=0.015)
    assert solid.center_mass == pytest.approx(centre, abs=0.5)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.floats(0.05, 0.9))
def test_any_speckled_mask_gives_a_closed_solid(seed, share):
    food = np.zeros((480, 640), bool)
    food[200:260, 290:350] = np.kron(
        np.random.default_rng(seed).random((20, 20)) < share, np.ones((3, 3))
    )
    solid = solid_along_rays(camera_at(), VESSEL, food, np.ones((2, 64, 64)) * [[[8]], [[0]]])
    assert closed_volume_ml(solid) > 0


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(-30, 60), st.integers(-30, 60), st.integers(40, 120))
def test_pasting_undoes_cropping_even_past_the_photos_edge(left, top, side):
    photo = np.random.default_rng(0).random((80, 100)).astype(np.float32) + 1
    roi = Roi(left, top, side, side)
    pasted = roi.paste(roi.crop(photo, side), photo.shape)
    inside = np.zeros(photo.shape, bool)
    inside[max(top, 0) : top + side, max(left, 0) : left + side] = True
    assert np.array_equal(pasted, photo * inside)


def test_a_shaded_box_covers_its_silhouette():
    box, camera = trimesh.creation.box([80, 60, 40]), camera_at()
    drawn, outline = shade(box, camera)[..., 0] > 0, silhouette(camera, box.vertices)
    assert (drawn & outline).sum() / (drawn | outline).sum() > 0.97
