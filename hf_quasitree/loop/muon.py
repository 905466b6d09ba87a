"""Muon (Jordan et al. 2024): a matrix moves along its momentum, with all singular values brought near to 1.

torch's own always multiplies in bf16, which crawls on a CPU that lacks it, and takes a wide matrix whole.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_SMALLEST_SIDE, _LARGEST_SIDE = 16, 384


def hidden_matrices(model: nn.Module) -> list[Tensor]:
    """The trained weights that Muon suits: no lookup table, and nothing as thin as a classifier of a few classes."""
    tables = {id(each.weight) for each in model.modules() if isinstance(each, nn.Embedding | nn.EmbeddingBag)}
    trained = (weight for weight in model.parameters() if weight.requires_grad and id(weight) not in tables)
    return [weight for weight in trained if weight.ndim == 2 and min(weight.shape) >= _SMALLEST_SIDE]


def muon(weight: Tensor, grad: Tensor, momentum: Tensor, *, lr: float, weight_decay: float, bf16: bool) -> None:
    """One step, in place. The work grows with the square of the shorter side, so that side is taken in blocks."""
    rows, columns = weight.shape
    ahead = grad.lerp(momentum.lerp_(grad, 1 - _MOMENTUM), _MOMENTUM).to(torch.bfloat16 if bf16 else grad.dtype)
    weight.mul_(1 - lr * weight_decay)
    if rows > columns:
        weight, ahead, lr = weight.T, ahead.T, lr * (rows / columns) ** 0.5
    blocks = -(-len(weight) // _LARGEST_SIDE)
    for part, direction in zip(weight.chunk(blocks), ahead.chunk(blocks), strict=True):
        part.sub_(_orthogonalise(direction), alpha=lr)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations, each of which maps every singular value s to a s + b s^3 + c s^5."""
    a, b, c = _POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
