"""A packed batch of trees, with the index tensors that tree layers share."""

from __future__ import annotations

from abc import abstractmethod
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.backend import require
from ..kernels.dispatch import scan
from ..kernels.edges import Edges, computed_once
from ..kernels.scan import steps_to_parents
from .packing import Packing


class Subtrees(NamedTuple):
    """Three lists of equal length: a subtree's top, one of its nodes, and the side of the top that this hangs on."""

    tops: Tensor
    members: Tensor
    branches: Tensor


class Forest(Packing):
    """Node numbers here are 0-based and run through the whole batch. Each index is computed once, when first used.

    Args:
        parents: `[batch, width]`, in the batch format.
        attention_mask: The same shape.
        token_type_ids: The same shape, for rows that are pairs.
        binary: Whether these are binary constituency trees, whose children are left or right.
    """

    def __init__(self, parents: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None, *, binary: bool) -> None:
        super().__init__(attention_mask, token_type_ids)
        steps = self.pack(steps_to_parents(parents, self.mask))
        self.edges = Edges(steps, self.width, binary=binary)
        self.parents, self.arity = self.edges.parents, 2 if binary else 1
        self._check_edges()

    @property
    @abstractmethod
    def heads(self) -> Tensor:
        """In order, some nodes that include every parent and every root."""

    @property
    @abstractmethod
    def roots(self) -> Tensor:
        """In order, some nodes that include every root."""

    @abstractmethod
    def places(self, chosen: Tensor, nodes: Tensor) -> Tensor:
        """Where in `chosen`, which is `heads` or `roots`, each of `nodes` stands."""

    @abstractmethod
    def at_roots(self, states: Tensor) -> Tensor:
        """The rows for `roots`."""

    @abstractmethod
    def add_to_heads(self, states: Tensor, by_head: Tensor) -> Tensor:
        """`states` may be overwritten."""

    @abstractmethod
    def mean_of_roots(self, at_roots: Tensor) -> Tensor:
        """From one vector for each of `roots` to one for each text: `[batch, texts in a row, channels]`."""

    @abstractmethod
    def all_subtrees(self) -> Subtrees:
        """Each node with itself and with each of its ancestors."""

    @abstractmethod
    def is_worth_picking(self, multiplications: int) -> bool:
        """Whether a product of this size gains by leaving out the nodes that do not need it."""

    def maxima(self, states: Tensor, members: Tensor, bags: Tensor, count: int) -> Tensor:
        """`[count, channels]`: over the states of the `members` in each bag, or zeros for an empty one."""
        bags, order = bags.sort(stable=True)
        starts = torch.searchsorted(bags, torch.arange(count, device=bags.device))
        return F.embedding_bag(members[order], states, starts, mode="max")

    def whole_trees(self) -> Subtrees:
        """Each node with its root. That and the branch are both sums along the path from the root."""
        on_edges = torch.stack([self.edges.steps, self.child_sides * self.is_root[self.parents]], dim=1)
        steps, branches = self.scan(on_edges.float(), reverse=True).long().unbind(1)
        return Subtrees(self.numbers + steps, self.numbers, branches)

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
    def slots(self) -> Tensor:
        """`[nodes]`: each node's place among the `len(heads) * arity` child slots. The roots' is one past the last."""
        places = self.places(self.heads, self.parents)
        return (places * self.arity + self.child_sides).masked_fill(self.is_root, self.heads.shape[0] * self.arity)

    @computed_once
    def children_by_side(self) -> list[Tensor]:
        """The left children, and the right ones. Only where `is_worth_picking`."""
        return [((self.child_sides == side) & ~self.is_root).nonzero()[:, 0] for side in (0, 1)]

    def windows(self, states: Tensor) -> Tensor:
        """`[heads, arity * channels]`: each head's left and right child, or the sum of all its children."""
        size, channels = self.heads.shape[0] * self.arity, states.shape[1]
        slots = states.new_zeros(size + 1, channels).index_add_(0, self.slots, states)
        return slots[:size].view(-1, self.arity * channels)

    def _check_edges(self) -> None:
        if self.texts_per_row == 2:
            problem = "parents joins the two texts of a pair. Give each text its own root."
            require(self.sides[self.parents] == self.sides, problem)
        if self.arity == 2:
            problem = "children, and constituency trees must be binary. Use Tree.binarize(), or a dependency model."
            counts = self.child_counts
            require(counts <= 2, f"A node has more than 2 {problem}", lambda: f"A node has {counts.max()} {problem}")
