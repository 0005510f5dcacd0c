"""The same dish in another picture: mirrored, turned, framed closer, and in another light."""

import torch
from torch import Tensor
from torch.nn import functional

from training.fit.losses import Batch

_SMOOTH = ("photo", "labels", "extents", "filling", "filling_weights")
_TURNED_SHARES = 0.6, 0.2
"""Of whole photos, and of crops, which are as a rule set upright first."""
MOST_ZOOM = 1.1


def varied(batch: Batch) -> Batch:
    """Its grids are (n, [channels,] side, side), and `photo` runs from 0 to 255."""
    is_crop, stretch = batch["framing"].unbind(1)

    def uniform(low: float, high: float, *shape: int) -> Tensor:
        return torch.rand(len(is_crop), *shape, device=is_crop.device) * (high - low) + low

    turned = uniform(0, 1) < _TURNED_SHARES[0] + is_crop * (_TURNED_SHARES[1] - _TURNED_SHARES[0])
    turns = turned * uniform(1, 4).floor()
    cos, sin = (turns * torch.pi / 2).cos().round(), (turns * torch.pi / 2).sin().round()
    mirror, zoom = uniform(-1, 1).sign(), uniform(1, MOST_ZOOM)[:, None, None]
    # From the new picture's coordinates to the old one's, both from -1 to 1.
    back = torch.stack([cos * mirror, -sin * mirror, sin, cos], 1).view(-1, 2, 2)
    shift = uniform(-1, 1, 2, 1) * (1 - 1 / zoom)
    affine = torch.cat([back / zoom, shift], 2)

    def warped(grids: Tensor, mode: str) -> Tensor:
        where = functional.affine_grid(affine, list(grids.shape), align_corners=False)
        return functional.grid_sample(grids.float(), where, mode, "border", align_corners=False)

    # A patch's value stands for its food alone, so it is blended by weight.
    weighted = batch | {"filling": batch["filling"] * batch["filling_weights"]}
    grids = {name: warped(weighted[name], "bilinear") for name in _SMOOTH}
    grids["instance"] = warped(batch["instance"][:, None], "nearest")[:, 0].long()
    corners = (batch["boxes"].unflatten(2, (2, 2)) * 2 - 1 - shift.mT[:, None]) @ back[:, None]
    corners = ((corners * zoom[..., None]).sort(2).values / 2 + 0.5).clamp(0, 1)
    return (batch | grids) | {
        "photo": _relit(grids["photo"] / 255) * 255,
        "filling": grids["filling"] / grids["filling_weights"].clamp(min=1e-6),
        "boxes": corners.flatten(2),
        "up": torch.cat([(batch["up"][:, None, :2] @ back)[:, 0], batch["up"][:, 2:]], 1),
        "framing": torch.stack([is_crop, stretch * (cos.abs() * 2 - 1)], 1),
    }


def _relit(photo: Tensor) -> Tensor:
    def normal(deviation: float, channels: int = 1) -> Tensor:
        return torch.randn(len(photo), channels, 1, 1, device=photo.device) * deviation

    grey, soft = photo.mean(1, keepdim=True), functional.avg_pool2d(photo, 3, 1, 1)
    photo = photo + normal(0.15) * (photo - grey) + normal(0.5).clamp(max=1) * (soft - photo)
    photo = photo * (normal(0.12) + normal(0.04, 3)).exp()
    noise = torch.randn_like(photo) * normal(0.008).abs() * (grey > 0)
    return (photo.clamp(0, 1) ** normal(0.15).exp() + noise).clamp(0, 1)
