"""`tree_scan`: the linear recurrence over a forest."""

from __future__ import annotations

from typing import get_args

from torch import Tensor

from .inputs_forest import steps_to_parents
from .kernel_backend import Backend, is_static
from .kernel_dispatch import scan
from .kernel_edges import Edges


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
    edges = Edges(
        steps_to_parents(parents).flatten(), parents.shape[1], binary=False, is_static=is_static(values.device)
    )
    gates = gates.flatten(0, 1).masked_fill(edges.is_root[:, None], 0)  # Not even a NaN there has an effect.
    return scan(values.flatten(0, 1), gates, edges, reverse, backend).view(values.shape)
