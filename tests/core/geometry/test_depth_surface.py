"""A block hides nothing but its plain back, so it tests the measurement; round foods, the guess."""

from functools import cache

import numpy as np
import pytest
from manifold3d import Manifold

from perbite_core.errors import Unmeasurable
from perbite_core.reconstruction.depth.completion import food_from_points
from perbite_core.scale.metric_depth import plate_diameter_mm
from perbite_core.scale.pose import camera_from_rim
from perbite_core.vessels.rim import rim_of_mask
from perbite_core.vessels.vessel import Vessel
from tests.plated_meshes import PLATE, View, bagel, ball, block, camera_at, photograph, to_trimesh

BLOCK, BLOCK_ML = block((70, 50, 20)).rotate((0, 0, 25)), 70
CAMERA = camera_at(50)


@cache
def block_view(plate: Vessel = PLATE) -> View:
    return photograph(to_trimesh(BLOCK), CAMERA, plate)


@pytest.mark.parametrize(
    ("food", "elevation_deg", "tolerance"),
    [
        pytest.param(BLOCK, 35, 0.04, id="block, low"),
        pytest.param(BLOCK, 89.9, 0.04, id="block, from above"),
        pytest.param(ball(40).trim_by_plane((0, 0, 1), 0), 45, 0.12, id="dome: hidden far side"),
        pytest.param(ball(30, z=30), 80, 0.1, id="ball: hidden undercut"),
        pytest.param(bagel(z=15), 60, 0.1, id="bagel"),
        pytest.param(block((40, 25, 20), y=-30) + block((40, 25, 20), y=30), 45, 0.05, id="two"),
    ],
)
def test_volume_at_any_scale(food: Manifold, elevation_deg: float, tolerance: float) -> None:
    camera = camera_at(elevation_deg)
    view = photograph(to_trimesh(food.simplify(0.05)), camera)
    found = food_from_points(view.points_mm / 321, view.food_mask, view.plate_mask, camera, PLATE)
    assert found.mesh.is_volume
    assert found.volume_ml == pytest.approx(food.volume() / 1000, rel=tolerance)
    assert found.scale_mm_per_unit == pytest.approx(321, rel=0.002)
    assert found.mesh.bounds[0, 2] == pytest.approx(0, abs=1)
    assert found.flags == ()


@pytest.mark.parametrize("depth_mm", [8, 30])
def test_the_plate_is_read_from_the_map_and_not_assumed(depth_mm: float) -> None:
    view = block_view(Vessel.round(240, depth_mm))
    conic = rim_of_mask(view.plate_mask, view.food_mask).ellipse.conic
    assuming_typical = camera_from_rim(conic, CAMERA.intrinsics, Vessel.round(240))
    found = food_from_points(
        view.points_mm, view.food_mask, view.plate_mask, assuming_typical, PLATE
    )
    assert found.plate_depth_mm == pytest.approx(depth_mm, abs=2)
    assert found.volume_ml == pytest.approx(BLOCK_ML, rel=0.06)


def test_noise_warp_gaps_and_strays() -> None:
    view, rng = block_view(), np.random.default_rng(0)
    y, x = np.indices(view.food_mask.shape) / 200 - 1
    points = (
        view.points_mm * (1 + 0.02 * x + 0.02 * x * y + rng.normal(0, 0.001, x.shape))[..., None]
    )
    points[rng.random(x.shape) < 0.01] *= 3
    points[rng.random(x.shape) < 0.15] = np.inf
    points[rng.random(x.shape) < 0.02] = np.nan
    found = food_from_points(
        points.astype(np.float32), view.food_mask, view.plate_mask, CAMERA, PLATE
    )
    assert found.volume_ml == pytest.approx(BLOCK_ML, rel=0.08)
    assert found.flags == ("depth_missing",)


def test_no_food_gives_an_empty_mesh() -> None:
    view = block_view()
    found = food_from_points(
        view.points_mm, np.zeros_like(view.food_mask), view.plate_mask, CAMERA, PLATE
    )
    assert (len(found.mesh.faces), found.volume_ml) == (0, 0)


def test_food_without_relief_is_not_reported_as_eaten() -> None:
    bare = photograph(to_trimesh(block((1, 1, 1), z=-20)), CAMERA)
    view = block_view()
    with pytest.raises(Unmeasurable, match="no higher than the plate"):
        food_from_points(bare.points_mm, view.food_mask, view.plate_mask, CAMERA, PLATE)


@pytest.mark.parametrize(("part", "reason"), [("food", "most of the food"), ("plate", "rim")])
def test_missing_depth_is_refused(part: str, reason: str) -> None:
    view = block_view()
    points = view.points_mm.copy()
    points[view.food_mask if part == "food" else view.plate_mask] = np.inf
    with pytest.raises(Unmeasurable, match=reason):
        food_from_points(points, view.food_mask, view.plate_mask, CAMERA, PLATE)


@pytest.mark.parametrize("diameter_mm", [180, 240])
def test_the_diameter_comes_from_a_metric_map(diameter_mm: float) -> None:
    view = block_view(Vessel.round(diameter_mm))
    rim = rim_of_mask(view.plate_mask, view.food_mask).ellipse
    found_mm = plate_diameter_mm(view.points_mm / 1000, view.plate_mask, rim)
    assert found_mm == pytest.approx(diameter_mm, rel=0.015)
    with pytest.raises(Unmeasurable, match="rim"):
        plate_diameter_mm(np.full_like(view.points_mm, np.inf), view.plate_mask, rim)
