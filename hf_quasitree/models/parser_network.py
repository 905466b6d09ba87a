"""The built-in parser's network: a few gated convolutions that score the gaps between words.

A span splits at its best gap, again and again, which always gives a valid binary tree (compare Shen et al. 2018,
"Straight to the Tree"). If each gap also says which side holds the head, the same splits give a dependency tree.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .encoder_layers import Dropout, Embedding, Linear, gather_windows
from .inputs_packing import neighbours
from .inputs_words import ClosedWords, Words
from .text_special_tokens import SPECIAL_TOKENS, UNKNOWN_ID
from .text_words import normalize

TABLE_WIDTH = 32
_WIDTH = 64
_DILATIONS = (1, 1, 2, 4, 1)
_SUFFIXES, _SHAPES = 1024, 8


class Scores(NamedTuple):
    """One row per word. A gap's scores are on the word before it."""

    constituency_gap: Tensor
    dependency_gap: Tensor
    head_is_left: Tensor
    in_noun_chunk: Tensor
    relation: Tensor


class ParserNetwork(nn.Module):
    def __init__(self, words: Sequence[str], relations: Sequence[str]) -> None:
        super().__init__()
        self.words, self.relations = list(words), list(relations)
        self.describe = lru_cache(maxsize=2**16)(self._describe)
        self.word_ids = {word: number for number, word in enumerate(words, len(SPECIAL_TOKENS))}
        self.word_table = ClosedWords(len(SPECIAL_TOKENS) + len(words), TABLE_WIDTH, frozen=False, unknown_rate=0.05)
        self.spelling_table = Embedding(_SUFFIXES + _SHAPES, TABLE_WIDTH // 2)
        self.projection = Linear(2 * TABLE_WIDTH, _WIDTH)
        self.convolutions = nn.ModuleList(Linear(3 * _WIDTH, 2 * _WIDTH) for _ in _DILATIONS)
        self.output = Linear(_WIDTH, 4 + len(relations))
        self.dropout = Dropout(0.1)

    def features(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """`[words, 3]`: the rows of each word, its last letters and its shape."""
        rows = chain.from_iterable(map(self.describe, chain.from_iterable(sentences)))
        return torch.from_numpy(np.fromiter(rows, dtype=np.int64).reshape(-1, 3))

    def forward(self, features: Tensor, lengths: Tensor) -> Scores:
        sentences = torch.repeat_interleave(lengths)
        windows = {dilation: neighbours(sentences, 3, dilation) for dilation in set(_DILATIONS)}
        words = self.word_table(Words(features[:, 0]))
        inputs = torch.cat([words, self.spelling_table(features[:, 1:]).flatten(1)], dim=1)
        states = self.projection(self.dropout(inputs))
        for convolution, dilation in zip(self.convolutions, _DILATIONS, strict=True):
            states = states + F.glu(convolution(gather_windows(self.dropout(states), windows[dilation])))
        scores = self.output(states)
        return Scores(scores[:, 0], scores[:, 1], scores[:, 2], scores[:, 3], scores[:, 4:])

    def _describe(self, word: str) -> tuple[int, int, int]:
        word = normalize(word)
        lower = word.lower()
        shape = word[:1].isupper() + 2 * any(map(str.isdigit, word)) + 4 * ("-" in word)
        suffix = crc32(lower[-3:].encode(errors="replace")) % _SUFFIXES
        return self.word_ids.get(lower, UNKNOWN_ID), suffix, _SUFFIXES + shape
