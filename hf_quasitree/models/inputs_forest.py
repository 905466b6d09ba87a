"""A packed batch of trees, with the index tensors that tree layers share."""

from __future__ import annotations

from functools import cached_property

import torch
from torch import Tensor

from .inputs_packing import Packing, full_precision
from .kernel_scan import check_parents, scan_valid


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
        parents = check_parents(parents, self.lengths)
        self.arity = 2 if binary else 1
        # A root is its own parent, so that every node can be used as an index.
        steps = self.pack((parents - torch.arange(1, self.width + 1, device=self.device)).clamp(min=0))
        self.is_root, self.parents, self._rows = steps == 0, self.numbers + steps, parents
        if parents.is_cpu:
            self._check_edges()

    def scan(self, values: Tensor, gates: Tensor | None = None, *, reverse: bool = False) -> Tensor:
        """`tree_scan` on `[nodes, channels]`. With no gates, the sum over each subtree or path from a root."""
        shape = (*self._scan_parents.shape, -1)
        gates = torch.ones_like(values) if gates is None else gates
        return scan_valid(values.reshape(shape), gates.reshape(shape), self._scan_parents, reverse).flatten(0, 1)

    @cached_property
    def _scan_parents(self) -> Tensor:
        return self._rows if self.kept is None else ((self.parents + 1) * ~self.is_root)[None]

    @cached_property
    def child_counts(self) -> Tensor:
        return torch.zeros_like(self.parents).index_add_(0, self.parents, (~self.is_root).long())

    @cached_property
    def depths(self) -> Tensor:
        return self.scan(torch.ones(self.size, 1, device=self.device), reverse=True)[:, 0].long() - 1

    @cached_property
    def child_sides(self) -> Tensor:
        """`[nodes]`: 1 for a right child, which is one that is not its parent's first. All 0 in dependency trees."""
        if self.arity == 1:
            return torch.zeros_like(self.parents)
        first_children = self.numbers.scatter_reduce(0, self.parents, self.numbers, "amin")
        return ((first_children[self.parents] != self.numbers) & ~self.is_root).long()

    @cached_property
    def heads(self) -> Tensor:
        """The nodes that are someone's parent. Only they have a window of children to multiply."""
        return self.numbers if self.kept is None else ((self.child_counts > 0) | self.is_root).nonzero()[:, 0]

    @cached_property
    def slots(self) -> Tensor:
        """`[nodes]`: each node's place among the `len(heads) * arity` child slots. A root has its own first slot."""
        return torch.searchsorted(self.heads, self.parents) * self.arity + self.child_sides

    def windows(self, states: Tensor) -> Tensor:
        """`[heads, arity * channels]`: each head's left and right child, or the sum of all its children."""
        size = len(self.heads) * self.arity
        slots = states.new_zeros(size + 1, states.shape[1]).index_add_(
            0, self.slots.masked_fill(self.is_root, size), states
        )
        return slots[:size].view(len(self.heads), -1)

    @cached_property
    def children(self) -> Tensor:
        """`[2, heads]`: each head's left and right child in a binary tree, or `size` where it has none."""
        count = 2 * len(self.heads)
        slots = self.slots.masked_fill(self.is_root, count)
        return self.numbers.new_full((count + 1,), self.size).scatter_(0, slots, self.numbers)[:count].view(-1, 2).T

    @cached_property
    def roots(self) -> Tensor:
        """The nodes that `mean_of_roots` reads. Where padding is kept, finding them would make the host wait."""
        return self.numbers if self.kept is None else self.is_root.nonzero()[:, 0]

    def mean_of_roots(self, at_roots: Tensor) -> Tensor:
        """From one vector for each of `roots` to one for each text: `[batch, texts in a row, channels]`."""
        if self.kept is not None and len(at_roots) == self.batch * self.texts_per_row:  # One sentence each.
            return full_precision(at_roots).view(self.batch, self.texts_per_row, -1)
        at_roots, segments = full_precision(at_roots), self.segments[self.roots]
        weights = self.is_root[self.roots, None].to(at_roots.dtype)
        sums = at_roots.new_zeros(3 * self.batch, at_roots.shape[1]).index_add_(0, segments, at_roots * weights)
        counts = at_roots.new_zeros(3 * self.batch, 1).index_add_(0, segments, weights)
        return self.by_text(sums) / self.by_text(counts)

    def _check_edges(self) -> None:
        if self.texts_per_row == 2 and not torch.equal(self.sides[self.parents], self.sides):
            raise ValueError("parents joins the two texts of a pair. Give each text its own root.")
        if self.arity == 2 and (counts := self.child_counts.max()) > 2:
            raise ValueError(
                f"A node has {int(counts)} children, and constituency trees must be binary. "
                "Use Tree.binarize(), or a model for dependency trees."
            )
