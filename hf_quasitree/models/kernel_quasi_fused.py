"""The Quasi-TreeLSTM's fast paths on a CPU, between torch and the kernels. Importing this needs numba."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .encoder_base import NodeInputs
from .inputs_forest import Forest
from .kernel_quasi_numba import Term, binary_states, cell_backward, cell_forward, child_sum_states, sum_children
from .kernel_word_table import look_up


def infer(layer: Any, inputs: NodeInputs, forest: Forest) -> Tensor:
    """The whole layer, with no gradient."""
    with look_up(layer, inputs.vectors, inputs.words) as found:

        def term(part: torch.nn.Module, nodes: Tensor | None = None, *, padded: bool = False) -> Term:
            if found:
                return found.products[part], found.rows if nodes is None else np.append(found.rows, 0)[nodes.numpy()]
            products, rows = inputs.tabulate(part, nodes, padded=padded)
            return products.numpy(), np.arange(len(products), dtype=np.int64) if rows is None else rows.numpy()

        own, at_parent, heads = term(layer.node), term(layer.parent_forget, forest.heads), forest.heads.contiguous()
        if layer.binary:
            children = forest.children.contiguous()
            left, right = term(layer.left, children[0], padded=True), term(layer.right, children[1], padded=True)
            return torch.from_numpy(binary_states(own, at_parent, left, right, heads.numpy(), children.numpy()))
        places = heads.numpy(), forest.slots.numpy()
        if found:
            windows = sum_children(term(layer.window), *places)
        else:
            windows = layer.window(forest.windows(inputs.vectors)).numpy()
        return torch.from_numpy(child_sum_states(own, at_parent, term(layer.child_forget), windows, *places))


def cell(gates: Tensor, forget: Tensor, forest: Forest) -> Tensor:
    """From the gates before activation to the states, with one pass forward and one back."""
    return _Cell.apply(gates.float().contiguous(), forget.float().contiguous(), forest.parents).to(gates.dtype)


class _Cell(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gates: Tensor, forget: Tensor, parents: Tensor) -> Tensor:
        states, cells = torch.empty_like(forget), torch.zeros_like(forget)
        cell_forward(*_arrays(gates, forget, parents, cells, states))
        ctx.save_for_backward(gates, forget, parents, cells)
        return states

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_states: Tensor) -> tuple[Tensor, Tensor, None]:
        gates, forget, parents, cells = ctx.saved_tensors
        grad_gates, grad_forget = torch.empty_like(gates), torch.empty_like(forget)
        cell_backward(*_arrays(gates, forget, parents, cells, grad_states.contiguous(), grad_gates, grad_forget))
        return grad_gates, grad_forget, None


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().numpy() for tensor in tensors]
