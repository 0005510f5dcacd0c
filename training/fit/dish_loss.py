"""What the dish head is fitted to get right."""

import torch
from torch import Tensor
from torch.nn import functional

from perbite_core.models.fast.labels import Extent, Filling, Label, Proposal, Scalar
from perbite_core.models.fast.networks.dish_head import DishOutputs
from perbite_core.models.fast.networks.heads import Head
from training.fit.dish_examples import UNKNOWN
from training.fit.losses import Batch, Outcome, perturbed
from training.fit.optimiser import QUICK_BFLOAT16

Figures = dict[str, Tensor]
_bce = functional.binary_cross_entropy_with_logits


def dish_loss(head: Head, batch: Batch) -> Outcome:
    figures: Figures = {}
    found = _outputs(head, batch)
    parts = (_masks, _proposals, _description)
    return torch.stack([part(found, batch, figures) for part in parts]).sum(), figures


def tracking_loss(head: Head, batch: Batch) -> Tensor:
    """The labels alone, on the small pictures by which a video's dish is followed."""
    logits = _outputs(head, batch).labels
    shares = functional.interpolate(batch["labels"] / 255, logits.shape[2:], mode="area")
    return _labels(logits, shares, {})


def _outputs(head: Head, batch: Batch) -> DishOutputs:
    picture = batch["picture"].float()
    if head.training:
        # Edges must be told by contrast, and not by a colour that scenes happen to have.
        mixing = 0.1 * torch.randn(len(picture), 3, 3, device=picture.device)
        picture = picture + torch.einsum("nij,njyx->niyx", mixing, picture)
    picture = picture.contiguous(memory_format=torch.channels_last)
    with torch.autocast(picture.device.type, torch.bfloat16, head.training and QUICK_BFLOAT16):
        return head(perturbed(head, batch["features"], 0.6), picture, batch["framing"])


def _labels(logits: Tensor, shares: Tensor, figures: Figures) -> Tensor:
    logs = logits.contiguous().log_softmax(1)
    weights = logs.new_tensor([1, 1, 1.3, 1.5, 2])
    food = logs[:, Label.FOOD].exp() * shares.sum(1)
    dice = _dice(food, shares[:, Label.FOOD])
    figures["food dice"] = dice.mean()
    return -2 * ((logs * shares).mean((2, 3)) @ weights).mean() + 3 * (1 - dice).mean()


def _masks(found: DishOutputs, batch: Batch, figures: Figures) -> Tensor:
    loss = _labels(found.labels, batch["labels"].contiguous() / 255, figures)
    logits, true = found.extents.contiguous(), batch["extents"].contiguous() / 255
    known = batch["known_extents"]
    errors = _bce(logits, true, reduction="none").mean((2, 3)) * known
    dice = _dice(logits[:, Extent.OPENING].detach().sigmoid(), true[:, Extent.OPENING])
    figures["opening dice"] = _mean(dice, known[:, Extent.OPENING])
    return loss + (errors @ errors.new_tensor([3, 8, 4])).sum() / (known[:, 0].sum() + 1)


def _proposals(found: DishOutputs, batch: Batch, figures: Figures) -> Tensor:
    """Each dish counts as the root of its area, so that a cup is not lost beside a tray."""
    known, instance = batch["instance"] != UNKNOWN, batch["instance"].long() % UNKNOWN
    flat = instance.flatten(1)
    areas = torch.zeros_like(batch["proposals"]).scatter_add_(1, flat, torch.ones_like(flat))
    weights = ((areas + 8) / 300).rsqrt().gather(1, flat).view_as(instance) * known
    weights = weights * (1 - 0.7 * batch["framing"][:, 0, None, None])
    wanted = batch["proposals"].gather(1, flat).view_as(instance)
    logs = found.proposals.log_softmax(1)
    errors = functional.nll_loss(logs, wanted, reduction="none")
    # A real photo's labels do not tell a tray from the table.
    untold = batch["up"][:, 0, None, None].isnan() & (wanted == Proposal.NOTHING)
    tray_or_table = logs[:, Proposal.NOTHING].logaddexp(logs[:, Proposal.TRAY])
    missed = _mean(torch.where(untold, -tray_or_table, errors), weights)

    voters = instance[:, ::2, ::2].flatten(1)
    true = batch["boxes"].gather(1, voters[..., None].expand(-1, -1, 4))
    inner = (instance[:, ::2, ::2] == instance[:, 1::2, 1::2]) & (wanted[:, ::2, ::2] > 0)
    weights = weights[:, ::2, ::2] * inner * (1 - 0.6 * (wanted[:, ::2, ::2] == Proposal.TRAY))
    boxes, weights = found.boxes.flatten(2).mT, weights.flatten(1)
    low, high = torch.maximum(boxes, true)[..., :2], torch.minimum(boxes, true)[..., 2:]
    common = (high - low).clamp(min=1e-3).prod(-1)
    either = sum((one[..., 2:] - one[..., :2]).prod(-1) for one in (boxes, true)) - common
    iou = (common / either.clamp(min=1e-5)).clamp(1e-3, 1)
    figures["box IoU"] = _mean(iou, weights)
    quality = _bce(found.box_quality.flatten(1), iou.detach(), reduction="none")
    return missed + _mean(0.5 * quality - 1.5 * iou.log(), weights)


def _description(found: DishOutputs, batch: Batch, figures: Figures) -> Tensor:
    loss = found.up.new_zeros(())
    for name, logits in (("kind", found.kind), ("outline", found.outline)):
        true, known = batch[name].long() % UNKNOWN, batch[name] != UNKNOWN
        errors = functional.cross_entropy(logits, true, reduction="none", label_smoothing=0.02)
        figures[name], loss = (
            _mean(logits.argmax(1) == true, known),
            loss + 0.3 * _mean(errors, known),
        )

    def regressed(name: str, values: Tensor, true: Tensor, known: Tensor | float = 1) -> Tensor:
        figures[name] = _mean((values - true.nan_to_num()).abs(), true.isfinite() * known)
        return figures[name]

    scalars, filling, weights = batch["scalars"], batch["filling"], batch["filling_weights"]
    for one, weight in (
        (Scalar.LOG_DEPTH, 1.0),
        (Scalar.LOG_FULLNESS, 1.0),
        (Scalar.LOG_ASPECT, 1),
    ):
        loss = loss + weight * regressed(one.name.lower(), found.scalars[:, one], scalars[:, one])
    for one in (Scalar.SERVED, Scalar.CLEAR):
        errors = _bce(found.scalars[:, one], scalars[:, one].nan_to_num(), reduction="none")
        loss = loss + 0.15 * _mean(errors, scalars[:, one].isfinite())
    loss = loss + 3 * regressed("up", found.up, batch["up"])
    loss = loss + 2 * regressed(
        "elevation", found.elevation, (-batch["up"][:, 2]).clamp(max=1).asin()
    )

    # A dish counts once, however much of its crop the food covers.
    weights = weights / (weights.sum((2, 3), keepdim=True) + 2)
    fills, level, rise = ((found.filling[:, n], filling[:, n], weights[:, n]) for n in Filling)
    figures["fills"] = _mean(_bce(*fills[:2], reduction="none"), fills[2])
    loss = loss + 0.2 * figures["fills"] + regressed("level", *level)
    return loss + 8 * regressed("rise", *rise)


def _dice(found: Tensor, true: Tensor) -> Tensor:
    return (2 * (found * true).sum((1, 2)) + 60) / ((found**2 + true**2).sum((1, 2)) + 60)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-3)
