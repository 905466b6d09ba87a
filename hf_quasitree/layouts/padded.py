"""Nodes with their padding. Every shape follows from the batch's, so a GPU never waits and a model compiles."""

from __future__ import annotations

import torch
from torch import Tensor

from ..kernels.backend import full_precision, without_autocast
from ..kernels.edges import computed_once
from .bags import Bags
from .forest import Forest, Subtrees
from .packing import Packing


class Padded(Packing):
    bags = Bags

    def __init__(self, attention_mask: Tensor, token_type_ids: Tensor | None) -> None:
        super().__init__(attention_mask, token_type_ids)
        self.size = self.batch * self.width

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1)

    def unpack(self, packed: Tensor) -> Tensor:
        return (packed * self.mask.reshape(-1, 1)).reshape(self.batch, self.width, packed.shape[1])

    def pool(self, states: Tensor, mode: str) -> Tensor:
        if mode == "mean":
            return self.sum(states) / self._members.sum(2, keepdim=True)
        rows = full_precision(states).reshape(-1, 1, self.width, states.shape[1])
        return torch.where(self._members[..., None], rows, -torch.inf).amax(2)

    def sum(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        values = full_precision(values)
        shares = self._members.to(values.dtype)
        if weights is not None:
            shares = shares * weights.view(-1, 1, self.width)
        with without_autocast(self.device):
            return shares @ values.reshape(-1, self.width, values.shape[1])

    @computed_once
    def _members(self) -> Tensor:
        """`[batch, texts in a row, width]`: which nodes belong to each text."""
        if self._types is None:
            return self.mask[:, None]
        return torch.stack([self.mask & ~self.is_second, self.is_second], dim=1)


class PaddedForest(Forest, Padded):
    """Every node counts among the heads and the roots."""

    @property
    def heads(self) -> Tensor:
        return self.numbers

    @property
    def roots(self) -> Tensor:
        return self.numbers

    def places(self, chosen: Tensor, nodes: Tensor) -> Tensor:
        return nodes

    def at_roots(self, states: Tensor) -> Tensor:
        return states

    def add_to_heads(self, states: Tensor, by_head: Tensor) -> Tensor:
        return states + by_head

    def mean_of_roots(self, at_roots: Tensor) -> Tensor:
        return self.sum(at_roots, self.is_root) / self.sum(self.is_root[:, None])

    def all_subtrees(self) -> Subtrees:
        """Each node with each node of its row, and with itself in place of those that are not above it."""
        members = self.numbers[:, None]
        row = members - members % self.width + torch.arange(self.width, device=self.device)
        marks = (row == self.parents[:, None]) * ((1 + self.child_sides) * ~self.is_root)[:, None]
        sides = self.scan(marks.float(), reverse=True).long()  # 1 at ancestors that it is left of, and 2 right.
        tops = torch.where(sides > 0, row, members)
        return Subtrees(tops.flatten(), members.expand_as(tops).flatten(), (sides - 1).clamp(min=0).flatten())

    def is_worth_picking(self, multiplications: int) -> bool:
        return False

    def maxima(self, states: Tensor, members: Tensor, bags: Tensor, count: int) -> Tensor:
        """By copying each member's state, unless those are many.

        Sorting does not export, and on CUDA the gradient of `embedding_bag`'s maximum has no deterministic form.
        """
        if members is not self.numbers and not torch.are_deterministic_algorithms_enabled():
            return super().maxima(states, members, bags, count)
        states = states.index_select(0, members)
        lowest = states.new_full((count, states.shape[1]), -torch.inf)
        maxima = lowest.scatter_reduce(0, bags[:, None].expand_as(states), states, "amax")
        return maxima.masked_fill(maxima == -torch.inf, 0)
