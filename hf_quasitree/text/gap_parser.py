"""The built-in parser apart from its network: from words to features, and from scores to trees. It needs no torch."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np

from .parser import OTHER_PARSERS, Parser
from .special_tokens import SPECIAL_TOKENS, UNKNOWN_ID
from .tree import Tree, TreeKind
from .tree_building import heads_from_splits, split_at_gaps
from .words import Sentence, normalize

SUFFIXES = 1024
SHAPES = 8
_LONGEST_REMEMBERED = 30
_BATCH_WORDS = 2048  # The network's activations then stay in the cache.


class Describer:
    """What the network reads of a word: the rows of the word itself, of its last letters and of its shape."""

    def __init__(self, words: Sequence[str]) -> None:
        self.word_ids = {word: number for number, word in enumerate(words, len(SPECIAL_TOKENS))}
        self._remembered = lru_cache(maxsize=2**16)(self._describe)

    def __call__(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """The three row numbers of each word of the sentences, as `[words, 3]`."""
        words = chain.from_iterable(sentences)
        rows = (self._remembered(word) if len(word) < _LONGEST_REMEMBERED else self._describe(word) for word in words)
        return np.fromiter(chain.from_iterable(rows), dtype=np.int64).reshape(-1, 3)

    def _describe(self, word: str) -> tuple[int, int, int]:
        word = normalize(word)
        lower = word.lower()
        shape = 0
        if word[:1].isupper():
            shape |= 1
        if any(map(str.isdigit, word)):
            shape |= 2
        if "-" in word:
            shape |= 4
        suffix = crc32(lower[-3:].encode(errors="replace")) % SUFFIXES
        return self.word_ids.get(lower, UNKNOWN_ID), suffix, SUFFIXES + shape


class GapParser(Parser):
    """Splits each span at its best gap.

    Args:
        description: The parser's `language`, its `skills`, and the `words` and `relations` that its network knows.
    """

    name = "builtin"

    def __init__(self, description: Mapping[str, Any]) -> None:
        super().__init__(description["language"])
        self.description = description
        self.gives_noun_chunks = "noun_chunks" in description["skills"]

    @abstractmethod
    def _score(self, features: np.ndarray, sentences: np.ndarray) -> Sequence[np.ndarray]:
        """What `ParserNetwork.score` gives, with arrays in place of tensors."""

    def _parse(self, sentences: list[Sentence], kind: TreeKind | None, noun_chunks: bool) -> list[Tree]:
        skills = self.description["skills"]
        if kind == "dependency" and kind not in skills:
            raise ValueError(f"This builtin parser was not taught dependency trees. {OTHER_PARSERS}")
        source = kind
        if kind is not None and kind not in skills:  # Constituents are then made by binarising dependencies.
            source = "dependency"
        trees = []
        start = 0
        words = 0
        for end, sentence in enumerate(sentences, 1):
            words += len(sentence.words)
            if words >= _BATCH_WORDS or end == len(sentences):
                trees += self._parse_batch(sentences[start:end], source, noun_chunks)
                start = end
                words = 0
        return trees if source == kind else [tree.binarize() for tree in trees]

    def _parse_batch(self, sentences: list[Sentence], kind: TreeKind | None, noun_chunks: bool) -> list[Tree]:
        if "describer" not in self._loaded:
            self._loaded["describer"] = Describer(self.description["words"])
        features = self._loaded["describer"]([words for words, _ in sentences])
        numbers = np.arange(len(sentences), dtype=np.int64).repeat([len(words) for words, _ in sentences])
        constituency_gap, dependency_gap, left, chunk, relation = self._score(features, numbers)
        gap_scores = constituency_gap if kind == "constituency" else dependency_gap
        # The scores are rounded, so that gaps which tie are not told apart by the last bits, which depend on the batch.
        ranks = (-gap_scores).round(3).tolist()
        in_chunk = (chunk > 0).tolist() if noun_chunks else []
        head_is_left = []
        relations = []
        if kind == "dependency":
            head_is_left = (left > 0).tolist()
            names = self.description["relations"]
            relations = [names[best] for best in relation.argmax(1).tolist()] if names else []
        trees = []
        end = 0
        for words, offsets in sentences:
            start = end
            end += len(words)
            chunks = in_chunk[start:end] or None
            nodes = split_at_gaps(ranks[start : end - 1])
            if kind == "constituency":
                tree = Tree._unchecked(words, nodes, "constituency", noun_chunks=chunks, offsets=offsets)
            else:
                heads = heads_from_splits(nodes, head_is_left[start:end]) if kind else [0] * len(words)
                tree = Tree.from_heads(words, heads, relations[start:end] or None, noun_chunks=chunks, offsets=offsets)
            trees.append(tree)
        return trees
