"""Fits one head on the examples of `training.examples`, and writes its weights into the package.

    python -m training.fit regions EXAMPLES
    python -m training.fit inspection EXAMPLES
    python -m training.fit thickness EXAMPLES

Every eighth scene is held out, and the figures printed are for those.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.optim.lr_scheduler import OneCycleLR

from perbite_core.models.fast.heads import detail_of, weights_of_head
from perbite_core.models.fast.networks.heads import Head, InspectionHead, RegionHead
from perbite_core.models.fast.networks.thickness_head import ThicknessHead
from training.losses import Batch, Outcome, inspection_loss, region_loss, thickness_loss
from training.optimiser import Muon

Scene = list[Batch]
"""An example for each of its states."""


@dataclass(frozen=True)
class Recipe:
    head: type[Head]
    loss: Callable[[Head, Batch], Outcome]
    arrays: str
    epochs: int
    batch_size: int
    states: int = 1
    deep: bool = False
    """Whether its layers are fitted by Muon."""


_DISH = "features food_share depth_per_diameter round_aspect"
_SHAPE = "features input_channels picture known thickness front support"
RECIPES = {
    "regions": Recipe(RegionHead, region_loss, "whole whole_labels plate plate_labels", 10, 8),
    "inspection": Recipe(InspectionHead, inspection_loss, _DISH, 18, 16),
    "thickness": Recipe(ThicknessHead, thickness_loss, _SHAPE, 16, 16, states=2, deep=True),
}


def is_held_out(path: Path) -> bool:
    return int(path.name[:6]) % 8 == 0


def read_scenes(folder: Path, recipe: Recipe) -> tuple[list[Scene], list[Scene]]:
    fitting: list[Scene] = []
    held_out: list[Scene] = []
    for first in sorted(folder.glob("*-0.npz")):
        paths = [first.with_name(first.name.replace("-0", f"-{n}")) for n in range(recipe.states)]
        if all(path.exists() for path in paths):
            scene = [_read(path, recipe.arrays.split()) for path in paths]
            (held_out if is_held_out(first) else fitting).append(scene)
    return fitting, held_out


def _read(path: Path, names: list[str]) -> Batch:
    """A scene without a plate has only its whole view."""
    with np.load(path) as stored:
        arrays = {name: stored[name] for name in names if name in stored}
    if "picture" in arrays:
        arrays["picture"] = detail_of(arrays["picture"])
    return {name: _channels_last(one) for name, one in arrays.items()}


def stacked(scenes: list[Scene]) -> Batch:
    examples = [example for scene in scenes for example in scene]
    names = {name for one in examples for name in one}
    columns = {name: [one[name] for one in examples if name in one] for name in names}
    batch = {name: torch.stack(column) for name, column in columns.items()}
    return {name: one.movedim(-1, 1) if one.ndim == 4 else one for name, one in batch.items()}


def _channels_last(array: np.ndarray) -> torch.Tensor:
    """Convolutions on a CPU take half the time in this layout."""
    tensor = torch.from_numpy(array)
    return tensor.movedim(0, -1).contiguous() if tensor.ndim == 3 else tensor


def _schedules(head: Head, recipe: Recipe, steps: int, pace: float) -> list[OneCycleLR]:
    kernels = [
        module.weight
        for module in head.modules()
        if recipe.deep and isinstance(module, torch.nn.Conv2d) and module.bias is None
    ]
    rest = [one for one in head.parameters() if all(one is not kernel for kernel in kernels)]
    adam = torch.optim.AdamW(rest, weight_decay=0.1, fused=True)
    schedules = [OneCycleLR(adam, 4e-3 * pace, steps, pct_start=0.1)]
    if kernels:
        muon = Muon(kernels, decay=0.03)
        schedules.append(OneCycleLR(muon, 0.02 * pace, steps, pct_start=0.1, cycle_momentum=False))
    return schedules


def fit(recipe: Recipe, folder: Path, epochs: int, start: Path | None = None) -> Head:
    torch.manual_seed(0)
    fitting, held_out = read_scenes(folder, recipe)
    head = recipe.head.from_file(start) if start else recipe.head()
    head.to(memory_format=torch.channels_last)
    steps = len(fitting) // recipe.batch_size
    schedules = _schedules(head, recipe, epochs * steps, 0.2 if start else 1)
    for epoch in range(epochs):
        head.train()
        for chosen in torch.randperm(len(fitting)).split(recipe.batch_size)[:steps]:
            loss, _ = recipe.loss(head, stacked([fitting[index] for index in chosen]))
            head.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(head.parameters(), 2)
            for schedule in schedules:
                schedule.optimizer.step()
                schedule.step()
        with torch.inference_mode():
            _, figures = recipe.loss(head.eval(), stacked(held_out))
        print(
            f"{len(fitting)} scenes, epoch {epoch + 1}",
            {k: round(float(v), 3) for k, v in figures.items()},
            flush=True,
        )
    return head


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("head", choices=RECIPES)
    parser.add_argument("examples", type=Path)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--refine", action="store_true", help="go on gently from the weights")
    options = parser.parse_args()
    recipe, path = RECIPES[options.head], weights_of_head(options.head)
    start = path if options.refine else None
    head = fit(recipe, options.examples, options.epochs or recipe.epochs, start)
    weights = {k: v.half() if v.is_floating_point() else v for k, v in head.state_dict().items()}
    save_file({name: tensor.contiguous() for name, tensor in weights.items()}, path)


if __name__ == "__main__":
    main()
