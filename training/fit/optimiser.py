"""Muon (Jordan and others, 2024), which fits a deep head in far fewer passes than AdamW does.

PyTorch's own takes no convolutions, and works in bfloat16 even on a CPU that is slow at it.
"""

import math

import torch

QUICK_BFLOAT16 = torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported()


class Optimiser:
    """Muon for the layers' kernels and AdamW for the rest, with a warm-up and a cosine decay."""

    def __init__(self, head: torch.nn.Module) -> None:
        layers = (one for one in head.modules() if isinstance(one, torch.nn.Conv2d))
        kernels, self._all = (
            [one.weight for one in layers if one.bias is None],
            [*head.parameters()],
        )
        rest = [one for one in self._all if all(one is not kernel for kernel in kernels)]
        adam = torch.optim.AdamW(rest, weight_decay=0.1, fused=True)
        self._rates = {adam: 4e-3, Muon(list(kernels), decay=0.03): 0.02}

    def step(self, loss: torch.Tensor, progress: float, pace: float) -> None:
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._all, 2)
        share = min(0.04 + 20 * progress, 1) * (1 + math.cos(math.pi * progress)) / 2
        for optimiser, rate in self._rates.items():
            optimiser.param_groups[0]["lr"] = rate * pace * share
            optimiser.step()
            optimiser.zero_grad()


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: list[torch.Tensor], decay: float) -> None:
        super().__init__(kernels, {"lr": 0.0, "decay": decay})
        self._momenta = [torch.zeros_like(kernel) for kernel in kernels]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for kernel, momentum in zip(group["params"], self._momenta, strict=True):
            momentum.lerp_(kernel.grad, 0.1)
            direction = _orthogonalised(kernel.grad.lerp(momentum, 0.9).flatten(1))
            kernel.mul_(1 - group["lr"] * group["decay"])
            kernel.sub_(direction.reshape(kernel.shape), alpha=group["lr"])


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Newton-Schulz steps that bring every singular value near to 1."""
    matrix = (matrix / (matrix.norm() + 1e-7)).to(torch.bfloat16 if QUICK_BFLOAT16 else torch.float)
    for _ in range(4):
        square = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * square @ square - 4.775 * square) @ matrix
    return matrix
