"""Muon for weight matrices, AdamW for the rest."""

import torch
from torch import Tensor, nn


class Optimizer:
    """torch's own Muon works in bfloat16, which on most CPUs costs more than the backward pass."""

    def __init__(self, network: nn.Module) -> None:
        self._adam = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0)
        self._momenta = {
            parameter: torch.zeros_like(parameter)
            for parameter in network.parameters()
            if parameter.ndim == 2 and min(parameter.shape) >= 12
        }

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in self._momenta.items():
            if matrix.grad is not None:
                update = _orthogonal(matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.07), 0.93))
                matrix.mul_(1 - 0.05 * rate).sub_(
                    update, alpha=0.2 * rate * max(matrix.shape) ** 0.5
                )
                matrix.grad = None
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._adam.zero_grad()

    def tensors(self) -> dict[str, Tensor]:
        adam = self._adam.state_dict()["state"]
        return {f"muon.{n}.momentum": m for n, m in enumerate(self._momenta.values())} | {
            f"adam.{n}.{name}": tensor
            for n, state in adam.items()
            for name, tensor in state.items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        state, momenta = self._adam.state_dict(), list(self._momenta.values())
        for key, tensor in tensors.items():
            kind, number, name = key.split(".")
            if kind == "muon":
                momenta[int(number)].copy_(tensor)
            else:
                state["state"].setdefault(int(number), {})[name] = tensor
        self._adam.load_state_dict(state)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Pushes all singular values towards one, by Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix
