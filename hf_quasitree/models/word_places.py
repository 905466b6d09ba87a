"""What `BatchEncoding.word_ids()` and its like read, and what the stock token-classification pipeline needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..text.padding import NodeRows
from ..text.special_tokens import UNKNOWN_ID


@dataclass
class WordPlaces:
    """Stands in for the tokenizers library's `Encoding` of one row."""

    positions: np.ndarray
    """The row's `word_positions`, without padding."""
    width: int
    """The row's length, with padding."""
    n_sequences: int = 1

    @property
    def word_ids(self) -> list[int | None]:
        words = [position - 1 if position else None for position in self.positions.tolist()]
        return words + [None] * (self.width - len(words))

    def token_to_word(self, node: int) -> int | None:
        return self.word_ids[node]

    def word_to_tokens(self, word: int, sequence: int = 0) -> tuple[int, int] | None:
        nodes = np.flatnonzero(self.positions == word + 1).tolist()
        return (nodes[sequence], nodes[sequence] + 1) if sequence < len(nodes) else None


def places_of(rows: NodeRows, widths: Sequence[int], n_sequences: int) -> list[WordPlaces]:
    """`widths` has each row's number of ids as the caller gets it: more after padding, and none for a blank text."""
    positions = rows.fields["word_positions"]
    places = []
    start = 0
    for length, width in zip(rows.lengths.tolist(), widths, strict=True):
        places.append(WordPlaces(positions[start : start + min(length, width)], width, n_sequences))
        start += length
    return places


def for_the_pipeline(rows: NodeRows, *, is_split: bool) -> None:
    """Change the rows in place, so that the token-classification pipeline reports each word as it was typed.

    The pipeline shows a known token as the vocabulary spells it, and joins it to a word that it touches. It takes an
    unknown one from the text, as a word of its own. So here all words are unknown, and have their first pieces in
    another field. The pipeline also counts the characters of a word that was split already from that word's start.
    """
    fields = rows.fields
    fields["first_piece_ids"] = fields["input_ids"]
    fields["input_ids"] = np.full_like(fields["input_ids"], UNKNOWN_ID)
    if is_split:
        fields["offset_mapping"] -= fields["offset_mapping"][:, :1].copy()
