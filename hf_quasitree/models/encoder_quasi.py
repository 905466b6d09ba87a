"""The Quasi-TreeLSTM layer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from .encoder_base import NodeInputs, TreeLayer
from .encoder_layers import GroupedLinear, Linear
from .inputs_forest import Forest
from .kernel_linear import autocast_input


class QuasiTreeLSTM(TreeLayer):
    """A Tree-LSTM whose gates read the children's inputs, not their states (Huo, Zhang, Liu and Li 2017).

        i, o, u = sigmoid, sigmoid, tanh(W x_j + U window_j + b)
        f_k = sigmoid(W_f x_j + U_f x_k + b_f)          dependency: window_j is the sum of the children's x_k
        f_k = sigmoid(W_f x_j + U_k window_j + b_f)     constituency: window_j is [x_left; x_right]
        c_j = i * u + sum_k f_k * c_k
        h_j = o * tanh(c_j)

    So the gates of all nodes come from a few matrix products, and what is left is one `tree_scan`.
    Call it as `layer(inputs, parents, attention_mask)`, from `[batch, nodes, input_size]` to
    `[batch, nodes, hidden_size]`. `TreeLayer` describes the arguments.
    """

    def _build(self) -> None:
        inputs, hidden = self.input_size, self.hidden_size
        self.node = Linear(inputs, 3 * hidden)
        self.parent_forget = Linear(inputs, hidden, initial_bias=1.0)
        if self.binary:  # Each gives i, o, u, f_left, f_right.
            self.left, self.right = Linear(inputs, 5 * hidden, bias=False), Linear(inputs, 5 * hidden, bias=False)
        elif self.num_relations:  # i, o, u, f
            self.by_relation = GroupedLinear(inputs, 4 * hidden, groups=self.num_relations + 1, bias=False)
        else:
            self.window = Linear(inputs, 3 * hidden, bias=False)
            self.child_forget = Linear(inputs, hidden, bias=False)

    def _encode(self, inputs: NodeInputs, forest: Forest) -> Tensor:
        inputs = replace(inputs, vectors=autocast_input(inputs.vectors))
        dtype = inputs.vectors.dtype
        fused = _load_fused() if forest.kept is not None and dtype != torch.float64 else None
        if fused and dtype == torch.float32 and not (torch.is_grad_enabled() or self.num_relations):
            return fused.infer(self, inputs, forest)
        gates, forget = self._convolve(inputs, forest)
        if fused:
            return fused.cell(gates, forget, forest)
        input_gate, output_gate, update = gates.chunk(3, dim=1)
        cells = forest.scan(input_gate.sigmoid() * update.tanh(), forget.sigmoid())
        return output_gate.sigmoid() * cells.tanh()

    def _convolve(self, inputs: NodeInputs, forest: Forest) -> tuple[Tensor, Tensor]:
        """The paper's convolution module, before activation: i, o, u `[nodes, 3 * hidden]` and f `[nodes, hidden]`."""
        hidden = self.hidden_size
        at_parent = inputs.project(self.parent_forget, forest.heads)
        if self.binary:
            lefts, rights = forest.children
            window = inputs.project(self.left, lefts, padded=True) + inputs.project(self.right, rights, padded=True)
            from_children, by_side = window.split([3 * hidden, 2 * hidden], dim=1)
            forget = (
                (by_side.unflatten(1, (2, hidden)) + at_parent[:, None]).flatten(0, 1).index_select(0, forest.slots)
            )
        elif self.num_relations:
            messages = self.by_relation(inputs.vectors, inputs.relation_groups(self.num_relations))
            from_children = forest.windows(messages)[:, : 3 * hidden]
            forget = at_parent.index_select(0, forest.slots) + messages[:, 3 * hidden :]
        else:
            from_children = self.window(forest.windows(inputs.vectors))
            forget = at_parent.index_select(0, forest.slots) + inputs.project(self.child_forget)
        return inputs.project(self.node).index_add_(0, forest.heads, from_children.contiguous()), forget


class _Fused(NamedTuple):
    infer: Callable[[QuasiTreeLSTM, NodeInputs, Forest], Tensor]
    cell: Callable[[Tensor, Tensor, Forest], Tensor]


@cache
def _load_fused() -> _Fused | None:
    try:
        from .kernel_quasi_fused import cell, infer
    except ImportError:  # The plain path gives the same states.
        return None
    return _Fused(infer, cell)
