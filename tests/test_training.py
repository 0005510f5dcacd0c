"""From rendered scenes to a fitted head, at the smallest size that runs every step."""

from pathlib import Path

import numpy as np
import pytest
import torch

import perbite_tui
from perbite_core.models.fast.heads import Heads
from perbite_core.models.fast.labels import Label
from perbite_core.models.fast.networks.thickness_head import ThicknessHead
from perbite_core.models.fast.specs import PriorSpec
from perbite_core.models.loaded import device
from training import examples
from training.fit import calibrate, dish_examples, real_photos, thickness_fitting
from training.fit.augmentation import varied
from training.fit.dish_fitting import DishFitter
from training.fit.losses import thickness_loss
from training.scenes.scans import Scans


@pytest.fixture(autouse=True)
def without_scans(monkeypatch):
    monkeypatch.setattr(Scans, "read", lambda folder: Scans())


def test_the_dish_head_is_fitted_on_generated_tables(tmp_path):
    examples.table(tmp_path, None, tmp_path, 0)
    paths = sorted(tmp_path.glob("*.npz"))
    fitter = DishFitter(examples.dino_folder(), device())
    fitter.add(paths)
    unfitted = fitter.figures(paths)

    for step in range(16):
        fitter.step(2, step / 16)
    fitter.fit_probe()

    assert fitter.figures(paths)["opening dice"] > unfitted["opening dice"]


def test_the_thickness_head_is_fitted_on_generated_meals(tmp_path):
    for seed in range(3):
        examples.shape(tmp_path, "shapes", tmp_path, seed)
    meals = thickness_fitting.stacked(thickness_fitting.read_meals(tmp_path, held_out=False))

    fitted = thickness_fitting.fit_thickness(tmp_path, 12, batch_size=2)

    with torch.no_grad():
        losses = [thickness_loss(one.train(), meals)[0] for one in (ThicknessHead(), fitted)]
    assert losses[1] < losses[0]
    food, _, true_ml = calibrate.measured(Heads(), tmp_path / "000000-0.npz")
    assert food.volume_ml == pytest.approx(true_ml, rel=0.5)


def test_a_box_and_the_way_up_follow_their_picture_when_it_is_varied():
    instance = np.zeros((dish_examples.SIDE,) * 2, np.uint8)
    instance[40:104, 128:176] = 1
    truth = {"picture": np.dstack([instance] * 3), "label": instance, "instance": instance}
    truth |= {"proposals": [0, 1], "stretch": 0.3, "up": [0, -0.6, -0.8]}
    example = dish_examples.packed(truth)
    torch.manual_seed(0)

    batch = varied({name: torch.tensor(np.array([one] * 24)) for name, one in example.items()})

    assert len(batch["up"].unique(dim=0)) == 4
    for shares, boxes, up in zip(batch["labels"], batch["boxes"], batch["up"], strict=True):
        cells = (shares[Label.PLATE] > 127).nonzero().flip(1)
        box = torch.cat([cells.amin(0), cells.amax(0) + 1]) / dish_examples.CELLS
        assert boxes[1].numpy() == pytest.approx(box.numpy(), abs=0.007)
        # The mark was drawn on the side that the normal leans to.
        assert (box[:2] + box[2:] - 1) @ up[:2] > 0.2


def test_a_photo_is_labelled_and_gives_examples_and_a_cutout():
    path = Path(perbite_tui.__file__).with_name("demo") / "doughnut_before.jpg"

    photo = real_photos.labelled(path, PriorSpec().load("cpu"), real_photos.Sam())

    assert set(np.unique(photo.instance[photo.label == Label.FOOD])) == {1}
    assert 0.3 < real_photos.cutout_of(photo).mask.mean() < 0.8
    made = real_photos.examples_of(np.random.default_rng(0), photo)
    assert [example["framing"][0] for example in made] == [0, 1]
