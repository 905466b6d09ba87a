"""The scan and the Quasi-TreeLSTM cell in plain torch: the reference for the other backends, and what is exported."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .kernel_edges import Edges, Term


def scan_torch(values: Tensor, gates: Tensor, edges: Edges, reverse: bool) -> Tensor:
    """Pointer doubling: round r carries states over paths of 2^r edges, so a tree of depth d takes log2(d) rounds."""
    states, gates, ancestors = values, gates.masked_fill(edges.is_root[:, None], 0), edges.parents
    reach = 1
    while reach < edges.width:
        if reverse:
            states = torch.addcmul(states, gates, states.index_select(0, ancestors))
        else:
            states = states.index_add(0, ancestors, gates * states)
        gates = gates * gates.index_select(0, ancestors)
        if not edges.is_static and not gates.any():
            break
        ancestors, reach = ancestors.index_select(0, ancestors), 2 * reach
    return states


def cell_torch(terms: Sequence[Term], edges: Edges) -> Tensor:
    """`kernel_dispatch.quasi_cell` describes the terms."""
    own, at_parent, first, second = map(_by_node, terms)
    size, dtype = at_parent.shape[1], own.dtype
    exact = torch.promote_types(dtype, torch.float32)
    messages = torch.where(edges.child_sides[:, None] == 0, first, second) if edges.binary else first
    messages = messages.masked_fill(edges.is_root[:, None], 0).to(exact)
    sums = torch.zeros_like(messages).index_add(0, edges.parents, messages)
    if edges.binary:
        by_side = sums[:, 3 * size :].reshape(-1, size)
        second = by_side.index_select(0, 2 * edges.parents + edges.child_sides)
    forget = at_parent.index_select(0, edges.parents).to(exact) + second
    input_gate, output_gate, update = (own + sums[:, : 3 * size]).chunk(3, dim=1)
    cells = scan_torch(input_gate.sigmoid() * update.tanh(), forget.sigmoid(), edges, reverse=False)
    return (output_gate.sigmoid() * cells.tanh()).to(dtype)


def _by_node(term: Term) -> Tensor:
    return term.products if term.rows is None else F.pad(term.products, (0, 0, 0, 1))[term.rows]
