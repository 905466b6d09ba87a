"""The Quasi-TreeLSTM on a CPU: gates, scan and output in one pass over the nodes.

At inference nothing is gathered beforehand: each term of the gates comes as a table of products and the row that each
node or head reads from it. The indices come from a `Forest`, which has checked them.
"""

import numpy as np

try:  # Outside a `try`, transformers would demand numba of everyone who loads a checkpoint.
    import numba
except ImportError as error:
    raise ImportError("The fused Quasi-TreeLSTM kernels need numba: run `pip install numba`.") from error

Term = tuple[np.ndarray, np.ndarray]

_kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
_HALF, _ONE, _LIMIT = np.float32(0.5), np.float32(1), np.float32(4.5)
_P0, _P1, _P2, _Q1, _Q2, _Q3 = np.array([135135, 17325, 378, 62370, 3150, 28], dtype=np.float32)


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
def _sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * tanh(_HALF * x)


@_kernel
def _add(total: np.ndarray, term: np.ndarray) -> None:
    for channel in range(len(total)):
        total[channel] += term[channel]


@_kernel
def _thirds(gates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = len(gates) // 3
    return gates[:size], gates[size : 2 * size], gates[2 * size :]


@_kernel
def _finish(gates: np.ndarray, cell: np.ndarray, state: np.ndarray) -> None:
    """`cell` holds what the children passed up. Add the node's own share, and write its state."""
    size = len(cell)
    inputs, outputs, updates = _thirds(gates[: 3 * size])
    for channel in range(size):
        cell[channel] += _sigmoid(inputs[channel]) * tanh(updates[channel])
    for channel in range(size):
        state[channel] = _sigmoid(outputs[channel]) * tanh(cell[channel])


@_kernel
def _pass_up(forget: np.ndarray, cell: np.ndarray, parent_cell: np.ndarray) -> None:
    for channel in range(len(cell)):
        parent_cell[channel] += _sigmoid(forget[channel]) * cell[channel]


@_kernel
def binary_states(
    own: Term, at_parent: Term, left: Term, right: Term, heads: np.ndarray, children: np.ndarray
) -> np.ndarray:
    nodes, size = len(own[1]), at_parent[0].shape[1]
    cells, states = np.zeros((nodes, size), np.float32), np.empty((nodes, size), np.float32)
    gates = np.empty(5 * size, np.float32)  # i, o, u, f_left, f_right
    head = 0
    for node in range(nodes):
        gates[:] = 0
        _add(gates[: 3 * size], own[0][own[1][node]])
        if head < len(heads) and heads[head] == node:
            _add(gates, left[0][left[1][head]])
            _add(gates, right[0][right[1][head]])
            for side in range(2):
                if children[side, head] < nodes:
                    forget = gates[(3 + side) * size : (4 + side) * size]
                    _add(forget, at_parent[0][at_parent[1][head]])
                    _pass_up(forget, cells[children[side, head]], cells[node])
            head += 1
        _finish(gates, cells[node], states[node])
    return states


@_kernel
def child_sum_states(
    own: Term, at_parent: Term, at_child: Term, windows: np.ndarray, heads: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    nodes, size = len(own[1]), at_parent[0].shape[1]
    cells, states = np.zeros((nodes, size), np.float32), np.empty((nodes, size), np.float32)
    gates = np.empty(4 * size, np.float32)  # i, o, u, f
    own_gates, forget = gates[: 3 * size], gates[3 * size :]
    head = 0
    for node in range(nodes):
        gates[:] = 0
        _add(own_gates, own[0][own[1][node]])
        if head < len(heads) and heads[head] == node:
            _add(own_gates, windows[head])
            head += 1
        _finish(own_gates, cells[node], states[node])
        if heads[slots[node]] != node:
            _add(forget, at_parent[0][at_parent[1][slots[node]]])
            _add(forget, at_child[0][at_child[1][node]])
            _pass_up(forget, cells[node], cells[heads[slots[node]]])
    return states


@_kernel
def sum_children(term: Term, heads: np.ndarray, slots: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(heads), term[0].shape[1]), np.float32)
    for node, slot in enumerate(slots):
        if heads[slot] != node:
            _add(sums[slot], term[0][term[1][node]])
    return sums


@_kernel
def cell_forward(
    gates: np.ndarray, forget: np.ndarray, parents: np.ndarray, cells: np.ndarray, states: np.ndarray
) -> None:
    """Fills `cells`, which come as zeros, and `states`. A root is its own parent."""
    for node, parent in enumerate(parents):
        _finish(gates[node], cells[node], states[node])
        if parent != node:
            _pass_up(forget[node], cells[node], cells[parent])


@_kernel
def cell_backward(
    gates: np.ndarray,
    forget: np.ndarray,
    parents: np.ndarray,
    cells: np.ndarray,
    grad_states: np.ndarray,
    grad_gates: np.ndarray,
    grad_forget: np.ndarray,
) -> None:
    """Fills the last two, from the roots down."""
    grads = np.empty_like(cells)
    for node in range(len(parents) - 1, -1, -1):
        inputs, outputs, updates = _thirds(gates[node])
        to_inputs, to_outputs, to_updates = _thirds(grad_gates[node])
        _product_backward(outputs, cells[node], grad_states[node], to_outputs, grads[node])
        if parents[node] == node:
            grad_forget[node] = 0
        else:
            _pass_down(forget[node], cells[node], grads[parents[node]], grad_forget[node], grads[node])
        _product_backward(inputs, updates, grads[node], to_inputs, to_updates)


@_kernel
def _product_backward(gate: np.ndarray, x: np.ndarray, grad: np.ndarray, to_gate: np.ndarray, to_x: np.ndarray) -> None:
    """Through `sigmoid(gate) * tanh(x)`."""
    for channel in range(len(grad)):
        s, t = _sigmoid(gate[channel]), tanh(x[channel])
        shared = grad[channel] * s
        to_gate[channel], to_x[channel] = shared * t * (_ONE - s), shared * (_ONE - t * t)


@_kernel
def _pass_down(
    forget: np.ndarray, cell: np.ndarray, above: np.ndarray, to_forget: np.ndarray, to_cell: np.ndarray
) -> None:
    """Back through `_pass_up`."""
    for channel in range(len(cell)):
        f = _sigmoid(forget[channel])
        shared = above[channel] * f
        to_forget[channel] = shared * cell[channel] * (_ONE - f)
        to_cell[channel] += shared
