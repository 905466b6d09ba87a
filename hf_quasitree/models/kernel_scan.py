"""`tree_scan`: the linear recurrence over a forest, with its gradient and its choice of kernel."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import torch
from torch import Tensor

from .kernel_scan_torch import scan_torch

logger = logging.getLogger(__name__)

Backend = Literal["torch", "numba", "triton"]
Kernel = Callable[[Tensor, Tensor, Tensor, bool], Tensor]
"""Takes contiguous values, gates, valid parents and `reverse`; the floats are 32 or 64 bits wide."""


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
        backend: By default numba on a CPU, and torch elsewhere or where numba is missing. The Triton kernel has not
            yet run on a GPU, so CUDA picks it only with the environment variable HF_QUASITREE_TRITON=1.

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
    return scan_valid(values, gates, check_parents(parents), reverse, backend)


def scan_valid(
    values: Tensor, gates: Tensor, parents: Tensor, reverse: bool = False, backend: Backend | None = None
) -> Tensor:
    """`tree_scan` for parents that have been through `check_parents`."""
    kernel = _load_kernel(backend) if backend else _default_kernel(values.device.type)
    exact = torch.promote_types(values.dtype, torch.float32)
    return _Scan.apply(values.to(exact), gates.to(exact), parents, reverse, kernel).to(values.dtype)


def check_parents(parents: Tensor, lengths: Tensor | None = None) -> Tensor:
    """Refuse pointers that leave the row's `lengths` nodes or do not point forward, as those of a cycle cannot.

    Off the CPU the host is not kept waiting: the device asserts, and the pointers returned are safe regardless.
    """
    if parents.is_floating_point() or parents.ndim != 2:
        raise ValueError(
            f"parents must be integers of shape [batch, nodes], not {parents.dtype} of {list(parents.shape)}."
        )
    parents = parents.long()
    numbers = torch.arange(1, parents.shape[1] + 1, device=parents.device)
    valid = (parents == 0) | (
        (parents > numbers) & (parents <= (len(numbers) if lengths is None else lengths[:, None]))
    )
    if not parents.is_cpu:
        torch._assert_async(valid.all(), "parents must be 0, or a later node of the same row")
        return parents * valid
    if not valid.all():
        row, node = (~valid).nonzero()[0].tolist()
        raise ValueError(
            f"parents[{row}, {node}] is {int(parents[row, node])}, which is out of range or makes a cycle. "
            "A parent is 0, or the 1-based number of a later node of the row: children come first."
        )
    return parents


class _Scan(torch.autograd.Function):
    """Each direction is the other's gradient, so one kernel serves both passes."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, gates: Tensor, parents: Tensor, reverse: bool, kernel: Kernel) -> Tensor:
        states = kernel(values.detach().contiguous(), gates.detach().contiguous(), parents.contiguous(), reverse)
        ctx.save_for_backward(gates, parents, states)
        ctx.reverse, ctx.kernel = reverse, kernel
        return states

    @staticmethod
    def backward(ctx: Any, grad_states: Tensor) -> tuple[Tensor, Tensor | None, None, None, None]:
        gates, parents, states = ctx.saved_tensors
        grad_values = _Scan.apply(grad_states, gates, parents, not ctx.reverse, ctx.kernel)
        if not ctx.needs_input_grad[1]:
            return grad_values, None, None, None, None
        at_child, at_parent = (grad_values, states) if ctx.reverse else (states, grad_values)
        batch, nodes = parents.shape
        rows = (parents - 1).clamp(min=0) + torch.arange(batch, device=parents.device)[:, None] * nodes
        from_parent = at_parent.flatten(0, 1).index_select(0, rows.flatten()).view_as(at_child)
        return grad_values, at_child * from_parent.mul_((parents[..., None] > 0).to(states.dtype)), None, None, None


@cache
def _default_kernel(device_type: str) -> Kernel:
    on_cuda = "triton" if os.environ.get("HF_QUASITREE_TRITON") == "1" else "torch"
    backend = {"cpu": "numba", "cuda": on_cuda}.get(device_type, "torch")
    try:
        return _load_kernel(backend)
    except ImportError:
        logger.info(f"{backend} is not installed, so tree_scan runs in torch: the same results, more slowly.")
        return scan_torch


def _load_kernel(backend: str) -> Kernel:
    if backend == "numba":
        from .kernel_scan_numba import scan_numba

        return scan_numba
    if backend == "triton":
        from .kernel_scan_triton import scan_triton

        return scan_triton
    if backend != "torch":
        raise ValueError(f"backend is {backend!r}; it must be 'torch', 'numba', 'triton' or None.")
    return scan_torch
