"""Muon (Jordan et al. 2024): a matrix moves along its momentum, with all singular values brought near to 1.

torch's own always multiplies in bf16, which crawls on a CPU that lacks it, and takes a wide matrix whole.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_SMALLEST_SIDE = 16
_LARGEST_SIDE = 384


def hidden_matrices(model: nn.Module) -> list[Tensor]:
    """The trained weights that Muon suits: no lookup table, and nothing as thin as a classifier of a few classes."""
    tables = {id(each.weight) for each in model.modules() if isinstance(each, nn.Embedding | nn.EmbeddingBag)}
    trained = (weight for weight in model.parameters() if weight.requires_grad and id(weight) not in tables)
    return [weight for weight in trained if weight.ndim == 2 and min(weight.shape) >= _SMALLEST_SIDE]


def muon(weight: Tensor, grad: Tensor, momentum: Tensor, *, lr: float, weight_decay: float, bf16: bool) -> None:
    """One step, in place. The work grows with the square of the shorter side, so that side is taken in blocks."""
    rows, columns = weight.shape
    momentum.lerp_(grad, 1 - _MOMENTUM)
    nesterov = grad.lerp(momentum, _MOMENTUM)
    if bf16:
        nesterov = nesterov.to(torch.bfloat16)
    weight.mul_(1 - lr * weight_decay)
    if rows > columns:
        weight = weight.T
        nesterov = nesterov.T
        lr = lr * (rows / columns) ** 0.5
    blocks = math.ceil(len(weight) / _LARGEST_SIDE)
    for part, direction in zip(weight.chunk(blocks), nesterov.chunk(blocks), strict=True):
        part.sub_(_orthogonalise(direction), alpha=lr)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations, each of which maps every singular value s to a s + b s^3 + c s^5."""
    a, b, c = _POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
