"""Soft alignment between the two texts of a pair."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init

from ..kernels.backend import autocast_input
from ..layouts.packing import Packing
from .basic import Linear


class SoftAlignment(nn.Module):
    """Compares each node with the part of the other text that is most like it (Parikh et al. 2016).

        a_j = sum over the other text's nodes k of softmax_k(t * x_j . x_k) * x_k
        y_j = relu(W [x_j; x_j - a_j; x_j * a_j] + b)

    `[nodes, input_size]` to `[nodes, output_size]`. Both texts are treated alike, and `t` is learned. It starts
    as in a transformer, for inputs whose standard deviation is `input_deviation`.
    """

    def __init__(self, input_size: int, output_size: int, *, input_deviation: float = 1.0) -> None:
        super().__init__()
        self.scale = input_size**-0.5 / input_deviation**2
        self.log_sharpness = nn.Parameter(torch.zeros(()))
        self.compare = Linear(3 * input_size, output_size)

    def reset_parameters(self) -> None:
        init.zeros_(self.log_sharpness)

    def forward(self, states: Tensor, packing: Packing, is_key: Tensor | None = None) -> Tensor:
        """`is_key`, `[batch, width]`, narrows the nodes that can be aligned to."""
        states = autocast_input(states)
        aligned = align(states, states, packing, self.log_sharpness.exp() * self.scale, is_key)
        return F.relu(self.compare(torch.cat([states, states - aligned, states * aligned], dim=1)))


def align(
    keys: Tensor, values: Tensor, packing: Packing, scale: Tensor | float = 1.0, is_key: Tensor | None = None
) -> Tensor:
    """For each node, the other text's `values`, weighted by the softmax of the products of `keys`."""
    rows = packing.unpack(keys)
    is_key = packing.mask if is_key is None else packing.mask & is_key
    allowed = (packing.is_second[:, :, None] != packing.is_second[:, None, :]) & is_key[:, None, :]
    scores = (rows @ rows.mT).to(torch.promote_types(rows.dtype, torch.float32)) * scale
    weights = scores.masked_fill(~allowed, -torch.inf).softmax(-1).to(rows.dtype)
    return packing.pack(weights @ (rows if values is keys else packing.unpack(values)))
