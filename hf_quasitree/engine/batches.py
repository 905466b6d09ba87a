"""The batch format from the engine's splitter, for training, which reads every text anew in each epoch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..text.padding import NodeRows
from ..text.vocabulary import OpenVocabulary
from .pieces import Pieces, spell
from .splitting import Splitter


class ChainReader:
    """Gives what a `TextReader` gives, with each text as one chain. The chain encoder reads no `parents`."""

    def __init__(self, vocabulary: OpenVocabulary, limit: int) -> None:
        self.splitter, self.pieces = Splitter(vocabulary, limit, truncate=True), Pieces.of(vocabulary)

    def encode(self, texts: Sequence[str]) -> NodeRows:
        content, spans, bounds = self.splitter.split(texts)
        (pieces, characters), lengths = spell(self.pieces, content, spans), np.diff(bounds)
        positions = np.arange(1, len(spans) + 1) - bounds[:-1].repeat(lengths)
        fields = {"input_ids": pieces[:, 0], "piece_ids": pieces[:, 1:], "character_ids": characters}
        fields |= {"word_positions": positions, "parents": (positions + 1) * (positions < lengths.repeat(lengths))}
        return NodeRows(fields | {"attention_mask": np.ones_like(positions)}, lengths)
