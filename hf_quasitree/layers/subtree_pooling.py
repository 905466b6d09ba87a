"""One vector for a subtree: its root's state, or TBCNN's maxima."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ..configuration.quasitree import QuasiTreeConfig
from ..kernels.backend import full_precision
from ..layouts.forest import Forest
from .text_pooling import Pooled


class SubtreePooling(nn.Module):
    """A text's vector is the mean of its sentences' vectors. It has the signature of `TextPooling`, and no weights."""

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__()
        self.config = config
        self.size = config.hidden_size * count_slots(config)

    def forward(
        self, words: Tensor, states: Tensor, positions: Tensor | None, forest: Forest, *, all_nodes: bool
    ) -> Pooled:
        subtrees = pool_subtrees(states, forest, self.config, positions, all_nodes=all_nodes)
        if all_nodes:
            return Pooled(forest.mean_of_roots(forest.at_roots(subtrees)), subtrees)
        return Pooled(forest.mean_of_roots(subtrees), None)


def count_slots(config: QuasiTreeConfig) -> int:
    if config.pooling != "slots":
        return 1
    return 3 if config.tree == "constituency" else config.num_slots


def pool_subtrees(
    states: Tensor, forest: Forest, config: QuasiTreeConfig, positions: Tensor | None, *, all_nodes: bool
) -> Tensor:
    """`[tops, slots * hidden]` for the subtrees of all nodes, or of `forest.roots`. An empty slot is zeros.

    Maxima cost one look at each node for each top above it: linear for the roots, and times the depth for all nodes.
    For all nodes a padded layout looks at every two nodes of a row.
    """
    if config.pooling == "root":
        return states if all_nodes else forest.at_roots(states)
    tops, members, branches = forest.all_subtrees() if all_nodes else forest.whole_trees()
    slots = torch.zeros_like(members)
    if config.pooling == "slots" and config.tree == "constituency":
        below = forest.depths[members] - forest.depths[tops]
        height = _per_top(below, tops, forest, "amax")
        slots = torch.where(5 * below <= 3 * height, 0, 1 + branches)  # The top slot reaches down to 0.6 of the depth.
    elif config.pooling == "slots":
        if positions is None:
            raise ValueError("Pooling a dependency tree in slots needs word_positions, which the tokenizer gives.")
        first, last = (_per_top(positions[members], tops, forest, extreme) for extreme in ("amin", "amax"))
        slots = (positions[members] - first) * config.num_slots // (last - first + 1)
    chosen, count = forest.numbers if all_nodes else forest.roots, count_slots(config)
    bags = (tops if all_nodes else forest.places(chosen, tops)) * count + slots
    maxima = forest.maxima(full_precision(states), members, bags, chosen.shape[0] * count)
    return maxima.view(-1, count * states.shape[1])


def _per_top(values: Tensor, tops: Tensor, forest: Forest, extreme: str) -> Tensor:
    """In float32, which holds these numbers exactly. MPS has no extremes of 64-bit integers."""
    start = torch.full((forest.size,), torch.inf if extreme == "amin" else -torch.inf, device=forest.device)
    return start.scatter_reduce(0, tops, values.to(start.dtype), extreme)[tops].long()
