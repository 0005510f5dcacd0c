"""Fits the dish head. A GPU runs DINOv2 anew on each varied picture; a CPU varies each once."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from perbite_core.models.fast import labels
from perbite_core.models.fast.networks.backbones import Dino
from perbite_core.models.fast.networks.dish_head import DishHead, moments
from training.fit.augmentation import varied
from training.fit.dish_loss import dish_loss, tracking_loss
from training.fit.losses import Batch
from training.fit.optimiser import Optimiser

_TRACKING_EVERY = 8
_RIDGE = 3000


class DishFitter:
    def __init__(self, dino: Path, device: str, start: Path | None = None) -> None:
        torch.manual_seed(0)
        self.head = (DishHead.from_file(start) if start else DishHead()).to(device)
        self.head.to(memory_format=torch.channels_last)
        self._device, self._on_cpu = device, device == "cpu"
        self._dino, self._optimiser = Dino(dino).float().eval().to(device), Optimiser(self.head)
        self._examples: Batch = {}
        self._steps = 0

    def add(self, paths: Sequence[Path]) -> None:
        parts = [self._examples] if self._examples else []
        for first in range(0, len(paths), 64):
            read = self._read(paths[first : first + 64])
            parts.append(self._seen(varied(read)) if self._on_cpu else read)
        self._examples = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def step(self, size: int, progress: float, pace: float = 1) -> None:
        """On a random batch, at a share of the way through the fitting."""
        batch = self._drawn(torch.randint(len(self._examples["kind"]), (size,)))
        loss = dish_loss(self.head.train(), batch)[0]
        if self._steps % _TRACKING_EVERY == 0:
            half = {name: column[: size // 2] for name, column in batch.items()}
            loss = loss + tracking_loss(self.head, self._seen(half, labels.TRACKING_PX))
        self._optimiser.step(loss, progress, pace)
        self._steps += 1

    @torch.no_grad()
    def fit_probe(self) -> None:
        """By ridge regression, on what the rest of the head gets wrong of the way up."""
        for weights in self.head.probe.parameters():
            weights.zero_()
        rows = []
        for chosen in self._examples["up"].isfinite().all(1).nonzero()[:, 0].split(64):
            batch = self._drawn(chosen)
            features = batch["features"].float()
            found = self.head.eval()(features, batch["picture"].float(), batch["framing"])
            rows.append(torch.cat([(batch["up"] - found.up)[:, :2], moments(features)], 1))
        deviation, mean = torch.std_mean(table := torch.cat(rows), 0, correction=0)
        errors, unit = (table - mean)[:, :2], ((table - mean) / (deviation + 1e-3))[:, 2:]
        gram = unit.T @ unit + _RIDGE * torch.eye(unit.shape[1], device=self._device)
        weights = torch.linalg.solve(gram, unit.T @ errors).T / (deviation[2:] + 1e-3)
        self.head.probe.weight.copy_(weights)
        self.head.probe.bias.copy_(mean[:2] - weights @ mean[2:])

    @torch.no_grad()
    def figures(self, paths: Sequence[Path]) -> dict[str, float]:
        batches = (self._read(paths[n : n + 64]) for n in range(0, len(paths), 64))
        each = [dish_loss(self.head.eval(), self._seen(varied(one)))[1] for one in batches]
        return {name: round(sum(f[name].item() for f in each) / len(each), 3) for name in each[0]}

    def _drawn(self, chosen: torch.Tensor) -> Batch:
        batch = {name: column[chosen] for name, column in self._examples.items()}
        return batch if self._on_cpu else self._seen(varied(batch))

    def _read(self, paths: Sequence[Path]) -> Batch:
        examples = [dict(np.load(path)) for path in paths]
        columns = {name: np.stack([one[name] for one in examples]) for name in examples[0]}
        return {name: torch.from_numpy(one).to(self._device) for name, one in columns.items()}

    @torch.no_grad()
    def _seen(self, batch: Batch, side: int = labels.DISH_PX) -> Batch:
        """With DINOv2's features, and the picture that the head itself sees."""
        photo, cells = batch["photo"].float(), side // labels.PATCH_PX * labels.CELLS_PER_PATCH
        shown, picture = (
            functional.interpolate(photo, (size, size), mode="bilinear", antialias=True)
            for size in (side, cells)
        )
        with torch.autocast("cuda", torch.float16, enabled=not self._on_cpu):
            (features,) = self._dino(shown.movedim(1, -1))
        grids = {name: batch[name].round().byte() for name in ("photo", "labels", "extents")}
        return batch | grids | {"features": features.half(), "picture": picture.round().byte()}
