"""Volumes come from exact booleans. The 2% allowed is mostly the rim's fit, which is cubed."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from manifold3d import Manifold

from perbite_core.errors import Unmeasurable
from perbite_core.vessels.in_mesh.extraction import PlatedFood, food_on_plate
from perbite_core.vessels.in_mesh.rim_fit import NoPlateInMesh
from tests.plated_meshes import (
    Dish,
    bagel,
    ball,
    block,
    disguised,
    to_trimesh,
    unwelded,
    without_faces,
)

PLATE = Dish()
BOWL = Dish(diameter_mm=160, depth_mm=60, floor=0.35)


def measure(mesh: trimesh.Trimesh, dish: Dish = PLATE, depth_mm: float | None = None) -> PlatedFood:
    food = food_on_plate(disguised(mesh, seed=1), dish.diameter_mm, depth_mm=depth_mm)
    assert len(food.mesh.faces) == 0 or food.mesh.is_volume
    return food


def step_names(food: PlatedFood) -> list[str]:
    return [step.name for step in food.steps]


def test_a_hemisphere_is_scaled_placed_and_accounted_for() -> None:
    mesh, _ = PLATE.with_food(ball(40))
    whole_ml = mesh.volume / 1000
    food = food_on_plate(mesh.apply_scale(0.01), 240, depth_mm=None)
    assert food.volume_ml == pytest.approx(2 / 3 * np.pi * 4**3, rel=0.02)
    assert food.scale_mm_per_unit == pytest.approx(100, rel=0.003)
    assert food.rim_diameter_units == pytest.approx(2.4, rel=0.003)
    assert food.plate_depth_mm == pytest.approx(18, abs=1)
    assert food.mesh.bounds == pytest.approx(np.array([[-40, -40, 0], [40, 40, 40]]), abs=0.5)
    changes_ml = sum(step.volume_change_ml for step in food.steps)
    assert whole_ml + changes_ml == pytest.approx(food.volume_ml, rel=0.02)
    assert food.flags == ()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    dish=st.builds(
        Dish,
        diameter_mm=st.floats(200, 300),
        depth_mm=st.floats(6, 40),
        floor=st.floats(0.4, 0.8),
        wall_mm=st.floats(2, 7),
        foot_mm=st.sampled_from([0, 5]),
    ),
    radius_mm=st.floats(20, 50),
    offset_mm=st.floats(0, 45),
    lift=st.floats(0, 0.9),
    seed=st.integers(0, 1000),
)
def test_any_plate_pose_and_size(
    dish: Dish, radius_mm: float, offset_mm: float, lift: float, seed: int
) -> None:
    mesh, volume_ml = dish.with_food(ball(radius_mm, offset_mm, z=lift * radius_mm))
    food = food_on_plate(disguised(mesh, seed), dish.diameter_mm, depth_mm=None)
    assert food.mesh.is_volume
    assert food.volume_ml == pytest.approx(volume_ml, rel=0.02)


@pytest.mark.parametrize(
    "served",
    [
        pytest.param(Manifold.cylinder(4, 60, quality=48), id="centred crepe"),
        pytest.param(Manifold.cylinder(30, 100, quality=48), id="cake that hides the floor"),
        pytest.param(Manifold.cylinder(2, 55, quality=48).translate((8, 0, 0)), id="thin ham"),
        pytest.param(block((90, 60, 25), x=55), id="up the wall"),
        pytest.param(block((330, 50, 40), z=17), id="baguette over both edges"),
        pytest.param(block((120, 120, 25), x=100, z=12), id="toast over one edge"),
        pytest.param(Manifold.cylinder(260, 30, quality=32), id="taller than the plate is wide"),
    ],
)
@pytest.mark.parametrize("dish", [PLATE, Dish(wall_mm=8, foot_mm=6)], ids=["plain", "thick"])
def test_awkward_foods(served: Manifold, dish: Dish) -> None:
    mesh, volume_ml = dish.with_food(served)
    assert measure(mesh).volume_ml == pytest.approx(volume_ml, rel=0.02)


def test_a_bagel_keeps_its_hole() -> None:
    mesh, volume_ml = PLATE.with_food(bagel(z=8))
    food = measure(mesh)
    assert food.mesh.euler_number == 0
    assert food.volume_ml == pytest.approx(volume_ml, rel=0.02)


def test_a_pea_is_kept_and_a_larger_floater_is_not() -> None:
    mesh, volume_ml = PLATE.with_food(ball(35, -25) + ball(15, 40) + ball(3, y=55, z=2.5))
    floater = ball(6, 20, z=90)
    food = measure(mesh + to_trimesh(floater + ball(3, 200, z=-40)))
    assert food.mesh.body_count == 3
    assert food.volume_ml == pytest.approx(volume_ml, rel=0.02)
    assert food.steps[-1].name == "drop_floaters"
    assert food.steps[-1].volume_change_ml < -0.98 * floater.volume() / 1000


def test_separate_overlapping_bodies_are_counted_once() -> None:
    first, second = ball(30, z=30), ball(25, 25, z=30)
    food = measure(to_trimesh(PLATE.solid()) + to_trimesh(first) + to_trimesh(second))
    assert food.volume_ml == pytest.approx((first + second).volume() / 1000, rel=0.02)


def test_holes_inverted_faces_and_unwelded_vertices_together() -> None:
    mesh, volume_ml = PLATE.with_food(ball(40, 15, z=10))
    rng = np.random.default_rng(0)
    inverted = rng.random(len(mesh.faces)) < 0.6
    mesh.faces = np.where(inverted[:, None], mesh.faces[:, ::-1], mesh.faces)
    torn = np.linalg.norm(mesh.triangles_center - [15, 0, 50], axis=1) < 9
    food = measure(unwelded(without_faces(mesh, torn | (rng.random(len(torn)) < 0.01))))
    assert food.volume_ml == pytest.approx(volume_ml, rel=0.02)
    assert step_names(food)[:3] == ["weld_seams", "turn_inverted_faces", "fill_holes"]
    assert food.steps[0].volume_change_ml is None


@pytest.mark.parametrize("leak", [False, True], ids=["sealed", "with an opening"])
def test_a_hollow_double_shell_counts_as_full(leak: bool) -> None:
    whole = PLATE.solid() + PLATE.served(ball(40))
    inside = (ball(38.5) + block((90, 90, 2), z=-3)).trim_by_plane((0, 0, 1), -3)
    if leak:
        inside += block((5, 5, 60))
    food = measure(to_trimesh(whole - inside))
    assert food.volume_ml == pytest.approx(2 / 3 * np.pi * 4**3, rel=0.04)
    assert ("hollow_shell_filled" in food.flags) == leak


@pytest.mark.parametrize("x", [0, 25])
def test_food_that_is_hollow_from_below_counts_as_full(x: float) -> None:
    pressed = PLATE.solid() + PLATE.served(ball(40, x)) - ball(37, x)
    assert measure(to_trimesh(pressed)).volume_ml == pytest.approx(2 / 3 * np.pi * 4**3, rel=0.02)


def test_a_scan_of_the_top_alone() -> None:
    mesh, volume_ml = PLATE.with_food(ball(40, 20))
    food = measure(without_faces(mesh, mesh.face_normals[:, 2] < 0.01))
    assert food.volume_ml == pytest.approx(volume_ml, rel=0.02)


@pytest.mark.parametrize("served", [ball(35, 20), Manifold()], ids=["with food", "bare"])
def test_a_warped_rough_plate_is_not_taken_for_food(served: Manifold) -> None:
    mesh = to_trimesh((PLATE.solid() + PLATE.served(served)).refine_to_length(5))
    x, y, _ = mesh.vertices.T
    mesh.vertices[:, 2] += 2.5 * (x**2 - y**2) / 120**2 + 0.2 * np.sin(x / 7) * np.cos(y / 9)
    mesh.vertices[:, :2] *= [1.01, 0.99]
    assert measure(mesh).volume_ml == pytest.approx(PLATE.served(served).volume() / 1000, rel=0.03)


@pytest.mark.parametrize("dish", [PLATE, Dish(foot_mm=6), Dish(depth_mm=45, floor=0.5)])
def test_a_bare_plate_gives_an_empty_mesh(dish: Dish) -> None:
    food = measure(to_trimesh(dish.solid()))
    assert (len(food.mesh.faces), food.volume_ml) == (0, 0)
    assert food.plate_depth_mm == pytest.approx(dish.depth_mm, abs=1.5)


def test_a_domed_floor_is_not_food() -> None:
    mesh = to_trimesh(PLATE.solid().refine_to_length(6))
    radii = np.hypot(*mesh.vertices[:, :2].T)
    mesh.vertices[:, 2] += 2 * np.clip(1 - (radii / 70) ** 2, 0, 1)
    assert measure(mesh).volume_ml == 0


def test_soup_in_a_deep_plate_is_not_a_bare_floor() -> None:
    deep = Dish(depth_mm=40, floor=0.45)
    mesh, volume_ml = deep.with_food(Manifold.cylinder(25, 119, quality=72))
    food = measure(mesh)
    assert food.volume_ml == pytest.approx(volume_ml, rel=0.04)
    assert {"level_fill", "plate_floor_hidden"} <= set(food.flags)


def test_a_bowl_needs_its_depth() -> None:
    mesh, volume_ml = BOWL.with_food(ball(65, z=10) ^ Manifold.cylinder(80, 70, quality=72))
    with pytest.raises(Unmeasurable, match=r"bowl.*plate_depth_mm"):
        measure(mesh, BOWL)
    food = measure(mesh, BOWL, depth_mm=60)
    assert food.volume_ml == pytest.approx(volume_ml, rel=0.04)
    assert food.flags == ()


def test_a_given_depth_does_not_move_a_floor_that_shows() -> None:
    mesh, volume_ml = PLATE.with_food(ball(40))
    food = measure(mesh, depth_mm=35)
    assert food.volume_ml == pytest.approx(volume_ml, rel=0.02)
    assert food.flags == ("plate_depth_disagrees",)


def test_a_flat_board_is_measured_and_flagged() -> None:
    board = Manifold.cylinder(6, 120, quality=72).translate((0, 0, -6))
    food = measure(to_trimesh(board + block((50, 40, 30), x=20, z=-1)))
    assert food.volume_ml == pytest.approx(5 * 4 * 2.9, rel=0.02)
    assert food.flags == ("flat_plate",)


@pytest.mark.parametrize("corners", [None, 4, 6], ids=["oval", "square", "hexagonal"])
def test_a_plate_that_is_not_round_is_refused_as_such(corners: int | None) -> None:
    mesh = to_trimesh((PLATE.solid() + PLATE.served(ball(30))).refine_to_length(15))
    if corners is None:
        mesh.vertices[:, 0] *= 1.25
    else:
        angle = np.arctan2(mesh.vertices[:, 1], mesh.vertices[:, 0]) % (2 * np.pi / corners)
        mesh.vertices[:, :2] /= np.cos(angle - np.pi / corners)[:, None]
    with pytest.raises(Unmeasurable, match="not round") as refusal:
        measure(mesh)
    assert not isinstance(refusal.value, NoPlateInMesh)


def test_stacked_dishes_are_refused() -> None:
    upper = Dish(diameter_mm=210, depth_mm=30, floor=0.45).solid().translate((0, 0, 3))
    with pytest.raises(Unmeasurable, match="one dish standing in another"):
        measure(to_trimesh(PLATE.solid() + upper + ball(25, z=24)))


@pytest.mark.parametrize(
    "alone",
    [
        pytest.param(ball(40), id="apple"),
        pytest.param(ball(40).trim_by_plane((0, 0, 1), 0), id="scoop"),
        pytest.param(bagel(), id="bagel"),
        pytest.param(Manifold.cylinder(5, 70, quality=48), id="pancake"),
        pytest.param(Manifold.cylinder(40, 80, quality=48), id="cake"),
        pytest.param(Manifold.cylinder(60, 60, 0, quality=48), id="heap"),
        pytest.param(block((100, 100, 10)), id="toast"),
    ],
)
def test_food_alone_has_no_plate(alone: Manifold) -> None:
    with pytest.raises(NoPlateInMesh):
        measure(to_trimesh(alone))


def test_degenerate_meshes_are_refused() -> None:
    triangle = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]], process=False)
    line = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[0, 1, 2]], process=False)
    for mesh in (trimesh.Trimesh(), triangle, line):
        with pytest.raises(Unmeasurable):
            food_on_plate(mesh, 240, depth_mm=None)
