"""A packed batch of trees, with the index tensors that tree layers share."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .inputs_packing import Packing, full_precision
from .kernel_backend import is_static, require
from .kernel_dispatch import scan
from .kernel_edges import Edges, computed_once


class Forest(Packing):
    """Node numbers here are 0-based and run through the whole batch. Each index is computed once, when first used.

    Args:
        parents: `[batch, width]`, in the batch format.
        attention_mask: The same shape, or None if no row is padded.
        token_type_ids: The same shape, for rows that are pairs.
        binary: Whether these are binary constituency trees, whose children are left or right.
    """

    def __init__(
        self,
        parents: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        *,
        binary: bool,
    ) -> None:
        super().__init__(torch.ones_like(parents) if attention_mask is None else attention_mask, token_type_ids)
        steps = self.pack(steps_to_parents(parents, self.mask))
        self.edges = Edges(steps, self.width, binary=binary, is_static=self.is_static)
        self.parents, self.arity = self.edges.parents, 2 if binary else 1
        self._check_edges()

    @property
    def numbers(self) -> Tensor:
        return self.edges.numbers

    @property
    def is_root(self) -> Tensor:
        """Also true of padding, where that is kept."""
        return self.edges.is_root

    @property
    def child_counts(self) -> Tensor:
        return self.edges.child_counts

    @property
    def child_sides(self) -> Tensor:
        return self.edges.child_sides

    def scan(self, values: Tensor, gates: Tensor | None = None, *, reverse: bool = False) -> Tensor:
        """`tree_scan` on `[nodes, channels]`. With no gates, the sum over each subtree or path from a root."""
        return scan(values, torch.ones_like(values) if gates is None else gates, self.edges, reverse)

    @computed_once
    def depths(self) -> Tensor:
        return self.scan(torch.ones(self.size, 1, device=self.device), reverse=True)[:, 0].long() - 1

    @computed_once
    def heads(self) -> Tensor:
        """The nodes that have a window of children to multiply, and the roots. All nodes, on a static backend."""
        return self.numbers if self.is_static else self.parents.unique()

    @computed_once
    def slots(self) -> Tensor:
        """`[nodes]`: each node's place among the `len(heads) * arity` child slots. The roots' is one past the last."""
        places = self.parents if self.is_static else torch.searchsorted(self.heads, self.parents)
        return (places * self.arity + self.child_sides).masked_fill(self.is_root, self.heads.shape[0] * self.arity)

    @computed_once
    def children_by_side(self) -> list[Tensor]:
        """The left children, and the right ones. Not for static backends."""
        return [((self.child_sides == side) & ~self.is_root).nonzero()[:, 0] for side in (0, 1)]

    def windows(self, states: Tensor) -> Tensor:
        """`[heads, arity * channels]`: each head's left and right child, or the sum of all its children."""
        size, channels = self.heads.shape[0] * self.arity, states.shape[1]
        slots = states.new_zeros(size + 1, channels).index_add_(0, self.slots, states)
        return slots[:size].view(-1, self.arity * channels)

    @computed_once
    def roots(self) -> Tensor:
        """The nodes that `mean_of_roots` reads. All nodes, on a static backend."""
        return self.numbers if self.is_static else self.is_root.nonzero()[:, 0]

    def mean_of_roots(self, at_roots: Tensor) -> Tensor:
        """From one vector for each of `roots` to one for each text: `[batch, texts in a row, channels]`."""
        if self.is_static:
            return self.sum(at_roots, self.is_root) / self.sum(self.is_root[:, None])
        if len(at_roots) == self.batch * self.texts_per_row:  # One sentence each.
            return full_precision(at_roots).view(self.batch, self.texts_per_row, -1)
        starts = torch.searchsorted(self.roots, self.segment_starts)
        numbers = self.numbers[: len(at_roots)]
        return self.by_text(F.embedding_bag(numbers, full_precision(at_roots), starts, mode="mean"))

    def _check_edges(self) -> None:
        if self.texts_per_row == 2:
            problem = "parents joins the two texts of a pair. Give each text its own root."
            require(self.sides[self.parents] == self.sides, problem)
        if self.arity == 2:
            problem = "children, and constituency trees must be binary. Use Tree.binarize(), or a dependency model."
            if self.is_static:
                require(self.child_counts <= 2, f"A node has more than 2 {problem}")
            elif (most := self.child_counts.numpy().max()) > 2:
                raise ValueError(f"A node has {most} {problem}")


def steps_to_parents(parents: Tensor, mask: Tensor | None = None) -> Tensor:
    """`[batch, width]`: how many nodes after each one its parent comes, or 0 for a root.

    Refuses pointers that leave the row's nodes or do not point forward, as those of a cycle cannot. A static backend
    does not keep the host waiting: the device asserts, and the steps are safe to follow regardless.
    """
    if parents.is_floating_point() or parents.ndim != 2:
        raise ValueError(
            f"parents must be integers of shape [batch, nodes], not {parents.dtype} of {list(parents.shape)}."
        )
    width = parents.shape[1]
    if is_static(parents.device):
        places = torch.arange(1, width + 1, device=parents.device)
        if torch.compiler.is_exporting():  # ONNX cannot assert, and its runtime checks every index itself.
            return (parents - places).clamp(min=0)
        steps, valid = _measure(parents, places, width if mask is None else mask.sum(1, keepdim=True))
        require(valid, "parents must be 0, or a later node of the same row")
        return steps
    lengths = width if mask is None else mask.numpy().sum(1, keepdims=True)
    steps, valid = _measure(parents.numpy(), np.arange(1, width + 1, dtype=np.int64), lengths)
    if not valid.all():
        row, node = np.argwhere(~valid)[0]
        raise ValueError(
            f"parents[{row}, {node}] is {int(parents[row, node])}, which is out of range or makes a cycle. "
            "A parent is 0, or the 1-based number of a later node of the row: children come first."
        )
    return torch.from_numpy(steps)


def _measure(parents: Any, places: Any, lengths: Any) -> tuple[Any, Any]:
    """On tensors, or on arrays, whose operations cost a fraction as much on one short row."""
    is_child = (parents > places) & (parents <= lengths)
    return (parents - places) * is_child, is_child | (parents == 0)
