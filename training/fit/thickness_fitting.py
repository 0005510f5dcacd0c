"""Fits the thickness head, on each meal's two states side by side."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from perbite_core.models.fast.networks.thickness_head import ThicknessHead
from training.fit.losses import Batch, thickness_loss
from training.fit.optimiser import Optimiser

_ARRAYS = (
    "features picture changed_features changed_picture input_channels known thickness front support"
)


def is_held_out(path: Path) -> bool:
    """Every eighth scene is."""
    return int(path.name[:6]) % 8 == 0


def read_meals(folder: Path, held_out: bool) -> list[list[Batch]]:
    afters = (one for one in sorted(folder.glob("*-1.npz")) if is_held_out(one) == held_out)
    return [[_read(one.with_stem(one.stem[:-1] + "0")), _read(one)] for one in afters]


def stacked(meals: Sequence[list[Batch]]) -> Batch:
    states = [state for meal in meals for state in meal]
    batch = {name: torch.stack([one[name] for one in states]) for name in states[0]}
    return {name: one.movedim(-1, 1) if one.ndim == 4 else one for name, one in batch.items()}


def fit_thickness(
    folder: Path, epochs: int, start: Path | None = None, pace: float = 1, batch_size: int = 16
) -> ThicknessHead:
    torch.manual_seed(0)
    fitting, held_out = read_meals(folder, False), read_meals(folder, True)
    head = ThicknessHead.from_file(start) if start else ThicknessHead()
    head.to(memory_format=torch.channels_last)
    optimiser, steps = Optimiser(head), len(fitting) // batch_size
    for epoch in range(epochs):
        for step, chosen in enumerate(torch.randperm(len(fitting)).split(batch_size)[:steps]):
            loss, _ = thickness_loss(head.train(), stacked([fitting[index] for index in chosen]))
            optimiser.step(loss, (epoch + step / steps) / epochs, pace)
        with torch.inference_mode():
            _, figures = thickness_loss(head.eval(), stacked(held_out))
        rounded = {name: round(float(value), 3) for name, value in figures.items()}
        print(f"{len(fitting)} meals, epoch {epoch + 1}", rounded, flush=True)
    return head


def _read(path: Path) -> Batch:
    with np.load(path) as stored:
        tensors = {name: torch.from_numpy(stored[name]) for name in _ARRAYS.split()}
    # Convolutions on a CPU take half the time with the channels last.
    return {n: t.movedim(0, -1).contiguous() if t.ndim == 3 else t for n, t in tensors.items()}
