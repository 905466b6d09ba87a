"""The scan on a CPU: one pass over the nodes, vectorised over channels."""

import numpy as np
from torch import Tensor

try:  # Outside a `try`, transformers would demand numba of everyone who loads a checkpoint.
    import numba
except ImportError as error:
    raise ImportError("The numba backend needs numba: run `pip install numba`.") from error


def scan_numba(values: Tensor, gates: Tensor, parents: Tensor, reverse: bool) -> Tensor:
    if not values.is_cpu:
        raise ValueError(f"The numba backend takes CPU tensors, and these are on {values.device}. Leave backend=None.")
    states = values.clone()
    _scan_in_place(states.numpy(), gates.numpy(), parents.numpy(), reverse)
    return states


@numba.njit(cache=True, nogil=True)
def _scan_in_place(states: np.ndarray, gates: np.ndarray, parents: np.ndarray, reverse: bool) -> None:
    batch, nodes, channels = states.shape
    for row in range(batch):
        for step in range(nodes):
            child = nodes - 1 - step if reverse else step
            parent = parents[row, child] - 1
            if child < parent < nodes:
                gate = gates[row, child]
                source = states[row, parent if reverse else child]
                target = states[row, child if reverse else parent]
                for channel in range(channels):
                    target[channel] += gate[channel] * source[channel]
