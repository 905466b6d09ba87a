"""The Tree-LSTM layer, batched level by level across the whole batch."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..kernels.backend import full_precision
from ..layouts.forest import Forest
from .basic import Linear
from .tree_layer import NodeInputs, TreeLayer


class TreeLSTM(TreeLayer):
    """The child-sum and binary Tree-LSTMs (Tai, Socher and Manning 2015).

        i, o, u = sigmoid, sigmoid, tanh(W x_j + U window_j + b)
        f_k = sigmoid(W_f x_j + U_f h_k + b_f)          dependency: window_j is the sum of the children's h_k
        f_k = sigmoid(W_f x_j + U_k window_j + b_f)     constituency: window_j is [h_left; h_right]
        c_j = i * u + sum_k f_k * c_k
        h_j = o * tanh(c_j)

    Levels go by depth, so a level's children are exactly the level below, and no buffer of all states is ever
    rewritten. The level sizes are needed on the host, so on a GPU this layer waits once per batch.
    """

    def _build(self) -> None:
        inputs, hidden = self.input_size, self.hidden_size
        self.node = Linear(inputs, 3 * hidden)
        self.parent_forget = Linear(inputs, hidden, initial_bias=1.0)
        if self.binary:
            self.window = Linear(2 * hidden, 5 * hidden, bias=False)  # i, o, u, f_left, f_right
        else:
            self.window = Linear(hidden, 3 * hidden, bias=False)
            self.child_forget = Linear(hidden, hidden, bias=False)

    def _encode(self, inputs: NodeInputs, forest: Forest) -> Tensor:
        hidden, levels = self.hidden_size, _Levels(forest)
        leaf_states, leaf_cells = _cell(inputs.project(self.node, levels.leaves), 0)
        if not len(levels.inner):
            return leaf_states
        gates, forget = inputs.project(self.node, levels.inner), inputs.project(self.parent_forget, levels.inner)
        if self.binary:
            window = _LevelProducts(self.window, torch.cat([gates, forget, forget], dim=1), levels.inner_sizes)
        else:
            window = _LevelProducts(self.window, gates, levels.inner_sizes)
            child_forget = _LevelProducts(
                self.child_forget, forget.index_select(0, levels.parent_ranks), levels.child_sizes
            )

        leaves = zip(leaf_states.split(levels.leaf_sizes), leaf_cells.split(levels.leaf_sizes), strict=True)
        states, cells = next(leaves)
        finished = []
        for slots, size, (leaf_states, leaf_cells) in zip(levels.slots, levels.inner_sizes, leaves, strict=True):
            finished.append(states)
            children = states.new_zeros(size * forest.arity, hidden).index_add_(0, slots, states).view(size, -1)
            if self.binary:
                gates, forget = window.add_product(children).split([3 * hidden, 2 * hidden], dim=1)
                by_side = cells.new_zeros(2 * size, hidden).index_add_(0, slots, cells).view(size, 2, hidden)
                kept = (forget.sigmoid().unflatten(1, (2, hidden)) * by_side).sum(1)
            else:
                gates = window.add_product(children)
                kept = cells.new_zeros(size, hidden).index_add_(
                    0, slots, child_forget.add_product(states).sigmoid() * cells
                )
            states, cells = _cell(gates, kept)
            states, cells = torch.cat([states, leaf_states]), torch.cat([cells, leaf_cells])
        return torch.cat([*finished, states]).index_select(0, levels.places)


def _cell(gates: Tensor, kept: Tensor | float) -> tuple[Tensor, Tensor]:
    input_gate, output_gate, update = gates.chunk(3, dim=1)
    cells = full_precision(input_gate.sigmoid() * update.tanh()) + kept
    return output_gate.sigmoid() * cells.tanh().to(gates.dtype), cells


class _Levels:
    """The nodes from the deepest level up. Within a level, inner nodes come before leaves."""

    def __init__(self, forest: Forest) -> None:
        is_leaf = forest.child_counts == 0
        keys = 2 * (forest.depths.max() - forest.depths) + is_leaf
        order = keys.argsort(stable=True)
        self.places = order.argsort()
        self.inner, self.leaves = order[~is_leaf[order]], order[is_leaf[order]]
        sizes = keys.bincount(minlength=2 * int(forest.depths.max()) + 2).view(-1, 2)
        self.inner_sizes, self.leaf_sizes = (
            sizes[1:, 0].tolist(),
            sizes[:, 1].tolist(),
        )  # The deepest level is all leaves.
        self.child_sizes = sizes[:-1].sum(1).tolist()
        children = order[: sum(self.child_sizes)]
        parents = forest.parents[children]
        self.parent_ranks = (~is_leaf[order]).cumsum(0)[self.places[parents]] - 1  # Among all inner nodes.
        ranks_in_level = self.parent_ranks - sizes[:, 0].cumsum(0)[keys[children] // 2]
        self.slots = (ranks_in_level * forest.arity + forest.child_sides[children]).split(self.child_sizes)


class _LevelProducts:
    """`terms + layer(states)`, a level at a time, but with one product for the weight's gradient over all levels.

    Left to autograd, every level would write and add a gradient as large as the weight, which takes most of a step.
    """

    def __init__(self, layer: Linear, terms: Tensor, sizes: list[int]) -> None:
        self.weight = layer.weight.detach().to(terms.dtype)
        self.seen: list[Tensor] = []
        self.terms = iter(_AttachWeight.apply(terms, layer.weight, self.seen).split(sizes))

    def add_product(self, states: Tensor) -> Tensor:
        self.seen.append(states.detach())
        return torch.addmm(next(self.terms), states, self.weight.T)


class _AttachWeight(torch.autograd.Function):
    """The identity on `terms`. Their gradient is also that of the products added to them, so it gives the weight's."""

    @staticmethod
    def forward(ctx: Any, terms: Tensor, weight: Tensor, seen: list[Tensor]) -> Tensor:
        ctx.seen = seen
        return terms.view_as(terms)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        return grad, grad.T @ torch.cat(ctx.seen), None
