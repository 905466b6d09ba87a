"""Sums of a table's rows, for words that differ in their number of pieces or n-grams."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.backend import without_autocast


@dataclass
class Bags:
    """For each node, some rows of a table: `k` of them for each slot that the node uses. These keep every slot."""

    rows: Tensor
    """`[nodes, slots, k]`."""
    used: Tensor
    """`[nodes, slots]`."""

    @classmethod
    def of(cls, rows: Tensor, used: Tensor) -> Bags:
        return cls(rows, used)

    def sum(self, table: Tensor, *, sparse: bool = False) -> Tensor:
        """`[nodes, the table's width]`."""
        shares = self.used.to(table.dtype)[..., None].expand_as(self.rows).flatten(1)
        if not (torch.compiler.is_exporting() or torch.are_deterministic_algorithms_enabled()):
            # This makes no copy of each row that it adds.
            return F.embedding_bag(self.rows.flatten(1), table, mode="sum", per_sample_weights=shares)
        with without_autocast(table.device):  # As a product, which ONNX Runtime does faster than a sum.
            return (shares[:, None] @ F.embedding(self.rows.flatten(1), table, sparse=sparse)).squeeze(1)

    def sum_of(self, look_up: Callable[[Tensor], Tensor]) -> Tensor:
        """`sum`, for a table whose rows a function gives."""
        return (look_up(self.rows).sum(2) * self.used[..., None]).sum(1)


class PackedBags(Bags):
    """`rows` is only `[used slots, k]`."""

    @classmethod
    def of(cls, rows: Tensor, used: Tensor) -> Bags:
        return cls(rows[used], used)

    def sum(self, table: Tensor, *, sparse: bool = False) -> Tensor:
        counts = self.used.sum(1) * self.rows.shape[1]
        return F.embedding_bag(self.rows.flatten(), table, counts.cumsum(0) - counts, mode="sum", sparse=sparse)

    def sum_of(self, look_up: Callable[[Tensor], Tensor]) -> Tensor:
        numbers = torch.arange(self.rows.numel()).view_as(self.rows)
        return PackedBags(numbers, self.used).sum(look_up(self.rows.flatten()))
