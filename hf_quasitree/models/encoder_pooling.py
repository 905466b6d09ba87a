"""One vector for a subtree: its root's state, or TBCNN's maxima."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from .configuration_quasitree import QuasiTreeConfig
from .inputs_forest import Forest
from .inputs_packing import full_precision


def count_slots(config: QuasiTreeConfig) -> int:
    return 1 if config.pooling != "slots" else 3 if config.tree == "constituency" else config.num_slots


def pool_subtrees(
    states: Tensor, forest: Forest, config: QuasiTreeConfig, positions: Tensor | None, *, all_nodes: bool
) -> Tensor:
    """`[tops, slots * hidden]` for the subtrees of all nodes, or of `forest.roots`. An empty slot is zeros.

    Maxima cost one look at each node for each top above it: linear for the roots, and times the depth for all nodes.
    """
    if config.pooling == "root":
        return states if all_nodes else states.index_select(0, forest.roots)
    tops, members, branches = _all_subtrees(forest) if all_nodes else _whole_trees(forest)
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
    bags, order = (torch.searchsorted(chosen, tops) * count + slots).sort(stable=True)
    starts = torch.searchsorted(bags, torch.arange(len(chosen) * count, device=forest.device))
    return F.embedding_bag(members[order], full_precision(states), starts, mode="max").view(len(chosen), -1)


def _per_top(values: Tensor, tops: Tensor, forest: Forest, extreme: str) -> Tensor:
    return values.new_zeros(forest.size).scatter_reduce(0, tops, values, extreme, include_self=False)[tops]


def _whole_trees(forest: Forest) -> tuple[Tensor, Tensor, Tensor]:
    """Each node with its root, and the side of the root that it hangs on."""
    branches = torch.where(forest.depths > 1, forest.parents, forest.numbers)
    for _ in range(forest.width.bit_length()):
        branches = branches[branches]
    return forest.parents[branches], forest.numbers, forest.child_sides[branches]


def _all_subtrees(forest: Forest) -> tuple[Tensor, Tensor, Tensor]:
    """Each node with itself and with each of its ancestors, and the side of that ancestor that it hangs on."""
    tops = members = forest.numbers
    found = [(tops, members, torch.zeros_like(tops))]
    while len(climbing := (~forest.is_root[tops]).nonzero()[:, 0]):
        children, members = tops[climbing], members[climbing]
        tops = forest.parents[children]
        found.append((tops, members, forest.child_sides[children]))
    tops, members, branches = map(torch.cat, zip(*found, strict=True))
    return tops, members, branches
