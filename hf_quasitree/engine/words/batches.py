"""The batch format from the engine's splitter, for training, which reads every text anew in each epoch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...text.padding import NodeRows
from ...text.vocabulary import MAX_CHARACTERS, MAX_PIECES, OpenVocabulary
from ..jit.decorators import kernel
from .pieces import Pieces, write_ids
from .segmenting import END, START
from .spelling import new_speller
from .splitter import Splitter, Words


class ChainReader:
    """Gives what a `TextReader` gives, with each text as one chain. The chain encoder reads no `parents`."""

    def __init__(self, vocabulary: OpenVocabulary, limit: int) -> None:
        self.splitter = Splitter(vocabulary, limit, truncate=True)
        self.pieces = Pieces.of(vocabulary)

    def encode(self, texts: Sequence[str]) -> NodeRows:
        words = self.splitter.split(texts)
        ids, characters = ids_of(self.pieces, words)
        lengths = np.diff(words.bounds)
        positions = np.arange(1, len(ids) + 1) - words.bounds[:-1].repeat(lengths)
        fields = {
            "input_ids": ids[:, 0],
            "piece_ids": ids[:, 1:],
            "character_ids": characters,
            "word_positions": positions,
            "parents": (positions + 1) * (positions < lengths.repeat(lengths)),
            "attention_mask": np.ones_like(positions),
        }
        return NodeRows(fields, lengths)


def ids_of(pieces: Pieces, words: Words) -> tuple[np.ndarray, np.ndarray]:
    """`[words, MAX_PIECES]` and `[words, MAX_CHARACTERS]`: each word's pieces and its characters."""
    ids = np.empty((len(words.spans), MAX_PIECES), np.int64)
    characters = np.empty((len(words.spans), MAX_CHARACTERS), np.int64)
    _write_all(pieces, words.codes, words.spans, ids, characters)
    return ids, characters


@kernel
def _write_all(pieces: Pieces, codes: np.ndarray, spans: np.ndarray, ids: np.ndarray, characters: np.ndarray) -> None:
    speller = new_speller(pieces.style)
    for word in range(len(spans)):
        write_ids(pieces, speller, codes, spans[word, START], spans[word, END], ids[word], characters[word])
