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
from torch.nn import functional

from perbite_core.models.heads import Head, InspectionHead, RegionHead, ThicknessHead, mirrored_cues
from perbite_core.models.labels import Label

Batch = dict[str, torch.Tensor]
Outcome = tuple[torch.Tensor, dict[str, torch.Tensor]]
"""The loss, and figures to print."""


def disturbed(head: Head, features: torch.Tensor, strength: float = 1.0) -> torch.Tensor:
    """A real photo shifts all of its features a little; a head must not lean on any one."""
    features = features.float()
    if not head.training:
        return features
    shape, dropped = (*features.shape[:2], 1, 1), 0.15 * strength
    deviation = features[:, :, ::4, ::4].std((0, 2, 3), keepdim=True)
    kept = (torch.rand(shape) > dropped) / (1 - dropped)
    return features.mul_(kept).add_(torch.randn(shape) * 0.35 * strength * deviation)


def mirroring(head: Head) -> bool:
    return head.training and bool(torch.rand(()) < 0.5)


def region_loss(head: Head, batch: Batch) -> Outcome:
    loss, figures = torch.zeros(()), {}
    for view, weight in (("whole", 0.5), ("plate", 1.0)):
        logits, shares = head(disturbed(head, batch[view])), batch[f"{view}_labels"] / 255
        loss = loss + weight * functional.cross_entropy(
            logits, shares, torch.tensor([1, 1, 1.5, 1.5])
        )
        found, true = logits.argmax(1) == Label.FOOD, shares.argmax(1) == Label.FOOD
        figures[f"{view} food IoU"] = (found & true).sum() / (found | true).sum()
    return loss, figures


def inspection_loss(head: Head, batch: Batch) -> Outcome:
    features = batch["features"].flip(-1) if mirroring(head) else batch["features"]
    log_depth, food, aspect = head(disturbed(head, features, 0.8))
    aspect_error = (aspect - batch["round_aspect"].float()).abs().mean()
    depth_error = (log_depth - batch["depth_per_diameter"].float().log()).abs()
    served = batch["food_share"] > 0
    loss = depth_error.mean() + functional.binary_cross_entropy_with_logits(food, served.float())
    return loss + 4 * aspect_error, {
        "aspect error": aspect_error,
        "log depth error": depth_error.mean(),
        "food wrong": ((food > 0) != served).float().mean(),
    }


def thickness_loss(head: Head, batch: Batch) -> Outcome:
    grids = {
        name: batch[name] for name in ("features", "cues", "known", "thickness", "front", "landing")
    }
    if mirroring(head):
        grids = {name: grid.flip(-1) for name, grid in grids.items()}
        grids["cues"] = mirrored_cues(batch["cues"])
    cues = grids["cues"].float()
    thickness, clearance, spread = head(disturbed(head, grids["features"], 0.6), cues)
    cover = cues[:, 0] * grids["known"]

    def mean(values: torch.Tensor) -> torch.Tensor:
        return (values * cover).sum((1, 2)) / cover.sum((1, 2))

    def volume(front: torch.Tensor, thickness: torch.Tensor) -> torch.Tensor:
        return mean(thickness * (front.clamp(min=0.1) + thickness / 2) ** 2)

    back = grids["landing"] - clearance
    true_back = torch.minimum(grids["front"] + grids["thickness"], grids["landing"])
    error = (volume(back - thickness, thickness) / volume(grids["front"], grids["thickness"])).log()
    misplaced = (back - true_back).abs() + (back - thickness - grids["front"]).abs()
    local = mean((thickness - grids["thickness"]).abs() + 0.35 * misplaced.clamp(max=2))
    surprise = error.detach().abs() / spread + spread.log()
    loss = local / mean(grids["thickness"]).clamp(min=0.08) + 0.7 * error.abs() + 0.05 * surprise
    return loss.mean(), {
        "MAPE": error.expm1().abs().mean(),
        "bias": error.mean(),
        "spread": spread.mean(),
    }


@dataclass(frozen=True)
class Recipe:
    head: type[Head]
    loss: Callable[[Head, Batch], Outcome]
    arrays: str
    epochs: int
    batch_size: int


RECIPES = {
    "regions": Recipe(RegionHead, region_loss, "whole whole_labels plate plate_labels", 14, 8),
    "inspection": Recipe(
        InspectionHead,
        inspection_loss,
        "features food_share depth_per_diameter round_aspect",
        18,
        16,
    ),
    "thickness": Recipe(
        ThicknessHead, thickness_loss, "features cues known thickness front landing", 30, 32
    ),
}


def is_held_out(path: Path) -> bool:
    return int(path.name[:6]) % 8 == 0


def read_examples(folder: Path, names: list[str]) -> tuple[list[Batch], list[Batch]]:
    fitting, held_out = [], []
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as stored:
            example = {name: _channels_last(stored[name]) for name in names if name in stored}
        if "whole" in example and "plate" not in example:
            # A scene without a plate has only its whole view.
            example |= {"plate": None, "plate_labels": None}
        if len(example) == len(names):
            (held_out if is_held_out(path) else fitting).append(example)
    return fitting, held_out


def stacked(examples: list[Batch]) -> Batch:
    columns = {
        name: [one[name] for one in examples if one[name] is not None] for name in examples[0]
    }
    batch = {name: torch.stack(column) for name, column in columns.items()}
    return {name: one.movedim(-1, 1) if one.ndim == 4 else one for name, one in batch.items()}


def _channels_last(array: np.ndarray) -> torch.Tensor:
    """Convolutions on a CPU take half the time in this layout."""
    tensor = torch.from_numpy(array)
    return tensor.movedim(0, -1).contiguous() if tensor.ndim == 3 else tensor


def fit(recipe: Recipe, folder: Path, epochs: int) -> Head:
    torch.manual_seed(0)
    fitting, held_out = read_examples(folder, recipe.arrays.split())
    head, steps = (
        recipe.head().to(memory_format=torch.channels_last),
        len(fitting) // recipe.batch_size,
    )
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, epochs * steps, pct_start=0.1)
    for epoch in range(epochs):
        head.train()
        for chosen in torch.randperm(len(fitting)).split(recipe.batch_size)[:steps]:
            loss, _ = recipe.loss(head, stacked([fitting[index] for index in chosen]))
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(head.parameters(), 2)
            optimiser.step()
            schedule.step()
        with torch.inference_mode():
            _, figures = recipe.loss(head.eval(), stacked(held_out))
        print(
            f"{len(fitting)} examples, epoch {epoch + 1}",
            {k: round(float(v), 3) for k, v in figures.items()},
            flush=True,
        )
    return head


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("head", choices=RECIPES)
    parser.add_argument("examples", type=Path)
    parser.add_argument("--epochs", type=int)
    options = parser.parse_args()
    recipe = RECIPES[options.head]
    head = fit(recipe, options.examples, options.epochs or recipe.epochs)
    weights = {k: v.half() if v.is_floating_point() else v for k, v in head.state_dict().items()}
    save_file(
        {name: tensor.contiguous() for name, tensor in weights.items()}, recipe.head.weights_path()
    )


if __name__ == "__main__":
    main()
