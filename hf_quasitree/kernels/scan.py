"""`tree_scan`: the linear recurrence over a forest."""

from __future__ import annotations

from typing import get_args

import torch
from torch import Tensor

from .backend import Backend, require
from .dispatch import scan
from .edges import Edges


def tree_scan(
    values: Tensor, gates: Tensor, parents: Tensor, reverse: bool = False, backend: Backend | None = None
) -> Tensor:
    """Accumulate values along the edges of a forest, each channel on its own.

        upward:   c[j] = values[j] + sum over children k of gates[k] * c[k]
        reverse:  c[k] = values[k] + gates[k] * c[parent(k)]

    Args:
        values: `[batch, nodes, channels]`. Half-precision values are accumulated in float32.
        gates: The same shape. An edge's gate is stored on its child, so a root's gate has no effect.
        parents: `[batch, nodes]`, 1-based within the row, children before parents. 0 is a root or padding.
        reverse: Go from the roots down.
        backend: By default that of HF_QUASITREE_BACKEND, or else numba on a CPU, triton on CUDA and torch elsewhere.

    Returns:
        `c`, with the shape and type of `values`.
    """
    if values.ndim != 3 or gates.shape != values.shape or parents.shape != values.shape[:2]:
        raise ValueError(
            f"values, gates and parents have shapes {list(values.shape)}, {list(gates.shape)} and "
            f"{list(parents.shape)}; they must be [batch, nodes, channels] twice, then [batch, nodes]."
        )
    if not (values.is_floating_point() and values.device == gates.device == parents.device):
        raise ValueError("values must be floating point, and on the same device as gates and parents.")
    if backend not in (None, *get_args(Backend)):
        raise ValueError(f"backend is {backend!r}; it must be 'torch', 'numba', 'triton' or None.")
    if backend == "numba" and not values.is_cpu:
        raise ValueError(f"The numba backend takes CPU tensors, and these are on {values.device}. Leave backend=None.")
    edges = Edges(steps_to_parents(parents).flatten(), parents.shape[1], binary=False)
    gates = gates.flatten(0, 1).masked_fill(edges.is_root[:, None], 0)  # Not even a NaN there has an effect.
    return scan(values.flatten(0, 1), gates, edges, reverse, backend).view(values.shape)


def steps_to_parents(parents: Tensor, mask: Tensor | None = None) -> Tensor:
    """`[batch, width]`: how many nodes after each one its parent comes, or 0 for a root.

    Refuses pointers that leave the row's nodes or do not point forward, as those of a cycle cannot. A static backend
    does not keep the host waiting: the device asserts, and the steps are safe to follow regardless.
    """
    if parents.is_floating_point() or parents.ndim != 2:
        raise ValueError(
            f"parents must be integers of shape [batch, nodes], not {parents.dtype} of {list(parents.shape)}."
        )
    places = torch.arange(1, parents.shape[1] + 1, device=parents.device)
    if torch.compiler.is_exporting():  # ONNX cannot assert, and its runtime checks every index itself.
        return (parents - places).clamp(min=0)
    lengths = parents.shape[1] if mask is None else mask.sum(1, keepdim=True)
    is_child = (parents > places) & (parents <= lengths)
    is_valid = is_child | (parents == 0)

    def in_detail() -> str:
        row, node = (~is_valid).nonzero()[0].tolist()
        return (
            f"parents[{row}, {node}] is {int(parents[row, node])}, which is out of range or makes a cycle. "
            "A parent is 0, or the 1-based number of a later node of the row: children come first."
        )

    require(is_valid, "parents must be 0, or a later node of the same row", in_detail)
    return (parents - places) * is_child
