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
    For all nodes a static backend looks at every two nodes of a row.
    """
    if config.pooling == "root":
        return states if all_nodes or forest.is_static else states.index_select(0, forest.roots)
    find = _whole_trees if not all_nodes else _all_pairs if forest.is_static else _all_subtrees
    tops, members, branches = find(forest)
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
    bags = (tops if all_nodes or forest.is_static else torch.searchsorted(chosen, tops)) * count + slots
    # Sorting does not export, and on CUDA the gradient of `embedding_bag`'s maximum has no deterministic form.
    scatters = forest.is_static and (not all_nodes or torch.are_deterministic_algorithms_enabled())
    maxima = (_scatter_maxima if scatters else _bag_maxima)(
        full_precision(states), members, bags, chosen.shape[0] * count
    )
    return maxima.view(-1, count * states.shape[1])


def _bag_maxima(states: Tensor, members: Tensor, bags: Tensor, count: int) -> Tensor:
    bags, order = bags.sort(stable=True)
    starts = torch.searchsorted(bags, torch.arange(count, device=bags.device))
    return F.embedding_bag(members[order], states, starts, mode="max")


def _scatter_maxima(states: Tensor, members: Tensor, bags: Tensor, count: int) -> Tensor:
    """The same, with a copy of each member's state."""
    states = states.index_select(0, members)
    lowest = states.new_full((count, states.shape[1]), -torch.inf)
    maxima = lowest.scatter_reduce(0, bags[:, None].expand_as(states), states, "amax")
    return maxima.masked_fill(maxima == -torch.inf, 0)


def _per_top(values: Tensor, tops: Tensor, forest: Forest, extreme: str) -> Tensor:
    """In float32, which holds these numbers exactly. MPS has no extremes of 64-bit integers."""
    start = torch.full((forest.size,), torch.inf if extreme == "amin" else -torch.inf, device=forest.device)
    return start.scatter_reduce(0, tops, values.to(start.dtype), extreme)[tops].long()


def _whole_trees(forest: Forest) -> tuple[Tensor, Tensor, Tensor]:
    """Each node with its root, and the side of the root that it hangs on. Both are sums along the path from it."""
    on_edges = torch.stack([forest.edges.steps, forest.child_sides * forest.is_root[forest.parents]], dim=1)
    steps, branches = forest.scan(on_edges.float(), reverse=True).long().unbind(1)
    return forest.numbers + steps, forest.numbers, branches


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


def _all_pairs(forest: Forest) -> tuple[Tensor, Tensor, Tensor]:
    """`_all_subtrees` in a fixed shape: each node with each node of its row, and with itself for those not above it."""
    members = forest.numbers[:, None]
    row = members - members % forest.width + torch.arange(forest.width, device=forest.device)
    marks = (row == forest.parents[:, None]) * ((1 + forest.child_sides) * ~forest.is_root)[:, None]
    sides = forest.scan(marks.float(), reverse=True).long()  # 1 at ancestors that it is left of, and 2 right.
    tops = torch.where(sides > 0, row, members)
    return tops.flatten(), members.expand_as(tops).flatten(), (sides - 1).clamp(min=0).flatten()
