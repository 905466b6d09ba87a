"""Trees that follow the order of the words. On them a Quasi-TreeLSTM is a QRNN (Bradbury et al. 2017)."""

from __future__ import annotations

import sys
from functools import lru_cache

from .parser import Parser
from .tree import Tree, TreeKind
from .tree_building import Nodes, split_at_gaps
from .words import Sentence


class ChainParser(Parser):
    """Each word's parent is the next word of its sentence. It needs no model, and suits any language."""

    name = "chain"
    max_sentence_words = sys.maxsize
    gives_noun_chunks = False

    def _parse(self, sentences: list[Sentence], kind: TreeKind | None, noun_chunks: bool) -> list[Tree]:
        kind = kind or "dependency"
        return [Tree._unchecked(words, _chain(len(words), kind), kind, offsets=offsets) for words, offsets in sentences]


@lru_cache(maxsize=256)
def _chain(size: int, kind: TreeKind) -> Nodes:
    if kind == "constituency":  # Each phrase is the one before it and one more word.
        return split_at_gaps(range(size - 1, 0, -1))
    return Nodes([*range(2, size + 1), 0], list(range(1, size + 1)), [None] * size)
