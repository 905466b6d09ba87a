"""The operations that have kernels, and which backend's kernel serves a call."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .backend import Backend, backend_for
from .edges import Edges, Term
from .with_torch import cell_torch, chain_cell_torch, scan_torch

logger = logging.getLogger(__name__)


def quasi_cell(terms: Sequence[Term], edges: Edges) -> Tensor:
    """A Quasi-TreeLSTM's states `[nodes, size]`, from the products of four matrices with each node's input.

    Args:
        terms: First the node's share of its own i, o and u, then its share of its children's forget gates. In a
            dependency tree there follow its share of its parent's i, o and u, and that of its own forget gate. In a
            binary tree there follow its share of its parent's i, o, u, f_left and f_right as a left child, and as a
            right one.
        edges: The trees.
    """
    products = terms[0].products
    backend = "torch" if products.dtype == torch.float64 else _serving(products)
    if backend == "numba":
        from .with_numba import cell_numba

        return cell_numba(terms, edges)
    if backend == "triton":
        from .with_triton import cell_triton

        return cell_triton(terms, edges)
    return cell_torch(terms, edges)


def chain_cell(products: Sequence[Tensor], rows: Tensor | None, is_last: Tensor, width: int) -> Tensor:
    """The chain encoder's `o * tanh(c)` for each word, `[words, size]`: the half forwards, then the half backwards.

    Args:
        products: A word's share of its own i, o and u, of its own f, of its neighbour's i, o and u, and of its
            neighbour's f. The first half of each is for the way forwards.
        rows: The row of `products` that each word reads. None if every word has its own.
        is_last: `[words]`: true for the last word of each text.
        width: No text has more words.
    """
    if _serving(products[0]) == "torch":
        return chain_cell_torch(products, rows, is_last, width)
    return both_ways_cell(products, rows, (~is_last).long(), is_last, width)


def both_ways_cell(
    products: Sequence[Tensor], rows: Tensor | None, steps: Tensor, is_last: Tensor, width: int
) -> Tensor:
    """`chain_cell`, with the way forwards going up any trees. `steps` is as for `Edges`.

    The kernel sees the way back as further trees: after the nodes come the same nodes in reverse, as chains.
    """
    size = steps.shape[0]
    steps_back = F.pad((~is_last[:-1]).flip(0).long(), (0, 1))
    edges = Edges(torch.cat([steps, steps_back]), width, binary=False)
    forwards_rows = 2 * (edges.numbers[:size] if rows is None else rows)
    both_rows = torch.cat([forwards_rows, forwards_rows.flip(0) + 1])
    states = quasi_cell([Term(each.view(-1, each.shape[1] // 2), both_rows) for each in products], edges)
    return torch.cat([states[:size], states[size:].flip(0)], dim=1)


def scan(values: Tensor, gates: Tensor, edges: Edges, reverse: bool, backend: Backend | None = None) -> Tensor:
    """`tree_scan` on `[nodes, channels]`."""
    dtype, exact = values.dtype, torch.promote_types(values.dtype, torch.float32)
    backend, values, gates = backend or _serving(values), values.to(exact), gates.to(exact)
    if backend == "torch":
        return scan_torch(values, gates, edges, reverse).to(dtype)
    kernel: Callable[..., Tensor]
    if backend == "numba":
        from .with_numba import scan_numba as kernel
    else:
        from .with_triton import scan_triton as kernel
    return _Scan.apply(values, gates, edges.parents, edges.width, reverse, kernel).to(dtype)


def numba_serves(device: torch.device) -> bool:
    return backend_for(device) == "numba" and _numba_loads()


def _serving(tensor: Tensor) -> Backend:
    """The device's backend, or plain torch where its kernels cannot be had."""
    backend = backend_for(tensor.device)
    if backend == "triton" and not triton_works(tensor.device, tensor.dtype):
        return "torch"
    return "torch" if backend == "numba" and not _numba_loads() else backend


class _Scan(torch.autograd.Function):
    """Each direction is the other's gradient, so one kernel serves both passes."""

    @staticmethod
    def forward(
        ctx: Any, values: Tensor, gates: Tensor, parents: Tensor, width: int, reverse: bool, kernel: Any
    ) -> Tensor:
        states = kernel(values.detach().contiguous(), gates.detach().contiguous(), parents, width, reverse)
        ctx.save_for_backward(gates, parents, states)
        ctx.width, ctx.reverse, ctx.kernel = width, reverse, kernel
        return states

    @staticmethod
    def backward(ctx: Any, grad_states: Tensor) -> tuple[Tensor | None, ...]:
        gates, parents, states = ctx.saved_tensors
        grad_values, grad_gates = _Scan.apply(grad_states, gates, parents, ctx.width, not ctx.reverse, ctx.kernel), None
        if ctx.needs_input_grad[1]:
            at_child, at_parent = (grad_values, states) if ctx.reverse else (states, grad_values)
            is_child = parents != torch.arange(parents.shape[0], device=parents.device)
            grad_gates = at_child * at_parent.index_select(0, parents) * is_child[:, None]
        return grad_values, grad_gates, None, None, None, None


@cache
def _numba_loads() -> bool:
    try:
        from .with_numba import cell_numba  # noqa: F401
    except ImportError as error:
        logger.info(f"{error} Until then plain torch gives the same results, more slowly.")
        return False
    return True


_triton_verdicts: dict[torch.device, dict[torch.dtype, bool]] = {}


@torch.compiler.assume_constant_result
def triton_works(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether the kernels compile for this device and type and agree with the reference. One failure rules them out."""
    verdicts = _triton_verdicts.setdefault(device, {})
    if dtype not in verdicts and all(verdicts.values()):
        try:
            with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False):
                _compare_triton(device, dtype)
            verdicts[dtype] = True
        except Exception as error:  # A compiler, a driver or a missing C toolchain can raise anything.
            verdicts[dtype] = False
            logger.warning(
                f"The Triton kernels cannot be used on {device}, so the slower torch backend serves. "
                f"HF_QUASITREE_BACKEND=torch chooses it with no warning. {type(error).__name__}: {error}"
            )
    return all(verdicts.values())


def _compare_triton(device: torch.device, dtype: torch.dtype) -> None:
    """Outputs and gradients on two rows, which hold a chain, siblings, an only child and lone roots."""
    from .with_triton import BLOCK, cell_triton

    generator = torch.Generator().manual_seed(0)  # The caller's random state must not move.
    steps, size = torch.tensor([2, 1, 1, 0, 0, 2, 1, 0], device=device), BLOCK + 16
    tolerance = max(1e-4, 8 * torch.finfo(dtype).eps)

    def draw(*widths: int) -> list[Tensor]:
        drawn = (torch.rand(len(steps), width * size, generator=generator, device="cpu") - 0.5 for width in widths)
        return [each.to(device, dtype).requires_grad_() for each in drawn]

    def compare(inputs: list[Tensor], *outputs: Tensor) -> None:
        (weights,) = draw(1)
        found, expected = ([output, *torch.autograd.grad(output, inputs, weights)] for output in outputs)
        torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)

    for binary in (False, True):
        edges = Edges(steps, len(steps) // 2, binary=binary)
        products = draw(3, 1, 5, 5) if binary else draw(3, 1, 3, 1)
        if dtype != torch.float64:
            compare(products, *(cell([Term(each) for each in products], edges) for cell in (cell_triton, cell_torch)))
    for reverse in (False, True):
        values, gates = draw(1, 1)
        compare([values, gates], *(scan(values, gates, edges, reverse, backend) for backend in ("triton", "torch")))
