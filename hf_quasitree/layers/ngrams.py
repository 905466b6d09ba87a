"""Hashes of words and of their character n-grams."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init

from ..layouts.bags import Bags
from ..text.vocabulary import HASH_MULTIPLIER, HASH_PRIME, MAX_CHARACTERS


class Hasher(nn.Module):
    """A hash is the sum of some characters, each times the factor of its place. The factors are saved as weights."""

    factors: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("factors", torch.empty(MAX_CHARACTERS, dtype=torch.long))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        factors = [pow(HASH_MULTIPLIER, 7 * at + 3, HASH_PRIME) | 1 for at in range(MAX_CHARACTERS)]
        init.copy_(self.factors, torch.tensor(factors))

    def words(self, characters: Tensor) -> Tensor:
        """`[nodes]` from `[nodes, MAX_CHARACTERS]`: below 2^31, and 0 for a node with no word."""
        sums = (characters * self.factors).cumsum(1)[:, -1]  # ONNX Runtime rounds a plain sum above 2^53.
        return sums % HASH_PRIME

    def ngrams(self, characters: Tensor, shortest: int, longest: int, buckets: int, bags: type[Bags]) -> Bags:
        """Each word's n-grams, as rows of a table. One that would pass the word's end stops there."""
        windows = F.pad(characters, (0, longest - 2)).unfold(1, longest, 1)
        spelled = bags.of(windows, characters[:, 1:] != 0)
        hashes = (spelled.rows * self.factors[:longest]).cumsum(-1)
        return bags(hashes[..., shortest - 1 :] % buckets, spelled.used)
