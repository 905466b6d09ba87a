"""Which words of a text the base goes by. It gives next to no weight to a greeting, a footer or a quoted mail."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..engine.chain import ChainNetwork
from ..serving.text_model import CHUNK
from ..serving.with_engine import ChainModel
from ..text.markup import without_markup

_MOST_WORDS = 200
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_QUOTED_LINE = re.compile(r"^>.*", re.MULTILINE)
_WORTH_A_PARAGRAPH = 0.4
"""A paragraph at a text's end is kept for a word with this share of the heaviest one's weight."""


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

    def share_between(self, start: int, end: int) -> float:
        """How much of the text's weight lies on the words that start between two of its characters."""
        first, last = self.offsets[:, 0].searchsorted([start, end])
        return float(self.weights[first:last].sum() / self.weights.sum())

    def without_light_ending(self) -> str:
        """A quoted word keeps its paragraph only if it is the heaviest, as in a mail that is passed on."""
        visible = without_markup(self.text)
        unquoted = _QUOTED_LINE.sub(lambda line: " " * len(line[0]), visible)
        heavy = self.offsets[self.weights >= _WORTH_A_PARAGRAPH * self.weights.max()].tolist()
        own_ends = [end for start, end in heavy if unquoted[start:end].strip()]
        end_of_the_last = max([self.offsets[self.weights.argmax(), 1], *own_ends])
        ending = _BLANK_LINE.search(visible, end_of_the_last)
        return visible[: ending.start()] if ending else self.text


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


def without_light_endings(base: ChainModel, texts: Sequence[str]) -> list[str]:
    """Cuts the last paragraphs where the base hardly reads them. What little it reads of a quotation misleads."""
    with_paragraphs = list(filter(_BLANK_LINE.search, texts))
    cut = {weighed.text: weighed.without_light_ending() for weighed in weigh(base, with_paragraphs)}
    return list(map(cut.get, texts, texts))
