import pickle
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import Dinov2Config, Dinov2Model

from perbite_core.errors import InputRefused, PerBiteError, Unmeasurable
from perbite_core.models.hunyuan import Hunyuan, import_shapegen
from tests.tiny_models import DINOV2, known_hunyuan, tiny_hunyuan

CUT_OUT = np.zeros((64, 64, 4), np.uint8)
CUT_OUT[8:56, 16:48] = (200, 120, 40, 255)
CUT_OUT.flags.writeable = False


def checkpoint_of(spec):
    (weights,) = spec.weight_sources()
    return weights.fetch() / weights.files[1]


def rewrite(spec, change):
    tensors = {key: value.clone() for key, value in load_file(checkpoint_of(spec)).items()}
    change(tensors)
    save_file(tensors, checkpoint_of(spec))


def test_importing_leaves_no_pymeshlab_behind():
    assert import_shapegen().Hunyuan3DDiTFlowMatchingPipeline
    assert "pymeshlab" not in sys.modules


@pytest.mark.parametrize("variant", ["2", "2mini-turbo"])
def test_the_seed_decides_the_mesh(tmp_path, variant):
    model = tiny_hunyuan(tmp_path, variant).load("cpu")
    first, other, again = (
        model.generate(CUT_OUT, CUT_OUT[..., 3] > 0, seed).vertices for seed in (1, 2, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_half_precision_runs_as_it_would_on_a_gpu(tmp_path):
    model = tiny_hunyuan(tmp_path).load("cpu")
    full = model.generate(CUT_OUT, CUT_OUT[..., 3] > 0, 1)
    model.pipeline.to(dtype=torch.float16)
    assert model.generate(CUT_OUT, CUT_OUT[..., 3] > 0, 1).area == pytest.approx(full.area, rel=0.5)


def test_released_names_load_as_transformers_itself_converts_them(tmp_path):
    spec = tiny_hunyuan(tmp_path / "hunyuan")
    prefix = "conditioner.main_image_encoder.model."
    released = {
        key.removeprefix(prefix): tensor
        for key, tensor in load_file(checkpoint_of(spec)).items()
        if key.startswith(prefix)
    }
    assert "encoder.layer.0.mlp.weights_in.weight" in released
    assert "encoder.layer.0.attention.attention.query.weight" in released
    Dinov2Config.from_dict(DINOV2).save_pretrained(tmp_path)
    save_file(released, tmp_path / "model.safetensors")

    loaded = spec.load("cpu").pipeline.conditioner.main_image_encoder.model
    expected = Dinov2Model.from_pretrained(tmp_path, dtype=torch.float32)
    torch.testing.assert_close(loaded.state_dict(), expected.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("part", ["model.", "vae.", "conditioner."])
def test_a_missing_tensor_is_refused(tmp_path, part):
    spec = tiny_hunyuan(tmp_path)
    rewrite(spec, lambda tensors: tensors.pop(min(key for key in tensors if key.startswith(part))))
    with pytest.raises(PerBiteError, match=f"1 missing, such as {part}"):
        spec.load("cpu")


def test_only_the_mesh_encoder_may_be_left_over(tmp_path):
    spec = tiny_hunyuan(tmp_path)
    extra = {"vae.encoder.weight": torch.ones(1), "vae.other.weight": torch.ones(1)}
    rewrite(spec, lambda tensors: tensors.update(extra))
    with pytest.raises(PerBiteError, match=r"1 left over, such as vae\.other"):
        spec.load("cpu")


def test_a_ckpt_file_loads_like_safetensors(tmp_path):
    from_ckpt = Hunyuan(checkpoint_of(tiny_hunyuan(tmp_path, "2.1")), "cpu", 2, 5.0, 24).generate(
        CUT_OUT, CUT_OUT[..., 3] > 0, 0
    )
    expected = tiny_hunyuan(tmp_path).load("cpu").generate(CUT_OUT, CUT_OUT[..., 3] > 0, 0)
    assert np.array_equal(from_ckpt.vertices, expected.vertices)


def test_a_build_without_2_1_says_how_to_get_one(tmp_path):
    if hasattr(import_shapegen().models.denoisers, "hunyuandit"):
        pytest.skip("this build has the 2.1 denoiser")
    with pytest.raises(InputRefused, match=r"predates Hunyuan3D 2\.1.*pip install"):
        tiny_hunyuan(tmp_path, "2.1").load("cpu")


def test_a_known_field_gives_its_volume_after_pickling(tmp_path):
    spec = pickle.loads(pickle.dumps(known_hunyuan(tmp_path, seed_spread=0)))
    mesh = spec.load("cpu").generate(CUT_OUT, CUT_OUT[..., 3] > 0, 0)
    assert mesh.is_watertight
    mesh.apply_scale(spec.plate_diameter_mm / mesh.extents[0])
    plate_ml = np.pi * (spec.plate_diameter_mm / 2) ** 2 * spec.plate_thickness_mm / 1000
    # Cells of 2.7 mm round off the edges of a rim that is 6 mm thick.
    assert mesh.volume / 1000 == pytest.approx(spec.food_volume_ml + plate_ml, rel=0.02)


def test_a_known_food_strays_a_little_with_the_seed(tmp_path):
    spec = known_hunyuan(tmp_path, with_plate=False, resolution=48)
    model = spec.load("cpu")
    meshes = [model.generate(CUT_OUT, CUT_OUT[..., 3] > 0, seed) for seed in range(3)]
    volumes_ml = [m.volume * (2 * spec.food_radii_mm[0] / m.extents[0]) ** 3 / 1000 for m in meshes]
    assert len(set(volumes_ml)) == 3
    assert volumes_ml == pytest.approx([spec.food_volume_ml] * 3, rel=spec.seed_spread + 0.015)


def test_no_surface_is_unmeasurable(tmp_path):
    model = known_hunyuan(tmp_path, fault="no_surface", resolution=16).load("cpu")
    with pytest.raises(Unmeasurable, match="no shape"):
        model.generate(CUT_OUT, CUT_OUT[..., 3] > 0, 0)


def test_an_empty_cut_out_is_unmeasurable(tmp_path):
    with pytest.raises(Unmeasurable, match="empty"):
        tiny_hunyuan(tmp_path).load("cpu").generate(CUT_OUT, np.zeros(CUT_OUT.shape[:2], bool), 0)


def test_running_out_of_memory_can_be_retried(tmp_path):
    model = known_hunyuan(tmp_path, fault="out_of_memory_once", resolution=48).load("cpu")
    with pytest.raises(torch.OutOfMemoryError):
        model.generate(CUT_OUT, CUT_OUT[..., 3] > 0, 0)
    assert model.generate(CUT_OUT, CUT_OUT[..., 3] > 0, 0).is_watertight


def test_running_out_of_memory_in_marching_cubes_is_not_swallowed(tmp_path, monkeypatch):
    def exhausted(*_, **__):
        raise torch.OutOfMemoryError

    model = tiny_hunyuan(tmp_path).load("cpu")
    monkeypatch.setattr("skimage.measure.marching_cubes", exhausted)
    with pytest.raises(torch.OutOfMemoryError):
        model.generate(CUT_OUT, CUT_OUT[..., 3] > 0, 1)
