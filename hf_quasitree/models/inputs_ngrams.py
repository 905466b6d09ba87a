"""Hashed character n-grams, and sums of table rows over them."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init

from .kernel_backend import is_static, without_autocast
from .text_vocabulary import MAX_CHARACTERS

PRIME = 2**31 - 1
MULTIPLIER = 48_271


class Bags(NamedTuple):
    """For each node, some rows of a table: `k` of them for each slot that the node uses.

    Attributes:
        rows: `[nodes, slots, k]` on a static backend, and otherwise only `[used slots, k]`.
        used: `[nodes, slots]`.
    """

    rows: Tensor
    used: Tensor

    @classmethod
    def of(cls, rows: Tensor, used: Tensor) -> Bags:
        """From `[nodes, slots, k]`."""
        return cls(rows if is_static(used.device) else rows[used], used)

    def sum(self, table: Tensor, *, sparse: bool = False) -> Tensor:
        """`[nodes, the table's width]`."""
        if self.rows.ndim == 3:
            shares = self.used.to(table.dtype)[..., None].expand_as(self.rows).flatten(1)
            with without_autocast(table.device):  # As a product, which ONNX Runtime does faster than a sum.
                return (shares[:, None] @ F.embedding(self.rows.flatten(1), table, sparse=sparse)).squeeze(1)
        counts = self.used.sum(1) * self.rows.shape[1]
        return F.embedding_bag(self.rows.flatten(), table, counts.cumsum(0) - counts, mode="sum", sparse=sparse)


class Hasher(nn.Module):
    """A hash is the sum of some characters, each times the factor of its place. The factors are saved as weights."""

    factors: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("factors", torch.empty(MAX_CHARACTERS, dtype=torch.long))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.copy_(self.factors, torch.tensor([pow(MULTIPLIER, 7 * at + 3, PRIME) | 1 for at in range(MAX_CHARACTERS)]))

    def words(self, characters: Tensor) -> Tensor:
        """`[nodes]` from `[nodes, MAX_CHARACTERS]`: below 2^31, and 0 for a node with no word."""
        return (characters * self.factors).cumsum(1)[:, -1] % PRIME  # ONNX Runtime rounds a plain sum above 2^53.

    def ngrams(self, characters: Tensor, shortest: int, longest: int, buckets: int) -> Bags:
        """Each word's n-grams, as rows of a table. One that would pass the word's end stops there."""
        windows = F.pad(characters, (0, longest - 2)).unfold(1, longest, 1)
        windows, used = Bags.of(windows, characters[:, 1:] != 0)
        hashes = (windows * self.factors[:longest]).cumsum(-1)
        return Bags(hashes[..., shortest - 1 :] % buckets, used)
