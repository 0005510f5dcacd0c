"""From rendered scenes to a fitted head, at the smallest size that runs every step."""

import numpy as np
import pytest
import torch

from perbite_core.models.fast.heads import Heads
from perbite_core.models.fast.specs import PriorSpec
from training import calibrate, examples, fit
from training.scenes.scans import Scans


@pytest.mark.parametrize(
    ("kind", "head"), [("regions", "regions"), ("dishes", "inspection"), ("shapes", "thickness")]
)
def test_a_head_is_fitted_on_generated_scenes(tmp_path, kind, head):
    dino = PriorSpec().load("cpu")
    for seed in range(3):
        made = examples.MAKERS[kind](examples.generator(kind, seed), Scans(), dino)
        for index, example in enumerate(made):
            np.savez(tmp_path / f"{seed:06}-{index}.npz", **example)
    recipe = fit.Recipe(**vars(fit.RECIPES[head]) | {"batch_size": 2})
    scenes = fit.stacked(fit.read_scenes(tmp_path, recipe)[0])

    fitted = fit.fit(recipe, tmp_path, 12)

    with torch.no_grad():
        losses = [recipe.loss(one.train(), scenes)[0] for one in (recipe.head(), fitted)]
    assert losses[1] < losses[0]
    if kind == "shapes":
        food, _, true_ml = calibrate.measured(Heads(), tmp_path / "000000-0.npz")
        assert food.volume_ml == pytest.approx(true_ml, rel=0.5)
