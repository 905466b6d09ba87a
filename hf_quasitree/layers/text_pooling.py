"""Pooling over a whole text, with a learned weight for each word."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..kernels.backend import full_precision
from ..layouts.forest import Forest
from ..layouts.packing import Packing
from .basic import Linear

EMBEDDING_LENGTH = 8.0
"""The embedding has this length among the features, which suits the classifier's learning rate."""
LEAST_WEIGHT = 1e-4
SHARPNESS = 2.0
EXPONENT_LIMIT = 40


class Pooled(NamedTuple):
    texts: Tensor
    """`[batch, texts in a row, size]`."""
    subtrees: Tensor | None
    """On request, `[nodes, size]`: the same for each node's subtree."""


class TextPooling(nn.Module):
    """Weighted means over all nodes, whatever their sentence, so that a greeting can count for nothing.

        g = sigmoid(w . h + b)                      mean(v) = sum(g v) / sum(g)
        f = [mean(h); log(mean(exp(2 h))) / 2]      the second is a smooth maximum
        e = normalise(A [mean(x); f] + a)           the sentence embedding

    `x` is a node's word vector and `h` its state. The features are `[EMBEDDING_LENGTH * e; f]`.
    """

    def __init__(self, word_size: int, hidden_size: int, embedding_size: int) -> None:
        super().__init__()
        self.size = embedding_size + 2 * hidden_size
        self.weigh = Linear(hidden_size, 1)
        self.embed = Linear(word_size + 2 * hidden_size, embedding_size)

    def forward(
        self, words: Tensor, states: Tensor, positions: Tensor | None, packing: Packing, *, all_nodes: bool
    ) -> Pooled:
        weights = full_precision(self.weigh(states)).sigmoid() + LEAST_WEIGHT
        states = full_precision(states)
        powers = (SHARPNESS * states).clamp(-EXPONENT_LIMIT, EXPONENT_LIMIT).exp()
        values = torch.cat([full_precision(words), states, powers, torch.ones_like(weights)], dim=1)
        sizes = [words.shape[1], states.shape[1], states.shape[1]]
        texts = self._features(packing.sum(values, weights), sizes)
        if not all_nodes:
            return Pooled(texts, None)
        assert isinstance(packing, Forest)
        return Pooled(texts, self._features(packing.scan(values * weights), sizes))

    def _features(self, sums: Tensor, sizes: list[int]) -> Tensor:
        """`sums` are the weighted sums of x, of h and of exp(2 h), which have these `sizes`, and of the weights."""
        words, states, powers = (sums[..., :-1] / sums[..., -1:]).split(sizes, dim=-1)
        maxima = powers.log() / SHARPNESS
        inputs = torch.cat([words, states, maxima], dim=-1).to(self.embed.weight.dtype)
        embedding = F.normalize(full_precision(self.embed(inputs)), dim=-1)
        return torch.cat([EMBEDDING_LENGTH * embedding, states, maxima], dim=-1)
