import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.errors import Unmeasurable
from perbite_core.geometry.camera import Intrinsics
from perbite_core.scale.rim import camera_from_rim
from perbite_core.vessels import selection
from perbite_core.vessels.rim import fit_rim
from tests.drawn import VESSEL, camera_at, masks

quick = settings(max_examples=25, derandomize=True, deadline=None)


def recovered(camera, plate, food):
    return camera_from_rim(fit_rim(plate, food).conic, camera.intrinsics, VESSEL)


def test_a_35mm_focal_length_is_measured_against_the_diagonal():
    assert Intrinsics.from_35mm(3600, 2400, 50).focal_px == pytest.approx(5000)
    assert Intrinsics.from_35mm(768, 1024, 26).focal_35mm == pytest.approx(26)


@quick
@given(st.floats(20, 72), st.floats(330, 700), st.floats(-40, 40), st.floats(-30, 30))
def test_the_pose_comes_back_from_the_rim(elevation_deg, distance_mm, aim_x, aim_y):
    camera = camera_at(elevation_deg, distance_mm, aim_mm=(aim_x, aim_y, 0))
    food, plate = masks(camera, 35)
    found = recovered(camera, plate, food)
    # Half a pixel on a rim of 150 pixels or more.
    assert np.linalg.norm(found.position_mm) == pytest.approx(distance_mm, rel=0.006)
    assert found.elevation_deg == pytest.approx(elevation_deg, abs=1.2)


@quick
@given(st.floats(15, 89), st.floats(-110, 110), st.floats(-40, 40))
def test_a_ray_lands_on_the_point_of_the_plate_that_it_shows(elevation_deg, x, y):
    camera = camera_at(max(elevation_deg, 35))
    point = np.array([x, y, VESSEL.height_mm(np.array([x, y]))])
    pixel = camera.project(point)
    assert camera.unproject(pixel, VESSEL.ray_depth_mm(camera, pixel)) == pytest.approx(
        point, abs=0.01
    )


@pytest.mark.parametrize("hindrance", ["frame", "hand", "overhang"])
def test_a_partly_seen_rim_gives_the_same_distance(hindrance):
    camera = camera_at(aim_mm=(130, 0, 0) if hindrance == "frame" else (0, 0, 0))
    food, plate = masks(camera, 30)
    if hindrance == "hand":
        plate[200:290, 400:] = False
    if hindrance == "overhang":
        food[215:265, 320:560] = True
    found = recovered(camera, plate & ~food, food)
    assert fit_rim(plate & ~food, food).visible_share < 0.97
    assert np.linalg.norm(found.position_mm) == pytest.approx(380, rel=0.01)


@pytest.mark.parametrize("corner_px", [0, 40])
def test_a_square_plate_gives_no_scale(corner_px):
    square = np.zeros((480, 640), np.uint8)
    square[110:370, 190:450] = 1
    square = cv2.dilate(square, cv2.getStructuringElement(2, (2 * corner_px + 1,) * 2)) > 0
    with pytest.raises(Unmeasurable, match="not round"):
        fit_rim(square, np.zeros_like(square))


def test_a_sliver_of_rim_gives_no_scale():
    plate = cv2.circle(np.zeros((480, 640), np.uint8), (0, 0), 760, 1, -1) > 0
    with pytest.raises(Unmeasurable, match="rim"):
        fit_rim(plate, np.zeros_like(plate))


def disc(x, y, radius):
    return cv2.circle(np.zeros((480, 640), np.uint8), (x, y), radius, 1, -1) > 0


def test_a_neighbour_at_the_edge_and_a_second_outline_are_not_rivals():
    main, again, neighbour = disc(320, 240, 180), disc(321, 240, 176), disc(640, 0, 180)
    chosen = selection.main_plate([neighbour, again, main])
    assert [mask.sum() for mask in chosen] == [main.sum(), again.sum()]


def test_two_equal_plates_are_refused():
    with pytest.raises(Unmeasurable, match="Several plates"):
        selection.main_plate([disc(160, 240, 140), disc(480, 240, 130)])


def test_food_beside_the_plate_is_left_out_and_an_overhang_is_kept():
    plate, overhang, beside = disc(300, 240, 180), disc(460, 240, 50), disc(590, 60, 40)
    rim = fit_rim(plate & ~overhang, overhang)
    assert np.array_equal(selection.food_on(rim, overhang | beside), overhang)
