import math

import numpy as np
import pytest
import torch

from perbite_core.errors import PerBiteError, Unmeasurable
from perbite_core.models.large_specs import MogeSpec
from tests.tiny_models import known_moge

HEIGHT, WIDTH, FOCAL_PX = 96, 128, 110.0
FOV_X_DEG = math.degrees(2 * math.atan(WIDTH / 2 / FOCAL_PX))
PHOTO = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
PHOTO.flags.writeable = False


def tilted_table_mm():
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    x, y = (columns - (WIDTH - 1) / 2) / FOCAL_PX, (rows - (HEIGHT - 1) / 2) / FOCAL_PX
    return np.dstack([x, y, np.ones_like(x)]) * (400 / (1 + 0.8 * y))[..., None]


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return known_moge(tmp_path_factory.mktemp("moge"), tilted_table_mm())


@pytest.fixture(scope="module")
def see(spec):
    model = spec.load("cpu")

    def see(points_mm, fov_x_deg=None):
        np.save(spec.points_file, points_mm)
        return model.points(PHOTO, fov_x_deg)

    return see


@pytest.fixture(scope="module")
def network(spec):
    return MogeSpec(weights=spec.weights).load("cpu")


def test_the_network_sees_the_photo_in_unit_range(network):
    seen = []
    with network.model.encoder.register_forward_pre_hook(lambda _, args: seen.append(args[0])):
        found = network.points(PHOTO, FOV_X_DEG)
    np.testing.assert_allclose(seen[0][0].permute(1, 2, 0), PHOTO / 255, atol=1e-6)
    assert found.points_mm.shape == (HEIGHT, WIDTH, 3)
    assert found.focal_px == pytest.approx(FOCAL_PX)


@pytest.mark.parametrize("fov_x_deg", [None, FOV_X_DEG])
def test_known_points_and_focal_length_come_back(see, fov_x_deg):
    found = see(tilted_table_mm(), fov_x_deg)
    assert found.valid.all()
    assert found.focal_px == pytest.approx(FOCAL_PX, rel=1e-3)
    np.testing.assert_allclose(found.points_mm, tilted_table_mm(), atol=0.1)


def test_infinite_points_are_marked_invalid(see):
    points_mm = tilted_table_mm()
    points_mm[:20] = np.inf
    found = see(points_mm)
    np.testing.assert_array_equal(found.valid, np.isfinite(points_mm[..., 0]))
    assert np.isnan(found.points_mm[:20]).all()
    np.testing.assert_allclose(found.points_mm[20:], points_mm[20:], atol=0.1)


def test_a_placeholder_focal_length_is_never_returned(see):
    with pytest.raises(Unmeasurable, match="no usable depth"):
        see(np.full((HEIGHT, WIDTH, 3), np.inf))


def test_an_overflow_in_the_network_is_unmeasurable(network):
    overflow = network.model.points_head.register_forward_hook(lambda *call: [call[2][-1] + 1e9])
    with overflow, np.errstate(invalid="ignore"), pytest.raises(Unmeasurable):
        network.points(PHOTO)


@pytest.mark.parametrize(
    ("section", "key", "message"),
    [
        ("model", "scale_head.0.weight", "1 missing, such as scale_head"),
        ("model_config", "scale_head", "no metric scale"),
    ],
)
def test_partial_weights_are_refused(spec, tmp_path, section, key, message):
    checkpoint = torch.load(f"{spec.weights}/model.pt")
    del checkpoint[section][key]
    torch.save(checkpoint, tmp_path / "model.pt")
    with pytest.raises(PerBiteError, match=message):
        MogeSpec(weights=str(tmp_path)).load("cpu")


def test_running_out_of_memory_stays_what_it_is(network):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    with network.model.neck.register_forward_hook(exhausted), pytest.raises(torch.OutOfMemoryError):
        network.points(PHOTO)
