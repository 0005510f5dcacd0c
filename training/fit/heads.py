"""Fits a head on stored examples. Every eighth scene is held out, for the figures printed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.optim.lr_scheduler import OneCycleLR

from perbite_core.models.fast.networks.dish_head import DishHead
from perbite_core.models.fast.networks.heads import Head
from perbite_core.models.fast.networks.thickness_head import ThicknessHead
from training.fit.dish_loss import dish_loss, tracking_loss
from training.fit.losses import Batch, Outcome, thickness_loss
from training.fit.optimiser import Muon

Sample = list[Batch]
"""The examples that must share a batch."""


@dataclass(frozen=True)
class Recipe:
    head: type[Head]
    loss: Callable[[Head, Batch], Outcome]
    together: int = 1
    """How many consecutive examples of a scene make a sample."""
    batch_size: int = 16


RECIPES = {
    "dishes": Recipe(DishHead, dish_loss),
    "thickness": Recipe(ThicknessHead, thickness_loss, together=2),
}
_NOT_FOR_FITTING = ("camera", "plate_mm", "food")
_TRACKING_EVERY = 12


def is_held_out(path: Path) -> bool:
    return int(path.name[:6]) % 8 == 0


def read_samples(folders: Iterable[Path], recipe: Recipe) -> tuple[list[Sample], list[Sample]]:
    fitting: list[Sample] = []
    held_out: list[Sample] = []
    for first in (path for folder in folders for path in sorted(folder.glob("*-*.npz"))):
        seed, index = first.stem.split("-")
        paths = [first.with_stem(f"{seed}-{int(index) + n}") for n in range(recipe.together)]
        if all(path.exists() for path in paths):
            (held_out if is_held_out(first) else fitting).append([_read(path) for path in paths])
    return fitting, held_out


def stacked(samples: Sequence[Sample]) -> Batch:
    """The arrays that all of them have."""
    examples = [example for sample in samples for example in sample]
    names = set(examples[0]).intersection(*examples)
    batch = {name: torch.stack([one[name] for one in examples]) for name in names}
    return {name: one.movedim(-1, 1) if one.ndim == 4 else one for name, one in batch.items()}


def fit(
    recipe: Recipe, folders: list[Path], epochs: int, start: Path | None = None, pace: float = 1
) -> Head:
    torch.manual_seed(0)
    fitting, held_out = read_samples(folders, recipe)
    tracked = [sample for sample in fitting if "tracking_features" in sample[0]]
    head = recipe.head.from_file(start) if start else recipe.head()
    head.to(memory_format=torch.channels_last)
    steps = len(fitting) // recipe.batch_size
    schedules = _schedules(head, epochs * steps, pace)
    for epoch in range(epochs):
        head.train()
        for step, chosen in enumerate(
            torch.randperm(len(fitting)).split(recipe.batch_size)[:steps]
        ):
            head.zero_grad()
            recipe.loss(head, stacked([fitting[index] for index in chosen]))[0].backward()
            if tracked and step % _TRACKING_EVERY == 0:
                some = torch.randint(len(tracked), (recipe.batch_size,))
                tracking_loss(head, stacked([tracked[index] for index in some]))[0].backward()
            torch.nn.utils.clip_grad_norm_(head.parameters(), 2)
            for schedule in schedules:
                schedule.optimizer.step()
                schedule.step()
        figures = _figures(head, recipe, held_out)
        print(f"{len(fitting)} samples, epoch {epoch + 1}", figures, flush=True)
    _settle_normalisation(head, recipe, fitting)
    return head


def save(head: Head, path: Path) -> None:
    weights = {k: v.half() if v.is_floating_point() else v for k, v in head.state_dict().items()}
    save_file({name: tensor.contiguous() for name, tensor in weights.items()}, path)


@torch.no_grad()
def _settle_normalisation(head: Head, recipe: Recipe, samples: list[Sample]) -> None:
    """The running statistics otherwise reflect the last few batches alone."""
    for module in head.train().modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.02
    for chosen in torch.randperm(len(samples)).split(recipe.batch_size)[:100]:
        recipe.loss(head, stacked([samples[index] for index in chosen]))


@torch.inference_mode()
def _figures(head: Head, recipe: Recipe, samples: list[Sample]) -> dict[str, float]:
    batches = (stacked(samples[n : n + 64]) for n in range(0, min(len(samples), 384), 64))
    figures = [recipe.loss(head.eval(), batch)[1] for batch in batches]
    return {name: round(np.mean([one[name] for one in figures]).item(), 3) for name in figures[0]}


def _read(path: Path) -> Batch:
    with np.load(path) as stored:
        names = set(stored) - set(_NOT_FOR_FITTING)
        tensors = {name: torch.from_numpy(stored[name]) for name in names}
    # Convolutions on a CPU take half the time with the channels last.
    return {
        n: one.movedim(0, -1).contiguous() if one.ndim == 3 else one for n, one in tensors.items()
    }


def _schedules(head: Head, steps: int, pace: float) -> list[OneCycleLR]:
    kernels = [
        module.weight
        for module in head.modules()
        if isinstance(module, torch.nn.Conv2d) and module.bias is None
    ]
    rest = [one for one in head.parameters() if all(one is not kernel for kernel in kernels)]
    adam, muon = torch.optim.AdamW(rest, weight_decay=0.1, fused=True), Muon(kernels, decay=0.03)
    return [
        OneCycleLR(adam, 4e-3 * pace, steps, pct_start=0.1),
        OneCycleLR(muon, 0.02 * pace, steps, pct_start=0.1, cycle_momentum=False),
    ]
