import numpy as np
import pytest

from perbite_core.reconstruction import height_scale
from tests import drawn

ABOVE = drawn.calibrated(drawn.camera_at(88))


@pytest.mark.parametrize("scale", [0.5, 1.0, 1.8])
@pytest.mark.parametrize("elevation_deg", [10, 30])
def test_a_second_outline_tells_the_height(scale, elevation_deg):
    above, aside = ABOVE, drawn.camera_at(elevation_deg)
    true_mm = drawn.half_ball(40) * [1.3, 0.9, 1.1] + [15, 5, 0]
    seen = drawn.silhouette(aside, true_mm[:, [1, 0, 2]] * [-1, 1, 1])
    likelihood = height_scale.height_likelihood(
        height_scale.scaled_along_rays(true_mm, above, 1 / scale),
        above,
        drawn.calibrated(aside),
        seen,
    )
    # A grazing view is allowed 8 mm of error in a height of 44 mm, and the scales are 10% apart.
    assert height_scale.HEIGHT_SCALES[np.argmax(likelihood)] == pytest.approx(scale, rel=0.2)


def test_an_outline_of_something_else_is_no_evidence():
    above, aside = ABOVE, drawn.camera_at(35)
    other = drawn.silhouette(aside, drawn.half_ball(100))
    assert (
        height_scale.height_likelihood(drawn.half_ball(20), above, drawn.calibrated(aside), other)
        is None
    )


def test_a_peak_over_little_food_does_not_raise_the_whole():
    above, aside = ABOVE, drawn.camera_at(10)
    dome_mm = drawn.half_ball(40)
    spike = drawn.silhouette(aside, drawn.half_ball(4) * [1, 1, 14])
    seen = drawn.silhouette(aside, dome_mm) | spike
    likelihood = height_scale.height_likelihood(dome_mm, above, drawn.calibrated(aside), seen)
    # The spike is 40% taller than the dome, and holds 1% of its volume.
    assert height_scale.HEIGHT_SCALES[np.argmax(likelihood)] == pytest.approx(1, rel=0.16)
