import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from perbite_core.errors import InputRefused, PerBiteError
from tests.tiny_models import known_sam3, tiny_sam3

PHOTO = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
PHOTO.flags.writeable = False


def box(left, right):
    mask = np.zeros(PHOTO.shape[:2], bool)
    mask[10:50, left:right] = True
    return mask


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return tiny_sam3(tmp_path_factory.mktemp("sam3"))


def test_one_encoding_gives_what_upstream_gives_for_each_prompt(spec):
    sam = spec.load("cpu")
    encodings = []
    sam.model.vision_encoder.register_forward_hook(lambda *_: encodings.append(1))
    found = sam.segment(PHOTO)
    assert len(encodings) == 1

    for prompt, instances in (("food", found.food), ("plate", found.plates)):
        with torch.inference_mode():
            output = sam.model(**sam.processor(PHOTO.copy(), prompt, return_tensors="pt"))
        (expected,) = sam.processor.post_process_instance_segmentation(
            output, threshold=spec.threshold, target_sizes=[PHOTO.shape[:2]]
        )
        order = [
            i for i in expected["scores"].argsort(descending=True) if expected["masks"][i].any()
        ]
        assert instances
        for instance, i in zip(instances, order, strict=True):
            assert instance.score == pytest.approx(float(expected["scores"][i]))
            assert instance.mask.dtype == bool
            # Upstream enlarges probabilities and we enlarge logits, which moves an edge a little.
            assert np.mean(instance.mask == expected["masks"][i].numpy()) > 0.98


def test_a_foods_name_is_a_prompt(spec):
    found = spec.load("cpu").segment(PHOTO, names=["plate"])

    named = [one.mask for one in found.food if one.name == "plate"]
    assert named
    np.testing.assert_array_equal(named, [one.mask for one in found.plates])


def test_nothing_above_the_threshold_gives_empty_lists(spec):
    found = spec.model_copy(update={"threshold": 0.99}).load("cpu").segment(PHOTO)
    assert (found.food, found.plates) == ([], [])


@pytest.mark.parametrize(("settings", "kept"), [({}, 2), ({"mask_mode": "single"}, 1)])
def test_mask_mode_limits_food_but_never_plates(tmp_path, settings, kept):
    food, plates = [box(5, 20), box(30, 40)], [box(0, 45), box(50, 80)]
    found = known_sam3(tmp_path, food, plates, **settings).load("cpu").segment(PHOTO)
    np.testing.assert_array_equal([one.mask for one in found.food], food[:kept])
    np.testing.assert_array_equal([one.mask for one in found.plates], plates)


def test_a_confident_but_empty_mask_is_not_an_instance(tmp_path):
    found = known_sam3(tmp_path, [box(0, 0)], []).load("cpu").segment(PHOTO)
    assert (found.food, found.plates) == ([], [])


def test_a_long_prompt_is_refused_on_loading(spec):
    with pytest.raises(InputRefused, match="over 32 tokens"):
        spec.model_copy(update={"food_prompt": "food " * 20}).load("cpu")


def test_missing_tensors_are_refused(tmp_path):
    spec = tiny_sam3(tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    del tensors["detector_model.text_projection.weight"]
    save_file(
        {key: value.clone() for key, value in tensors.items()}, tmp_path / "model.safetensors"
    )
    with pytest.raises(PerBiteError, match="1 missing, such as text_projection"):
        spec.load("cpu")
