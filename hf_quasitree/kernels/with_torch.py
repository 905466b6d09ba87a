"""The scan and the cells in plain torch. They are the reference for the other backends, and are what is exported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .backend import full_precision
from .edges import Edges, Term

_PLAIN_REACH = 32  # An exported graph enters its loop, whose turns are slow, only for rows of more nodes.


def scan_torch(values: Tensor, gates: Tensor, edges: Edges, reverse: bool) -> Tensor:
    """Pointer doubling: round r carries states over paths of 2^r edges, so a tree of depth d takes log2(d) rounds."""

    def carry(states: Tensor, gates: Tensor, ancestors: Tensor) -> Tensor:
        if reverse:
            return states + gates * states.index_select(0, ancestors)
        return states.index_add(0, ancestors, gates * states)

    def double(reach: Any, states: Tensor, gates: Tensor, ancestors: Tensor) -> tuple[Any, Tensor, Tensor, Tensor]:
        gates, ancestors = gates * gates.index_select(0, ancestors), ancestors.index_select(0, ancestors)
        return 2 * reach, carry(states, gates, ancestors), gates, ancestors

    gates, ancestors, is_exporting = gates * edges.is_child, edges.parents, torch.compiler.is_exporting()
    reach, states = 2, carry(values, gates, ancestors)  # All paths shorter than `reach` are done.
    while reach < (_PLAIN_REACH if is_exporting else edges.width):
        reach, states, gates, ancestors = double(reach, states, gates, ancestors)
    if is_exporting:
        width = torch.full((), edges.width)
        _, states, *_ = torch.while_loop(
            lambda far, *_: far < width, double, (torch.tensor(reach), states, gates, ancestors)
        )
    return states


def cell_torch(terms: Sequence[Term], edges: Edges) -> Tensor:
    """`dispatch.quasi_cell` describes the terms."""
    own, at_parent, first, second = (full_precision(term.by_node()) for term in terms)
    size = at_parent.shape[1]
    if edges.binary:
        is_right = edges.child_sides[:, None]
        messages = first * (edges.is_child - is_right) + second * is_right
        gates, by_side = F.pad(own, (0, 2 * size)).index_add(0, edges.parents, messages).split(3 * size, dim=1)
        from_children = by_side.reshape(-1, size).index_select(0, 2 * edges.parents + edges.child_sides)
    else:
        gates, from_children = own.index_add(0, edges.parents, first * edges.is_child), second
    forget = at_parent.index_select(0, edges.parents) + from_children
    input_gate, output_gate, update = gates.split(size, dim=1)
    cells = scan_torch(input_gate.sigmoid() * update.tanh(), forget.sigmoid(), edges, reverse=False)
    return (output_gate.sigmoid() * cells.tanh()).to(terms[0].products.dtype)


def chain_cell_torch(products: Sequence[Tensor], rows: Tensor | None, is_last: Tensor, width: int) -> Tensor:
    """`dispatch.chain_cell` describes the arguments. Row 2t below is word t forwards, and row 2t + 1 backwards."""
    by_word = products if rows is None else [each.index_select(0, rows) for each in products]
    own, own_forget, near, near_forget = (full_precision(each).reshape(-1, each.shape[1] // 2) for each in by_word)
    has_next = (~is_last).long()
    has_previous = F.pad(has_next[:-1], (1, 0))
    earlier = Edges(torch.stack([-2 * has_previous, 2 * has_next], dim=1).flatten(), width, binary=False)

    gates = own + near.index_select(0, earlier.parents) * earlier.is_child
    forget = own_forget + near_forget.index_select(0, earlier.parents)
    input_gate, output_gate, update = gates.split(forget.shape[1], dim=1)
    cells = scan_torch(input_gate.sigmoid() * update.tanh(), forget.sigmoid(), earlier, reverse=True)
    states = output_gate.sigmoid() * cells.tanh()
    return states.reshape(-1, 2 * forget.shape[1]).to(products[0].dtype)
