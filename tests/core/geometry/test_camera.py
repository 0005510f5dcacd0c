import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.geometry.camera import Intrinsics
from perbite_core.scale.pose import Shape, Tilt, camera_from_rim, fit_table
from perbite_core.vessels.rim import rim_of_mask
from perbite_core.vessels.vessel import Vessel
from tests.drawn import VESSEL, camera_at, masks

quick = settings(max_examples=25, derandomize=True, deadline=None)


def recovered(camera, plate, food):
    return camera_from_rim(rim_of_mask(plate, food).ellipse.conic, camera.intrinsics, VESSEL)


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
    rim_px = rim_of_mask(plate & ~food, food).points_px
    fit = fit_table(camera.intrinsics, [(rim_px, Shape())], Tilt(np.array([0, -0.5, -0.8]), 0.1))
    found = fit.camera_over(fit.footprints[0], VESSEL)
    assert rim_of_mask(plate & ~food, food).visible_share < 0.97
    assert np.linalg.norm(found.position_mm) == pytest.approx(380, rel=0.01)


@quick
@given(st.floats(30, 75), st.floats(0, 3), st.sampled_from([1, 1.4]), st.floats(4, 12))
def test_a_cornered_rim_gives_the_pose_though_the_tilt_is_misjudged(elevation_deg, yaw, aspect, n):
    vessel, true = Vessel(240 * aspect, 240, 20, n), camera_at(elevation_deg, 500)
    own, up = true.in_frame(np.array([30, -20, 0]), yaw), np.array(true.axes)[:, 2]
    rims = [(own.project(vessel.rim_mm(64)), Shape(aspect, 0.001, 5, 0.5))]

    fit = fit_table(true.intrinsics, rims, Tilt(up + np.array([0.04, 0.08, 0]), 0.09))

    found = fit.camera_over(fit.footprints[0], vessel)
    assert found.position_mm[2] == pytest.approx(own.position_mm[2], rel=0.015)
    assert found.elevation_deg == pytest.approx(own.elevation_deg, abs=1)
    assert fit.footprints[0].exponent == pytest.approx(n, rel=0.1)


def test_a_sliver_of_rim_is_no_rim():
    plate = cv2.circle(np.zeros((480, 640), np.uint8), (0, 0), 760, 1, -1) > 0
    assert rim_of_mask(plate, np.zeros_like(plate)) is None
