"""The linear path, compiled. `layers/linear_path.py` describes it.

A word's record is the table's row for the word itself, and then the sum of the rows for its character n-grams.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..text.vocabulary import HASH_MULTIPLIER, HASH_PRIME, MAX_CHARACTERS
from .cache import Cache
from .checkpoint import Checkpoint
from .compiling import inline, kernel
from .lanes import WIDTH, load
from .records import Records, add, add_records, write


class HashedTable(NamedTuple):
    rows: Records
    factors: np.ndarray
    """The `Hasher`'s."""

    @classmethod
    def of(cls, rows: np.ndarray, checkpoint: Checkpoint, owner: str) -> HashedTable:
        return cls(Records.of(rows), checkpoint.weight(f"{owner}.hasher.factors", MAX_CHARACTERS))

    @classmethod
    def empty(cls) -> HashedTable:
        return cls(Records.zeros(0, 0), np.zeros(0, np.int64))


@kernel
def add_ngrams(
    table: HashedTable, characters: np.ndarray, sizes: tuple[int, int], sums: np.ndarray, first_column: int
) -> None:
    """Adds the rows for each word's n-grams, from the shorter to the longer of `sizes`, as `Hasher` finds them."""
    (shortest, longest), count = sizes, 0
    rows, owners = np.empty(characters.size * longest, np.int64), np.empty(characters.size * longest, np.int64)
    for word in range(len(characters)):
        for start in range(MAX_CHARACTERS - 1):
            ngram = 0
            for size in range(1, longest + 1 if characters[word, start + 1] else 0):
                if start + size <= MAX_CHARACTERS:
                    ngram += characters[word, start + size - 1] * table.factors[size - 1]
                if size >= shortest:
                    rows[count], owners[count] = _row(table, ngram), word
                    count += 1
    add_records(table.rows, rows[:count], owners, sums, first_column)


@kernel
def write_records(table: HashedTable, characters: np.ndarray, cache: Cache, slots: np.ndarray) -> None:
    records, hashes = cache.linear_records, cache.hashes
    sums, rows = np.zeros((len(slots), records.values.shape[1]), np.float32), np.empty(len(slots), np.int64)
    for word, slot in enumerate(slots):
        value = 0
        for at in range(MAX_CHARACTERS):
            value += characters[word, at] * table.factors[at]
        hashes[slot] = value % HASH_PRIME
        rows[word] = _row(table, hashes[slot])
    add_records(table.rows, rows, np.arange(len(slots)), sums, 0)
    add_ngrams(table, characters, (2, 5), sums, sums.shape[1] // 2)
    write(records, slots, sums)


@kernel
def add_logits(
    table: HashedTable, cache: Cache, slots: np.ndarray, bounds: np.ndarray, logits: np.ndarray, labels: int
) -> None:
    """A row's column after the `labels` is its IDF squared."""
    pairs, owners = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64)
    for text in range(len(logits)):
        previous = 0
        for word in range(bounds[text] - bounds[0], bounds[text + 1] - bounds[0]):
            own = cache.hashes[slots[word]]
            pairs[word], owners[word] = _row(table, HASH_MULTIPLIER * (previous + 1) + own), text
            previous = own
    sums = np.zeros((len(logits), cache.linear_records.values.shape[1]), np.float32)
    add_records(cache.linear_records, slots, owners, sums, 0)
    add_records(table.rows, pairs, owners, sums, 0)
    for text in range(len(logits)):
        for part in (0, sums.shape[1] // 2):
            scale = 1 / np.sqrt(max(sums[text, part + labels], 1))
            for column in range(0, labels, WIDTH):
                add(logits, text, column, scale * load(sums, text, part + column))


@inline
def _row(table: HashedTable, value: int) -> np.intp:
    """Without a sign, the division is quicker."""
    return np.intp(np.uintp(value) % np.uintp(len(table.rows.scales)))
