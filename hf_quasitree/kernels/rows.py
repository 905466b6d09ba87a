"""Operations on a matrix with a row for each node, which have a faster form on a CPU than the plain one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .backend import autocast_input, is_static


def check_ids(ids: Tensor, table: Any) -> None:
    """Where values can be read. Elsewhere the lookup itself asserts."""
    if not is_static(ids.device):
        lowest, highest = map(int, ids.aminmax())
        if lowest < 0 or highest >= table.num_embeddings:
            raise ValueError(
                f"input_ids run from {lowest} to {highest}, but the model knows {table.num_embeddings} tokens. "
                "Use the tokenizer that was saved with it."
            )


def apply_by_group(layers: Sequence[nn.Module], inputs: Tensor, groups: Tensor) -> Tensor:
    """Each row through the layer whose number `groups` gives."""
    if len(layers) == 1 or is_static(inputs.device):  # Every layer meets every row.
        outputs = layers[0](inputs)
        for number, layer in enumerate(layers[1:], 1):
            outputs = torch.where(groups[:, None] == number, layer(inputs), outputs)
        return outputs
    order = groups.argsort(stable=True)
    parts = inputs.index_select(0, order).split(groups.bincount(minlength=len(layers)).tolist())
    outputs = torch.cat([layer(part) for layer, part in zip(layers, parts, strict=True)])
    return outputs.index_select(0, order.argsort())


def replace_rows(matrix: Tensor, chosen: Tensor, row: Tensor) -> Tensor:
    """`torch.where(chosen[:, None], row, matrix)`, which on a CPU takes several times as long as copying rows."""
    if is_static(matrix.device):
        return torch.where(chosen[:, None], row, matrix)
    numbers = chosen.nonzero()[:, 0]
    if not (len(numbers) or torch.is_grad_enabled()):
        return matrix
    return matrix.index_copy(0, numbers, row.to(matrix.dtype).expand(len(numbers), -1))


def dropout(inputs: Tensor, keep: Tensor | float) -> Tensor:
    if is_static(inputs.device) and not isinstance(keep, Tensor):
        return F.dropout(inputs, 1 - keep)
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
