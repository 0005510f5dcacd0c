"""The food is about 60 pixels wide here, so half a pixel of outline is 5% of its volume."""

import numpy as np
import pytest
from manifold3d import Manifold

from perbite_core.errors import Unmeasurable
from perbite_core.reconstruction.generated.silhouette_fit import fit_silhouette
from tests.plated_meshes import (
    PLATE,
    bagel,
    ball,
    block,
    camera_at,
    disguised,
    photograph,
    to_trimesh,
)

BITTEN_TOAST = (block((90, 70, 12)) - ball(28, 45, 30)).rotate((0, 0, 30))


@pytest.mark.parametrize(
    ("food", "elevation_deg"),
    [
        pytest.param(ball(35, 20, z=35), 75, id="apple, nearer the lens than the plate is"),
        pytest.param(BITTEN_TOAST, 35, id="bitten toast"),
        pytest.param(bagel(z=15), 55, id="bagel"),
        pytest.param(Manifold.cylinder(70, 22, quality=24), 40, id="standing on end"),
        pytest.param(block((50, 30, 25), -30) + ball(18, 35, 15, 18), 50, id="two pieces"),
    ],
)
def test_size_and_place_are_recovered(food: Manifold, elevation_deg: float) -> None:
    truth, camera = to_trimesh(food), camera_at(elevation_deg)
    unitless = disguised(truth, seed=3)
    fitted = fit_silhouette(unitless, photograph(truth, camera).food_mask, camera, PLATE)
    assert fitted.mesh.is_volume
    assert fitted.volume_ml == pytest.approx(truth.volume / 1000, rel=0.06)
    assert fitted.volume_ml * 1000 == pytest.approx(unitless.volume * fitted.scale_mm_per_unit**3)
    assert fitted.mesh.center_mass == pytest.approx(truth.center_mass, abs=4)
    assert fitted.mesh.bounds[0, 2] == pytest.approx(0, abs=0.5)
    assert fitted.iou > 0.9


def test_a_seed_repeats_and_repairs_are_stated_in_millilitres() -> None:
    truth, camera = to_trimesh(BITTEN_TOAST), camera_at(50)
    mask = photograph(truth, camera).food_mask
    mask[20:22, 20:22] = True
    unitless = disguised(truth, seed=4)
    unitless.invert()
    first, second = (fit_silhouette(unitless, mask, camera, PLATE, seed=7) for _ in range(2))
    assert np.array_equal(first.mesh.vertices, second.mesh.vertices)
    assert first.volume_ml == pytest.approx(truth.volume / 1000, rel=0.06)
    assert first.steps[0].volume_change_ml == pytest.approx(2 * first.volume_ml)


def test_a_mesh_of_something_else_is_refused() -> None:
    camera = camera_at(60)
    mask = photograph(to_trimesh(block((130, 10, 10))), camera).food_mask
    with pytest.raises(Unmeasurable, match="does not have the food's outline"):
        fit_silhouette(to_trimesh(ball(1)), mask, camera, PLATE)


def test_an_empty_mask_is_refused() -> None:
    with pytest.raises(Unmeasurable, match="Too little food"):
        fit_silhouette(to_trimesh(ball(1)), np.zeros((300, 400), dtype=bool), camera_at(60), PLATE)
