"""Small modules that all models share. Each initialises itself, whether or not it is inside a pretrained model."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init

from .kernel_backend import autocast_input, is_static

VECTOR_DEVIATION = 0.38  # GloVe's. The recipes' learning rates suit it, so all other vectors are scaled to match.
_SIGNIFICANT_BITS = 4


class Linear(nn.Linear):
    """`nn.Linear` with a chosen initial bias.

    In bf16 a CPU compiles kernels for each new shape, which takes longer than a small product, and nearly every packed
    batch is a new shape. So in training, rows of zeros round their number up, by at most an eighth.
    """

    def __init__(self, input_size: int, output_size: int, *, bias: bool = True, initial_bias: float = 0.0) -> None:
        self.initial_bias = initial_bias
        super().__init__(input_size, output_size, bias=bias)

    def reset_parameters(self) -> None:
        init.uniform_(self.weight, -(self.in_features**-0.5), self.in_features**-0.5)
        if self.bias is not None:
            init.constant_(self.bias, self.initial_bias)

    def forward(self, inputs: Tensor) -> Tensor:
        if self.training and inputs.ndim == 2 and not is_static(inputs.device):
            inputs, rows = autocast_input(inputs), len(inputs)
            spare = -rows % 2 ** max(0, rows.bit_length() - _SIGNIFICANT_BITS)
            if spare and inputs.dtype == torch.bfloat16:
                return super().forward(F.pad(inputs, (0, 0, 0, spare)))[:rows]
        return super().forward(inputs)


class GroupedLinear(nn.Module):
    """One matrix for each group of nodes: `[nodes, input]` and `[nodes]` group numbers to `[nodes, output]`."""

    def __init__(self, input_size: int, output_size: int, *, groups: int, bias: bool = True) -> None:
        super().__init__()
        self.groups = nn.ModuleList(Linear(input_size, output_size, bias=bias) for _ in range(groups))

    def forward(self, inputs: Tensor, groups: Tensor) -> Tensor:
        if len(self.groups) == 1:
            return self.groups[0](inputs)
        if is_static(inputs.device):  # Every matrix meets every node, since the groups' sizes are not known.
            outputs = self.groups[0](inputs)
            for number in range(1, len(self.groups)):
                outputs = torch.where(groups[:, None] == number, self.groups[number](inputs), outputs)
            return outputs
        order = groups.argsort(stable=True)
        parts = inputs.index_select(0, order).split(groups.bincount(minlength=len(self.groups)).tolist())
        outputs = torch.cat([layer(part) for layer, part in zip(self.groups, parts, strict=True)])
        return outputs.index_select(0, order.argsort())


class Embedding(nn.Embedding):
    def reset_parameters(self) -> None:
        init.normal_(self.weight, std=VECTOR_DEVIATION)


def replace_rows(matrix: Tensor, chosen: Tensor, row: Tensor) -> Tensor:
    """`torch.where(chosen[:, None], row, matrix)`, which on a CPU takes several times as long as copying rows."""
    if is_static(matrix.device):
        return torch.where(chosen[:, None], row, matrix)
    numbers = chosen.nonzero()[:, 0]
    if not (len(numbers) or torch.is_grad_enabled()):
        return matrix
    return matrix.index_copy(0, numbers, row.to(matrix.dtype).expand(len(numbers), -1))


class Dropout(nn.Module):
    """Dropout whose keep probability is `(1 - rate) * decay ** (step / 10000)`.

    A step is one batch in training mode. With a decay, the count is saved with the weights, so it survives a resume.
    """

    steps: Tensor

    def __init__(self, rate: float, *, decay: float = 1.0) -> None:
        super().__init__()
        self.rate, self.decay = rate, decay
        if decay < 1:
            self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def reset_parameters(self) -> None:
        if self.decay < 1:
            init.zeros_(self.steps)

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training or (self.rate == 0 and self.decay == 1):
            return inputs
        if is_static(inputs.device) and self.decay == 1:
            return F.dropout(inputs, self.rate)
        keep: Tensor | float = 1 - self.rate
        if self.decay < 1:
            keep = keep * self.decay ** (self.steps / 10_000)
            self.steps += 1
        return inputs * _draw_kept(inputs, keep).to(inputs.dtype).div_(keep)


def _draw_kept(like: Tensor, keep: Tensor | float) -> Tensor:
    if is_static(like.device):
        return torch.rand(like.shape, device=like.device) < keep
    # On a CPU, torch's generator would take a tenth of a step. Here it seeds a much faster one.
    bits = np.random.PCG64(int(torch.randint(2**62, ()))).random_raw(like.numel() // 4 + 1).view(np.uint16)
    return torch.from_numpy((bits[: like.numel()] < round(float(keep) * 2**16)).view(np.uint8)).view(like.shape)


def gather_windows(states: Tensor, neighbours: Tensor) -> Tensor:
    """`[nodes, window * channels]` from `packing.neighbours`: what turns a convolution into one matrix product."""
    states = autocast_input(states)
    if states.requires_grad and not is_static(states.device):
        return _GatherWindows.apply(states, neighbours)
    return _gather(states, neighbours)


def _gather(states: Tensor, neighbours: Tensor) -> Tensor:
    return F.embedding(neighbours, F.pad(states, (0, 0, 0, 1))).flatten(1)


class _GatherWindows(torch.autograd.Function):
    """Being a neighbour is mutual, so the gradient is a gather too, and a CPU is spared a slow scatter."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, neighbours: Tensor) -> Tensor:
        ctx.save_for_backward(neighbours)
        return _gather(states, neighbours)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (neighbours,) = ctx.saved_tensors
        nodes, window = neighbours.shape
        inside = neighbours < nodes
        mirrored = (neighbours * window + torch.arange(window - 1, -1, -1, device=grad.device)) * inside
        return F.embedding_bag(
            mirrored, grad.reshape(nodes * window, -1), mode="sum", per_sample_weights=inside.to(grad.dtype)
        ), None
