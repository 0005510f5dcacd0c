"""Vessels and their fills, against closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.vessels.fill import Fill, fit_fill, hidden_level
from perbite_core.vessels.vessel import Profile, Vessel
from tests.drawn import camera_at, silhouette

quick = settings(max_examples=25, derandomize=True, deadline=None)
HEMISPHERE = Vessel(160, 160, 80, profile=Profile(0, 2, 1, 2))
CYLINDER = Vessel(80, 80, 90, profile=Profile(0.92, 1, 0.9201))
CONE = Vessel(150, 150, 60, profile=Profile(0, 1))


def true_ml(vessel, level):
    h = level * vessel.depth_mm
    return {
        HEMISPHERE: math.pi * h**2 * (80 - h / 3),
        CYLINDER: math.pi * (0.92 * 40) ** 2 * h,
        CONE: math.pi * (75 * level) ** 2 * h / 3,
    }[vessel] / 1000


def surface(camera, vessel, level):
    radius, lip = (vessel.section.radius(share) for share in (level, 1))
    seen = silhouette(camera, vessel.rim_mm() * [radius, radius, level])
    return seen & silhouette(camera, vessel.rim_mm() * [lip, lip, 1])


@quick
@given(st.sampled_from([HEMISPHERE, CYLINDER, CONE]), st.floats(0.05, 1), st.floats(0, 12))
def test_a_fill_and_its_mesh_have_the_volume_of_the_closed_form(vessel, level, rise_mm):
    fill = Fill(vessel, vessel.section, level, 0)

    assert fill.volume_ml == pytest.approx(true_ml(vessel, level), rel=1e-3)
    heaped_ml = fill.volume_ml + rise_mm * fill.area_mm2 / 1000
    assert closed_volume_ml(fill.solid(rise_mm)) == pytest.approx(heaped_ml, rel=0.006)


@quick
@given(st.floats(0.4, 0.86), st.floats(2, 15), st.floats(1, 1.6))
def test_a_vessel_holds_the_capacity_that_it_is_given(fullness, exponent, aspect):
    bare = Vessel(150 * aspect, 150, 60, exponent)
    vessel = bare.holding(fullness * bare.prism_ml)

    # The room above its surface, summed over a grid, knows nothing of the profile's own integral.
    steps = (np.arange(400) + 0.5) / 200 - 1
    heights_mm = vessel.height_mm(np.dstack(np.meshgrid(steps, steps)) * vessel.half_mm)
    room_ml = np.mean(60 - heights_mm) * vessel.length_mm * vessel.width_mm / 1000
    assert room_ml == pytest.approx(fullness * bare.prism_ml, rel=0.005)


@quick
@given(st.sampled_from([HEMISPHERE, CYLINDER]), st.floats(0.45, 0.95), st.floats(55, 75))
def test_a_level_is_found_knowing_only_the_depth_and_the_capacity(vessel, level, elevation_deg):
    camera = camera_at(elevation_deg, 300, aim_mm=(0, 0, 50))
    registered = vessel.holding(true_ml(vessel, 1))

    fill = fit_fill(camera, registered, surface(camera, vessel, level), expected_level=0.6)

    # The assumed profile and level pull on it, by up to 6.8% of the capacity over this range.
    assert fill.volume_ml == pytest.approx(true_ml(vessel, level), abs=0.075 * true_ml(vessel, 1))


def test_a_spoon_in_the_soup_does_not_lower_it():
    camera = camera_at(55, 300, aim_mm=(0, 0, 50))
    soup = surface(camera, HEMISPHERE, 0.7)
    soup[215:245, 320:] = False

    assert fit_fill(camera, HEMISPHERE, soup, 0.5).level == pytest.approx(0.7, abs=0.015)


def test_a_mugs_wall_hides_more_from_lower_down():
    hidden = [hidden_level(camera_at(up, 4000), CYLINDER) for up in (89, 45, 30)]
    # A ray over the near wall falls by the width times the tangent of the elevation.
    expected = [max(1 - 0.95 * 73.6 * math.tan(math.radians(up)) / 90, 0) for up in (89, 45, 30)]
    assert hidden == pytest.approx(expected, abs=0.06)
