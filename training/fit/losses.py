"""What the thickness head is fitted to get right, and how examples are varied meanwhile."""

import torch

from perbite_core.models.fast.networks.heads import Head
from perbite_core.models.fast.networks.thickness_head import mirrored_channels
from perbite_core.models.fast.pair_head import log_corrections

Batch = dict[str, torch.Tensor]
Outcome = tuple[torch.Tensor, dict[str, torch.Tensor]]
"""The loss, and figures to print."""


def perturbed(head: Head, features: torch.Tensor, strength: float = 1.0) -> torch.Tensor:
    """A real photo shifts all of its features a little; a head must not lean on any one."""
    features = features.float()
    if not head.training:
        return features
    shape, dropped = (*features.shape[:2], 1, 1), 0.15 * strength
    deviation = features[:, :, ::4, ::4].std((0, 2, 3), keepdim=True)
    kept = (torch.rand(shape, device=features.device) > dropped) / (1 - dropped)
    return features.mul_(kept).add_(
        torch.randn(shape, device=features.device) * 0.35 * strength * deviation
    )


def augmented(batch: Batch) -> Batch:
    """Perhaps mirrored, moved by a patch, and in other colours."""
    if torch.rand(()) < 0.5:
        batch = {name: grid.flip(-1) for name, grid in batch.items()} | {
            "input_channels": mirrored_channels(batch["input_channels"])
        }
    patches, steps = batch["features"].shape[-1], torch.randint(-1, 2, (2,)).tolist()
    batch = {
        name: grid.roll([step * grid.shape[-1] // patches for step in steps], (-2, -1))
        for name, grid in batch.items()
    }
    tints = 1 + 0.15 * torch.randn(len(batch["picture"]), 3, 1, 1)
    batch["picture"] = batch["picture"][:, torch.randperm(3)] * tints
    return {
        name: grid.contiguous(memory_format=torch.channels_last) if grid.ndim == 4 else grid
        for name, grid in batch.items()
    }


def thickness_loss(head: Head, batch: Batch) -> Outcome:
    """The batch holds each meal's two states side by side. Each is seen as it is, and changed."""
    batch = {
        name: torch.cat([grid, batch.get(f"changed_{name}", grid)])
        for name, grid in batch.items()
        if not name.startswith("changed_")
    }
    true = augmented(batch) if head.training else batch
    input_channels, features = (
        true["input_channels"].float(),
        perturbed(head, true["features"], 0.7),
    )
    thickness, clearance, spread, embedding = head(
        features, input_channels, true["picture"].float()
    )
    cover = input_channels[:, 0] * true["known"]

    def mean(values: torch.Tensor) -> torch.Tensor:
        return (values * cover).sum((1, 2)) / cover.sum((1, 2))

    def volume(front: torch.Tensor, thickness: torch.Tensor) -> torch.Tensor:
        return mean(thickness * (front.clamp(min=0.1) + thickness / 2) ** 2)

    back = true["support"] - clearance
    true_back = torch.minimum(true["front"] + true["thickness"], true["support"])
    error = (volume(back - thickness, thickness) / volume(true["front"], true["thickness"])).log()
    misplaced = (back - true_back).abs() + (back - thickness - true["front"]).abs()
    local = mean((thickness - true["thickness"]).abs() + 0.35 * misplaced.clamp(max=2))
    laplace_nll = error.detach().abs() / spread + spread.log()
    alone = local / mean(true["thickness"]).clamp(min=0.08) + 0.7 * error.abs() + 0.05 * laplace_nll

    others = embedding.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)
    paired = (
        error.detach()
        + log_corrections(dict(head.get_submodule("pair").named_parameters()), embedding, others)
    ).view(-1, 2)
    ratio_error = paired.diff().abs().mean()
    # An error that a change to the photo or another viewpoint keeps cancels in the amount eaten.
    instability = error.view(2, -1).diff(dim=0).abs().mean()
    unshared = error.view(-1, 2).diff().abs().mean()
    loss = alone.mean() + 1.5 * instability + 0.3 * (unshared + paired.abs().mean() + ratio_error)
    return loss, {
        "log error": error.abs().mean(),
        "bias": error.mean(),
        "instability": instability,
        "ratio error": unshared,
        "paired log error": paired.abs().mean(),
        "paired ratio error": ratio_error,
    }
