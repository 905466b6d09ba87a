"""The built-in parser's network: a few gated convolutions that score the gaps between words.

A span splits at its best gap, again and again, which always gives a valid binary tree (compare Shen et al. 2018,
"Straight to the Tree"). If each gap also says which side holds the head, the same splits give a dependency tree.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..kernels.rows import gather_windows
from ..layers.basic import Dropout, Embedding, Linear
from ..layers.words import ClosedWords, Words
from ..layouts.packing import neighbours
from ..text.gap_parser import SHAPES, SUFFIXES, Describer
from ..text.special_tokens import SPECIAL_TOKENS

TABLE_WIDTH = 32
_WIDTH = 64
_DILATIONS = (1, 1, 2, 4, 1)


class Scores(NamedTuple):
    """The network's outputs, with one row per word. A gap's scores are on the word before it."""

    constituency_gap: Tensor
    dependency_gap: Tensor
    head_is_left: Tensor
    in_noun_chunk: Tensor
    relation: Tensor


class ParserNetwork(nn.Module):
    def __init__(self, words: Sequence[str], relations: Sequence[str]) -> None:
        super().__init__()
        self.words = list(words)
        self.relations = list(relations)
        self.describe = Describer(words)
        self.word_table = ClosedWords(len(SPECIAL_TOKENS) + len(words), TABLE_WIDTH, frozen=False, unknown_rate=0.05)
        self.spelling_table = Embedding(SUFFIXES + SHAPES, TABLE_WIDTH // 2)
        self.projection = Linear(2 * TABLE_WIDTH, _WIDTH)
        self.convolutions = nn.ModuleList(Linear(3 * _WIDTH, 2 * _WIDTH) for _ in _DILATIONS)
        self.output = Linear(_WIDTH, 4 + len(relations))
        self.dropout = Dropout(0.1)

    @classmethod
    def restored(cls, description: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> ParserNetwork:
        with torch.device("meta"):
            network = cls(description["words"], description["relations"])
        floats = {name: torch.tensor(weights[name], dtype=torch.float32) for name in network.state_dict()}
        network.load_state_dict(floats, assign=True)
        return network.eval()

    def features(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        return torch.from_numpy(self.describe(sentences))

    def forward(self, features: Tensor, lengths: Tensor) -> Scores:
        return self.score(features, torch.repeat_interleave(lengths))

    def score(self, features: Tensor, sentences: Tensor) -> Scores:
        """`features` is `[words, 3]`, from `Describer`, and `sentences` the number of each word's sentence."""
        windows = {dilation: neighbours(sentences, 3, dilation) for dilation in set(_DILATIONS)}
        words = self.word_table(Words(features[:, 0]))
        inputs = torch.cat([words, self.spelling_table(features[:, 1:]).flatten(1)], dim=1)
        states = self.projection(self.dropout(inputs))
        for convolution, dilation in zip(self.convolutions, _DILATIONS, strict=True):
            states = states + F.glu(convolution(gather_windows(self.dropout(states), windows[dilation])))
        scores = self.output(states)
        return Scores(scores[:, 0], scores[:, 1], scores[:, 2], scores[:, 3], scores[:, 4:])

    def score_arrays(self, features: np.ndarray, sentences: np.ndarray) -> list[np.ndarray]:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return [each.numpy() for each in self.score(torch.from_numpy(features), torch.from_numpy(sentences))]
