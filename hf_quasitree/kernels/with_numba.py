"""The scan and the Quasi-TreeLSTM cell on a CPU: one pass over the nodes, vectorised over channels.

Nothing here checks an index. They all come from a `Forest`, which has.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from ..code_cache import compiled_once
from .edges import Edges, Term

Arrays = tuple[np.ndarray, ...]

_INPUT, _OUTPUT, _UPDATE, _FORGET = range(4)  # The gates. In a binary tree, the right child's forget gate follows.
_OWN, _AT_PARENT, _FIRST, _SECOND = range(4)  # The terms.
_HALF, _ONE, _LIMIT = np.float32(0.5), np.float32(1), np.float32(4.5)
_P0, _P1, _P2, _Q1, _Q2, _Q3 = np.array([135135, 17325, 378, 62370, 3150, 28], dtype=np.float32)


def scan_numba(values: Tensor, gates: Tensor, parents: Tensor, width: int, reverse: bool) -> Tensor:
    states = values.clone()
    _scan_in_place(states.numpy(), gates.numpy(), parents.numpy(), reverse)
    return states


def cell_numba(terms: Sequence[Term], edges: Edges) -> Tensor:
    """`dispatch.quasi_cell` describes the terms."""
    products = [term.products.float() for term in terms]
    numbers = edges.numbers.numpy()
    indices = tuple(numbers if term.rows is None else term.rows.numpy() for term in terms), edges.parents.numpy()
    if torch.is_grad_enabled():
        states = _Cell.apply(indices, edges.binary, *products)
    else:
        states = torch.from_numpy(_forward(_by_gate(products), *indices, edges.binary, False)[0])
    return states.to(terms[_OWN].products.dtype)


class _Cell(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, indices: tuple[Arrays, np.ndarray], binary: bool, *products: Tensor) -> Tensor:
        states, cells, gates = map(torch.from_numpy, _forward(_by_gate(products), *indices, binary, True))
        ctx.save_for_backward(cells, gates)
        ctx.indices, ctx.binary, ctx.shapes = indices, binary, [each.shape for each in products]
        return states

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_states: Tensor) -> tuple[Tensor | None, ...]:
        grads = [grad_states.new_zeros(shape) for shape in ctx.shapes]
        saved = (each.detach().contiguous().numpy() for each in (*ctx.saved_tensors, grad_states))
        _backward(_by_gate(grads), *ctx.indices, ctx.binary, *saved)
        return None, None, *grads


def _by_gate(products: Sequence[Tensor]) -> Arrays:
    """Each as `[rows, gates, channels]`."""
    size = products[_AT_PARENT].shape[1]
    arrays = (np.ascontiguousarray(each.numpy(force=True)) for each in products)
    return tuple(array.reshape(len(array), array.shape[1] // size, size) for array in arrays)


def _kernel(function: Callable[..., Any]) -> Any:
    return compiled_once(function, crc32(Path(__file__).read_bytes()), fastmath={"contract"})


@_kernel
def _scan_in_place(states: np.ndarray, gates: np.ndarray, parents: np.ndarray, reverse: bool) -> None:
    nodes, size = states.shape
    for step in range(nodes):
        child = nodes - 1 - step if reverse else step
        if parents[child] != child:
            source, target = (parents[child], child) if reverse else (child, parents[child])
            for channel in range(size):
                states[target, channel] += gates[child, channel] * states[source, channel]


@_kernel
def tanh(x: np.float32) -> np.float32:
    """Exact to float32 rounding, and unlike the library's it vectorises: a Padé fraction for x / 2, then doubled."""
    y = _HALF * x
    y = _LIMIT if y > _LIMIT else -_LIMIT if y < -_LIMIT else y
    square = y * y
    p = y * (_P0 + square * (_P1 + square * (_P2 + square)))
    q = _P0 + square * (_Q1 + square * (_Q2 + square * _Q3))
    return (p + p) * q / (p * p + q * q)


@_kernel
def sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * tanh(_HALF * x)


@_kernel
def _link_children(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's first child and next sibling, or -1."""
    first_child, next_sibling = np.empty_like(parents), np.empty_like(parents)
    for node in range(len(parents)):
        first_child[node] = -1
    for node in range(len(parents) - 1, -1, -1):
        if parents[node] != node:
            next_sibling[node], first_child[parents[node]] = first_child[parents[node]], node
    return first_child, next_sibling


@_kernel
def _add(target: np.ndarray, target_row: int, source: np.ndarray, source_row: int) -> None:
    """Add all the gates that both have. A row of -1 stands for zeros."""
    if target_row >= 0 and source_row >= 0:
        for gate in range(min(target.shape[1], source.shape[1])):
            for channel in range(target.shape[2]):
                target[target_row, gate, channel] += source[source_row, gate, channel]


@_kernel
def _forward(products: Arrays, rows: Arrays, parents: np.ndarray, binary: bool, keep_gates: bool) -> Arrays:
    """The states, the cells, and for a backward pass the activated gates `[nodes, 4, channels]`."""
    own, at_parent, first, second = products
    nodes, size = len(parents), own.shape[2]
    first_child, next_sibling = _link_children(parents)
    states, cells = np.empty((nodes, size), np.float32), np.empty((nodes, size), np.float32)
    gates, sums = np.empty((nodes if keep_gates else 1, 4, size), np.float32), np.empty((1, 5, size), np.float32)
    for node in range(nodes):
        sums.fill(0)
        _add(sums, 0, own, rows[_OWN][node])
        child = first_child[node]
        while child >= 0:
            if binary and child != first_child[node]:
                _add(sums, 0, second, rows[_SECOND][child])
            else:
                _add(sums, 0, first, rows[_FIRST][child])
            child = next_sibling[child]

        kept = node if keep_gates else 0
        for gate in (_INPUT, _OUTPUT):
            for channel in range(size):
                gates[kept, gate, channel] = sigmoid(sums[0, gate, channel])
        for channel in range(size):
            gates[kept, _UPDATE, channel] = tanh(sums[0, _UPDATE, channel])
        for channel in range(size):
            cells[node, channel] = gates[kept, _INPUT, channel] * gates[kept, _UPDATE, channel]

        child, row = first_child[node], rows[_AT_PARENT][node]
        while child >= 0:
            if binary:
                from_children = sums[0, _FORGET + (child != first_child[node])]
            else:
                from_children = second[rows[_SECOND][child], 0]
            forget, below, cell = gates[child if keep_gates else 0, _FORGET], cells[child], cells[node]
            for channel in range(size):
                forget[channel] = sigmoid(at_parent[row, 0, channel] + from_children[channel])
            for channel in range(size):
                cell[channel] += forget[channel] * below[channel]
            child = next_sibling[child]

        for channel in range(size):
            states[node, channel] = gates[kept, _OUTPUT, channel] * tanh(cells[node, channel])
    return states, cells, gates


@_kernel
def _backward(
    grads: Arrays,
    rows: Arrays,
    parents: np.ndarray,
    binary: bool,
    cells: np.ndarray,
    gates: np.ndarray,
    grad_states: np.ndarray,
) -> None:
    """Adds to `grads`, which has an array for each term, from the roots down."""
    to_own, to_parent, to_first, to_second = grads
    nodes, size = cells.shape
    first_child, next_sibling = _link_children(parents)
    to_cells = np.zeros((nodes, size), np.float32)
    to_sums, to_forget = np.empty((1, 5, size), np.float32), np.empty((1, 1, size), np.float32)
    for node in range(nodes - 1, -1, -1):
        to_sums.fill(0)
        to_cell = to_cells[node]
        for channel in range(size):
            output, squashed = gates[node, _OUTPUT, channel], tanh(cells[node, channel])
            shared = grad_states[node, channel] * output
            to_sums[0, _OUTPUT, channel] = shared * squashed * (_ONE - output)
            to_cell[channel] += shared * (_ONE - squashed * squashed)
        for channel in range(size):
            admitted, update = gates[node, _INPUT, channel], gates[node, _UPDATE, channel]
            shared = to_cell[channel] * admitted
            to_sums[0, _INPUT, channel] = shared * update * (_ONE - admitted)
            to_sums[0, _UPDATE, channel] = shared * (_ONE - update * update)
        _add(to_own, rows[_OWN][node], to_sums, 0)

        child = first_child[node]
        while child >= 0:
            to_child = to_cells[child]
            for channel in range(size):
                forget = gates[child, _FORGET, channel]
                to_child[channel] = shared = to_cell[channel] * forget
                to_forget[0, 0, channel] = shared * cells[child, channel] * (_ONE - forget)
            _add(to_parent, rows[_AT_PARENT][node], to_forget, 0)
            if binary:
                gate = _FORGET + (child != first_child[node])
                for channel in range(size):
                    to_sums[0, gate, channel] = to_forget[0, 0, channel]
            else:
                _add(to_second, rows[_SECOND][child], to_forget, 0)
            child = next_sibling[child]

        child = first_child[node]
        while child >= 0:
            if binary and child != first_child[node]:
                _add(to_second, rows[_SECOND][child], to_sums, 0)
            else:
                _add(to_first, rows[_FIRST][child], to_sums, 0)
            child = next_sibling[child]
