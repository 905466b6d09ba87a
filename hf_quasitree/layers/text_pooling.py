"""Pooling over a whole text, with a learned weight for each word."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..kernels.backend import full_precision
from ..layouts.forest import Forest
from .basic import Linear

EMBEDDING_LENGTH = 8.0
"""Among the features, where it suits the classifier's learning rate."""
LEAST_WEIGHT = 1e-4
SHARPNESS = 2.0
EXPONENT_LIMIT = 40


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

    def forward(self, words: Tensor, states: Tensor, forest: Forest, *, subtrees: bool = False) -> Tensor:
        """`[batch, texts in a row, size]` or, for each node's subtree, `[nodes, size]`."""
        weights = full_precision(self.weigh(states)).sigmoid() + LEAST_WEIGHT
        states = full_precision(states)
        powers = (SHARPNESS * states).clamp(-EXPONENT_LIMIT, EXPONENT_LIMIT).exp()
        values = torch.cat([full_precision(words), states, powers, torch.ones_like(weights)], dim=1)
        sums = forest.scan(values * weights) if subtrees else forest.sum(values, weights)
        means, first_power = sums[..., :-1] / sums[..., -1:], words.shape[1] + states.shape[1]
        inputs = torch.cat([means[..., :first_power], means[..., first_power:].log() / SHARPNESS], dim=-1)
        embedding = F.normalize(full_precision(self.embed(inputs.to(self.embed.weight.dtype))), dim=-1)
        return torch.cat([EMBEDDING_LENGTH * embedding, inputs[..., words.shape[1] :]], dim=-1)
