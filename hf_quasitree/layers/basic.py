"""Small modules that all models share. Each initialises itself, whether or not it is inside a pretrained model."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init

from ..kernels.backend import autocast_input
from ..kernels.rows import apply_by_group, dropout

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
        if self.training and inputs.ndim == 2 and inputs.is_cpu and not torch.compiler.is_compiling():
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
        return apply_by_group(list(self.groups), inputs, groups)


class Embedding(nn.Embedding):
    def reset_parameters(self) -> None:
        init.normal_(self.weight, std=VECTOR_DEVIATION)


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
        keep: Tensor | float = 1 - self.rate
        if self.decay < 1:
            keep = keep * self.decay ** (self.steps / 10_000)
            self.steps += 1
        return dropout(inputs, keep)
