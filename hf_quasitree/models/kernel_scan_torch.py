"""The reference scan, in plain torch on any device."""

from __future__ import annotations

import torch
from torch import Tensor


def scan_torch(values: Tensor, gates: Tensor, parents: Tensor, reverse: bool) -> Tensor:
    """Pointer doubling: round r carries states over paths of 2^r edges, so a tree of depth d takes log2(d) rounds."""
    batch, nodes, _ = values.shape
    states, gates = values.flatten(0, 1).clone(), gates.flatten(0, 1)
    row_starts = torch.arange(batch, device=parents.device)[:, None] * nodes
    has_ancestor = (parents > 0).flatten()
    ancestors = (row_starts + (parents - 1).clamp(min=0)).flatten()
    for _ in range(max(nodes - 1, 0).bit_length()):
        if states.is_cpu and not has_ancestor.any():  # Elsewhere, asking would make the host wait.
            break
        carried = torch.where(has_ancestor[:, None], gates * (states[ancestors] if reverse else states), 0)
        states = states + carried if reverse else states.index_add(0, ancestors, carried)
        gates = gates * gates[ancestors]
        has_ancestor = has_ancestor & has_ancestor[ancestors]
        ancestors = ancestors[ancestors]
    return states.view_as(values)
