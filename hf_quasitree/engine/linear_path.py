"""The linear path, compiled. `layers/linear_path.py` describes it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..text.vocabulary import HASH_MULTIPLIER
from .dense import new_rows
from .jit.decorators import inline, routine
from .jit.lanes import WIDTH, load
from .ngrams import HashedTable, add_ngrams, send_for_bucket, word_hash
from .records import LEAD, Records, add, add_record, clear, send_for_record, write


class LinearRecords(NamedTuple):
    sums: Records
    """The table's row for the word itself, and then the sum of the rows for its character n-grams."""
    hashes: np.ndarray

    @classmethod
    def zeros(cls, rows: int, table: HashedTable) -> LinearRecords:
        return cls(Records.zeros(rows, 2 * _part_size(table)), np.zeros(rows, np.int64))


@routine
def write_linear_records(
    table: HashedTable, characters: np.ndarray, count: int, records: LinearRecords, slots: np.ndarray
) -> None:
    """For the first `count` words."""
    sums = new_rows(count, 2 * _part_size(table))
    buckets = np.empty(count, np.int64)
    for word in range(count):
        records.hashes[slots[word]] = own = word_hash(table, characters, word)
        buckets[word] = send_for_bucket(table, own)
        send_for_record(records.sums, slots[word], sums.shape[1])
        clear(sums, word, 0, sums.shape[1])
    add_ngrams(table, characters, count, 2, 5, sums, _part_size(table))
    for word in range(count):
        add_record(table.rows, table.row_in[buckets[word]], table.width, sums, word, 0)
        write(records.sums, slots[word], sums, word, 0)


@routine
def add_linear_logits(
    table: HashedTable, records: LinearRecords, slots: np.ndarray, bounds: np.ndarray, factor: float, logits: np.ndarray
) -> None:
    """A row's last column is its IDF squared. The texts' words are `slots[bounds[0] : bounds[-1]]`."""
    sums = new_rows(1, 2 * _part_size(table))
    pairs = _rows_of_pairs(table, records.hashes, slots, bounds)
    for text in range(len(bounds) - 1):
        clear(sums, 0, 0, sums.shape[1])
        for word in range(bounds[text], bounds[text + 1]):
            send_for_record(records.sums, slots[min(word + 2 * LEAD, bounds[-1] - 1)], sums.shape[1])
            add_record(records.sums, slots[word], sums.shape[1], sums, 0, 0)
            if pairs[word - bounds[0]]:
                add_record(table.rows, pairs[word - bounds[0]], table.width, sums, 0, 0)
        for part in range(0, sums.shape[1], _part_size(table)):
            scale = factor / math.sqrt(max(sums[0, part + table.width - 1], 1))
            for column in range(0, table.width - 1, WIDTH):
                add(logits, text, column, scale * load(sums, 0, part + column))


@routine
def _rows_of_pairs(table: HashedTable, hashes: np.ndarray, slots: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Each word's row with the word before it. Each step is done for all words, so that their waits overlap."""
    pairs = np.empty(bounds[-1] - bounds[0], np.int64)
    for word in range(len(pairs)):
        pairs[word] = hashes[slots[bounds[0] + word]]
    for text in range(len(bounds) - 1):
        previous = 0
        for word in range(bounds[text] - bounds[0], bounds[text + 1] - bounds[0]):
            own = pairs[word]
            pairs[word] = send_for_bucket(table, HASH_MULTIPLIER * (previous + 1) + own)
            previous = own
    for word in range(len(pairs)):
        pairs[word] = table.row_in[pairs[word]]
        send_for_record(table.rows, pairs[word], table.width)
    return pairs


@inline
def _part_size(table: HashedTable) -> int:
    return (table.width + WIDTH - 1) // WIDTH * WIDTH
