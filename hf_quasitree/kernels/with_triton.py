"""The scan and the Quasi-TreeLSTM cell on a GPU: one program walks one padded row, for one block of channels.

A program adds to its parent's entries itself, so there are no atomic additions, and results repeat bit for bit.
"""
# mypy: allow-untyped-defs

import os
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .edges import Edges, Term

if not torch.cuda.is_available():
    os.environ.setdefault("TRITON_INTERPRET", "1")

try:  # Outside a `try`, transformers would demand Triton of everyone who loads a checkpoint.
    import triton
    import triton.language as tl
except ImportError as error:
    raise ImportError("The triton backend needs Triton: run `pip install triton`.") from error

BLOCK = 64
_NAMESPACE = re.sub(r"\W", "_", __name__)  # Each checkpoint's copy of this file must register operators of its own.


def cell_triton(terms: Sequence[Term], edges: Edges) -> Tensor:
    """`dispatch.quasi_cell` describes the terms."""
    siblings = edges.siblings if edges.binary else None
    return _cell(*(term.by_node() for term in terms), edges.parents, siblings, edges.width)[0]


@torch.library.custom_op(f"{_NAMESPACE}::scan", mutates_args=())
def scan_triton(values: Tensor, gates: Tensor, parents: Tensor, width: int, reverse: bool) -> Tensor:
    states = values.clone(memory_format=torch.contiguous_format)
    _launch(scan_kernel, states.shape, width, states, gates, parents, REVERSE=reverse)
    return states


@scan_triton.register_fake
def _scan_shape(values: Tensor, *_: Any) -> Tensor:
    return values.new_empty(values.shape)


@torch.library.custom_op(f"{_NAMESPACE}::cell", mutates_args=())
def _cell(
    own: Tensor, at_parent: Tensor, first: Tensor, second: Tensor, parents: Tensor, siblings: Tensor | None, width: int
) -> tuple[Tensor, Tensor]:
    """The states, and each node's i, o, u, f and cell in float32."""
    states, kept = _cell_outputs(own, at_parent)
    arguments = own, at_parent, first, second, parents, parents if siblings is None else siblings, states, kept
    _launch(forward_kernel, states.shape, width, *arguments, BINARY=siblings is not None)
    return states, kept


@_cell.register_fake
def _cell_outputs(own: Tensor, at_parent: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    nodes, size = at_parent.shape
    return own.new_empty(nodes, size), own.new_zeros(nodes, 5 * size, dtype=torch.float32)


@torch.library.custom_op(f"{_NAMESPACE}::cell_backward", mutates_args=())
def _cell_backward(
    grad_states: Tensor, kept: Tensor, parents: Tensor, siblings: Tensor | None, width: int
) -> list[Tensor]:
    grads = _term_gradients(grad_states, kept, parents, siblings)
    to_cells = kept.new_empty(grad_states.shape)
    arguments = grad_states, kept, parents, parents if siblings is None else siblings, *grads, to_cells
    _launch(backward_kernel, grad_states.shape, width, *arguments, BINARY=siblings is not None)
    return grads


@_cell_backward.register_fake
def _term_gradients(grad: Tensor, kept: Tensor, parents: Tensor, siblings: Tensor | None, *_: Any) -> list[Tensor]:
    """That of `at_parent` is a sum over children, and so float32."""
    nodes, size = grad.shape
    of_children = [grad.new_zeros(nodes, gates * size) for gates in ((3, 1) if siblings is None else (5, 5))]
    return [grad.new_empty(nodes, 3 * size), kept.new_zeros(nodes, size), *of_children]


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *_, parents, siblings, ctx.width = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1], parents, siblings)


def _differentiate(ctx: Any, grad_states: Tensor, _: None) -> tuple[Tensor | None, ...]:
    grads = _cell_backward(grad_states, *ctx.saved_tensors, ctx.width)
    return *(grad.to(grad_states.dtype) for grad in grads), None, None, None


_cell.register_autograd(_differentiate, setup_context=_save)


def _launch(kernel: Any, shape: torch.Size, width: int, *tensors: Tensor, **constants: bool) -> None:
    nodes, size = shape
    if nodes and size:
        with torch.cuda.device_of(tensors[0]):
            grid = nodes // width, triton.cdiv(size, BLOCK)
            kernel[grid](*(each.contiguous() for each in tensors), width, size, BLOCK=BLOCK, num_warps=1, **constants)


# In the kernels, each step ends in a barrier, since the next may read what it wrote.


@triton.jit(do_not_specialize=["width"])
def scan_kernel(states, gates, parents, width, size, REVERSE: tl.constexpr, BLOCK: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * width
    channel = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = channel < size
    for step in range(width):
        node = start + (width - 1 - step if REVERSE else step)
        parent = tl.load(parents + node)
        if parent != node:
            source = states + (parent if REVERSE else node) * size + channel
            target = states + (node if REVERSE else parent) * size + channel
            carried = tl.load(gates + node * size + channel, mask) * tl.load(source, mask)
            tl.store(target, tl.load(target, mask) + carried, mask)
        tl.debug_barrier()


@triton.jit
def _read(pointers, mask):
    return tl.load(pointers, mask, other=0).to(tl.float32)


@triton.jit
def _add_to(pointers, addend, mask):
    tl.store(pointers, tl.load(pointers, mask) + addend, mask)


@triton.jit
def _sigmoid(x):
    return 1 / (1 + tl.exp(-x))


@triton.jit
def _tanh(x):
    return 2 / (1 + tl.exp(-2 * x)) - 1


@triton.jit
def _messages(first, second, siblings, node, start, size, BINARY: tl.constexpr):
    """Where a node's products for its parent are, and the two terms of its forget gate that children give.

    Last comes the width of the second of those. It is the sibling's in a binary tree, and 0 wide if there is none.
    """
    if BINARY:
        sibling = tl.load(siblings + node)
        if sibling < node:
            message, other, forget = second + node * 5 * size, first + sibling * 5 * size, 4 * size
        else:
            message, other, forget = first + node * 5 * size, second + sibling * 5 * size, 3 * size
        # Only a node with three children, which a device assertion reports, can have a sibling before the row.
        their_size = tl.where((sibling != node) & (sibling >= start), size, 0)
        mine, theirs = message + forget, other + forget
    else:
        message, mine = first + node * 3 * size, second + node * size
        theirs, their_size = mine, 0
    return message, mine, theirs, their_size


@triton.jit(do_not_specialize=["width"])
def forward_kernel(
    own,
    at_parent,
    first,
    second,
    parents,
    siblings,
    states,
    kept,
    width,
    size,
    BINARY: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """A node's entry of `kept` starts as zeros, collects what its children send, and ends as its i, o, u, f and c."""
    start = tl.program_id(0).to(tl.int64) * width
    channel = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = channel < size
    for step in range(width):
        node = start + step
        here, mine = kept + node * 5 * size + channel, own + node * 3 * size + channel
        admitted = _sigmoid(_read(mine, mask) + _read(here, mask))
        output = _sigmoid(_read(mine + size, mask) + _read(here + size, mask))
        update = _tanh(_read(mine + 2 * size, mask) + _read(here + 2 * size, mask))
        cell = admitted * update + _read(here + 4 * size, mask)
        tl.store(states + node * size + channel, output * _tanh(cell), mask)
        tl.store(here, admitted, mask)
        tl.store(here + size, output, mask)
        tl.store(here + 2 * size, update, mask)
        tl.store(here + 4 * size, cell, mask)

        parent = tl.load(parents + node)
        if parent != node:
            message, by_node, by_sibling, their_size = _messages(first, second, siblings, node, start, size, BINARY)
            by_children = _read(by_node + channel, mask) + _read(by_sibling + channel, channel < their_size)
            forget = _sigmoid(_read(at_parent + parent * size + channel, mask) + by_children)
            tl.store(here + 3 * size, forget, mask)
            above = kept + parent * 5 * size + channel
            for gate in tl.static_range(3):
                _add_to(above + gate * size, _read(message + gate * size + channel, mask), mask)
            _add_to(above + 4 * size, forget * cell, mask)
        tl.debug_barrier()


@triton.jit(do_not_specialize=["width"])
def backward_kernel(
    grad_states,
    kept,
    parents,
    siblings,
    to_own,
    to_parent,
    to_first,
    to_second,
    to_cells,
    width,
    size,
    BINARY: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """From the roots down. A parent's gradients are complete before any of its children reads them."""
    start = tl.program_id(0).to(tl.int64) * width
    channel = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = channel < size
    for step in range(width):
        node = start + width - 1 - step
        here = kept + node * 5 * size + channel
        admitted, output, update = _read(here, mask), _read(here + size, mask), _read(here + 2 * size, mask)
        cell = _read(here + 4 * size, mask)
        squashed, shared = _tanh(cell), _read(grad_states + node * size + channel, mask) * output
        to_cell = shared * (1 - squashed * squashed)

        parent = tl.load(parents + node)
        if parent != node:
            forget = _read(here + 3 * size, mask)
            from_above = _read(to_cells + parent * size + channel, mask) * forget
            to_cell += from_above
            to_forget = from_above * cell * (1 - forget)
            _add_to(to_parent + parent * size + channel, to_forget, mask)
            message, by_node, by_sibling, their_size = _messages(
                to_first, to_second, siblings, node, start, size, BINARY
            )
            tl.store(by_node + channel, to_forget, mask)
            tl.store(by_sibling + channel, to_forget, channel < their_size)
            for gate in tl.static_range(3):
                to_gate = tl.load(to_own + (parent * 3 + gate) * size + channel, mask)
                tl.store(message + gate * size + channel, to_gate, mask)

        mine = to_own + node * 3 * size + channel
        tl.store(mine, to_cell * admitted * update * (1 - admitted), mask)
        tl.store(mine + size, shared * squashed * (1 - output), mask)
        tl.store(mine + 2 * size, to_cell * admitted * (1 - update * update), mask)
        tl.store(to_cells + node * size + channel, to_cell, mask)
        tl.debug_barrier()
