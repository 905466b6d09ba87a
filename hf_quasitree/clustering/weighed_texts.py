"""Which words of a text the base goes by. It gives next to no weight to a greeting, a footer or a quoted mail."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..engine.chain import ChainNetwork
from ..serving.text_model import CHUNK
from ..serving.with_engine import ChainModel

_MOST_WORDS = 200


class WeighedText(NamedTuple):
    text: str
    offsets: np.ndarray
    """`[words, 2]`: where each word starts and ends."""
    weights: np.ndarray

    def heavy_words(self, least: float) -> list[str]:
        """The first words that weigh at least this share of the heaviest one, in lower case and with no punctuation."""
        is_heavy = self.weights >= least * self.weights.max()
        words = [self.text[start:end].lower() for start, end in self.offsets[is_heavy][:_MOST_WORDS].tolist()]
        return [word for word in words if word[0].isalnum()]

    def share_of(self, passage: str) -> float:
        """How much of the text's weight lies on a passage that it has."""
        start = self.text.index(passage)
        first, last = self.offsets[:, 0].searchsorted([start, start + len(passage)])
        return float(self.weights[first:last].sum() / self.weights.sum())


def weigh(base: ChainModel, texts: Sequence[str]) -> Iterator[WeighedText]:
    """None of the texts may be blank."""
    assert isinstance(base.network, ChainNetwork)
    for start in range(0, len(texts), CHUNK):
        chunk = texts[start : start + CHUNK]
        words = base.splitter.split(chunk)
        offsets = words.offsets()
        weights = base.network.weigh_words(words)
        for text, (first, last) in zip(chunk, pairwise(words.bounds.tolist()), strict=True):
            yield WeighedText(text, offsets[first:last], weights[first:last])
