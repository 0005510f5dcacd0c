"""From rendered scenes to a fitted head, at the smallest size that runs every step."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import perbite_tui
from perbite_core.models.fast.heads import Heads
from perbite_core.models.fast.labels import Label
from perbite_core.models.fast.specs import PriorSpec, Sam2Spec
from training import examples
from training.fit import calibrate, dish_examples, heads, real_photos
from training.scenes.scans import Scans


@pytest.mark.parametrize("head", ["dishes", "thickness"])
def test_a_head_is_fitted_on_generated_scenes(tmp_path, monkeypatch, head):
    monkeypatch.setattr(Scans, "read", lambda folder: Scans())
    for seed in range(3):
        if head == "dishes":
            examples.table(tmp_path, None, tmp_path, seed)
        else:
            examples.shape(tmp_path, "shapes", tmp_path, seed)
    recipe = replace(heads.RECIPES[head], batch_size=2)
    scenes = heads.stacked(heads.read_samples([tmp_path], recipe)[0])

    fitted = heads.fit(recipe, [tmp_path], 8)

    with torch.no_grad():
        losses = [recipe.loss(one.train(), scenes)[0] for one in (recipe.head(), fitted)]
    assert losses[1] < losses[0]
    if head == "thickness":
        food, _, true_ml = calibrate.measured(Heads(), tmp_path / "000000-0.npz")
        assert food.volume_ml == pytest.approx(true_ml, rel=0.5)


def test_a_photo_is_labelled_and_gives_examples_and_a_cutout():
    path = Path(perbite_tui.__file__).with_name("demo") / "doughnut_before.jpg"

    photo = real_photos.labelled(path, PriorSpec().load("cpu"), Sam2Spec().load("cpu"))

    assert set(np.unique(photo.instance[photo.label == Label.FOOD])) == {1}
    assert 0.3 < real_photos.cutout_of(photo).mask.mean() < 0.8
    made = real_photos.examples_of(np.random.default_rng(0), photo, dish_examples.backbone())
    assert [example["framing"][0] for example in made] == [0, 1]
