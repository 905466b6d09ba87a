"""Tables of hashed n-grams: `Hasher` of `layers/ngrams.py`, compiled."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..text.vocabulary import HASH_PRIME, MAX_CHARACTERS
from .checkpoint import Checkpoint
from .jit.decorators import inline, routine
from .jit.lanes import prefetch
from .records import LEAD, Records, add_record, send_for_record


class HashedTable(NamedTuple):
    """Most rows of a linear path are zeros, and those are not kept."""

    row_in: np.ndarray
    """For each bucket its row. Row 0 stands for all those of zeros."""
    rows: Records
    width: int
    factors: np.ndarray
    """The `Hasher`'s."""

    @classmethod
    def of(cls, table: np.ndarray, checkpoint: Checkpoint, owner: str) -> HashedTable:
        is_filled = table.any(axis=1)
        rows = Records.of(np.concatenate([np.zeros_like(table[:1]), table[is_filled]]))
        factors = checkpoint.weight(f"{owner}.hasher.factors", MAX_CHARACTERS)
        return cls((is_filled.cumsum() * is_filled).astype(np.int32), rows, table.shape[1], factors)

    @classmethod
    def empty(cls) -> HashedTable:
        return cls(np.zeros(0, np.int32), Records.zeros(0, 0), 0, np.zeros(0, np.int64))


@routine
def add_ngrams(
    table: HashedTable, characters: np.ndarray, count: int, shortest: int, longest: int, sums: np.ndarray, first: int
) -> None:
    """For the first `count` words, adds the rows of their n-grams to `sums`, from the column `first` on."""
    rows = np.empty(count * MAX_CHARACTERS * longest, np.int64)
    owners = np.empty(len(rows), np.int64)
    ngrams = found = 0
    for word in range(count):
        for start in range(ngram_starts(characters, word)):
            ngram = 0
            for at in range(longest):
                if start + at < MAX_CHARACTERS:
                    ngram += characters[word, start + at] * table.factors[at]
                if at + 1 >= shortest:
                    rows[ngrams] = send_for_bucket(table, ngram)
                    owners[ngrams] = word
                    ngrams += 1
    for at in range(ngrams):
        rows[at] = table.row_in[rows[at]]
    for at in range(ngrams):
        rows[found] = row = rows[at]
        owners[found] = owners[at]
        found += row != 0
    for at in range(-LEAD, found):
        if at + LEAD < found:
            send_for_record(table.rows, rows[at + LEAD], table.width)
        if at >= 0:
            add_record(table.rows, rows[at], table.width, sums, owners[at], first)


@inline
def ngram_starts(characters: np.ndarray, word: int) -> int:
    """An n-gram starts at each character but the last."""
    starts = 0
    for at in range(1, MAX_CHARACTERS):
        starts += characters[word, at] != 0
    return starts


@inline
def word_hash(table: HashedTable, characters: np.ndarray, word: int) -> int:
    value = 0
    for at in range(MAX_CHARACTERS):
        value += characters[word, at] * table.factors[at]
    return value % HASH_PRIME


@inline
def send_for_bucket(table: HashedTable, value: int) -> int:
    """A hash's bucket, whose place in `row_in` it starts to fetch. Without a sign, the division is quicker."""
    bucket = np.int64(np.uint64(value) % np.uint64(len(table.row_in)))
    prefetch(table.row_in, (bucket,))
    return int(bucket)
