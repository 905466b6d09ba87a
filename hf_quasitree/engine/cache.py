"""The word cache: a fixed number of slots, each with the record of a word that was met lately.

A record is what the model takes from the word alone. It is computed in the same way whenever its word is new, and read
from its slot even the first time, so the cache never changes an answer.

Threads share it, and take turns only to borrow slots and to give them back. Nobody can give a borrowed slot away, and a
new word's slot is seen only by the thread that writes it. So no thread waits for another's arithmetic.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .jit.decorators import inline, routine
from .jit.lanes import prefetch
from .jit.locks import acquire, new_lock, release
from .records import LEAD
from .words.segmenting import KEY

_MOST_CHANCES = 3
_WRITTEN = 0
_ENTRY = np.dtype(
    [
        ("key", "i8"),
        ("writer", "i8"),  # The turn that is writing its record, or `_WRITTEN`.
        ("next", "i4"),  # The next slot of its bucket, or 0.
        ("users", "i4"),
        ("chances", "i8"),  # How often the search for a free slot will pass it by. Each use adds one.
    ]
)
INDEX_BYTES = _ENTRY.itemsize + 16
"""For a slot, with up to four buckets."""
_TURN, _HAND, _BORROWED = range(3)


class Index(NamedTuple):
    """Which word each slot holds. Slot 0 holds none."""

    buckets: np.ndarray
    """The first slot of each, or 0."""
    entries: np.ndarray
    counters: np.ndarray
    """The number of loans so far, the slot that was last given away, and the number of slots that are borrowed."""
    lock: int

    @classmethod
    def empty(cls, slots: int) -> Index:
        counters = np.zeros(3, np.int64)
        buckets = np.zeros(1 << (2 * slots).bit_length(), np.int32)
        return cls(buckets, np.zeros(slots + 1, _ENTRY), counters, new_lock(owner=counters))


@routine
def borrow(index: Index, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each word's slot, and the numbers of the words whose records the caller must now write.

    There are no slots at all if other threads may have left too few.
    """
    slots = np.empty(len(spans), np.int64)
    new = np.empty(len(spans), np.int64)
    acquire(index.lock)
    has_room = index.counters[_BORROWED] + len(spans) < len(index.entries)
    count = _find(index, spans, slots, new) if has_room else 0
    release(index.lock)
    return slots[: len(spans) * has_room], new[:count]


@inline
def give_back(index: Index, slots: np.ndarray) -> None:
    """Only once the new words' records are written."""
    freed = 0
    acquire(index.lock)
    for word in range(len(slots)):
        entry = index.entries[slots[word]]
        entry.writer = _WRITTEN
        entry.users -= 1
        freed += entry.users == 0
    index.counters[_BORROWED] -= freed
    release(index.lock)


@inline
def _find(index: Index, spans: np.ndarray, slots: np.ndarray, new: np.ndarray) -> int:
    """Fills `slots` and `new`, and returns the number of new words."""
    buckets, entries, counters, _ = index
    counters[_TURN] = turn = counters[_TURN] + 1
    mask = len(buckets) - 1
    count = taken = 0
    for word in range(len(spans)):
        prefetch(buckets, (spans[word, KEY] & mask,))
    for word in range(len(spans)):
        prefetch(entries, (buckets[spans[min(word + LEAD, len(spans) - 1), KEY] & mask],))
        key = spans[word, KEY]
        slot = buckets[key & mask]
        while slot and (entries[slot].key != key or _WRITTEN != entries[slot].writer != turn):
            slot = entries[slot].next
        if slot:
            entries[slot].chances = min(entries[slot].chances + 1, _MOST_CHANCES)
        else:
            counters[_HAND] = slot = _free_slot(buckets, entries, counters[_HAND])
            entries[slot].key = key
            entries[slot].writer = turn
            entries[slot].next = buckets[key & mask]
            buckets[key & mask] = slot
            new[count] = word
            count += 1
        taken += entries[slot].users == 0
        entries[slot].users += 1
        slots[word] = slot
    counters[_BORROWED] += taken
    return count


@inline
def _free_slot(buckets: np.ndarray, entries: np.ndarray, slot: int) -> int:
    """Goes round from `slot` until an unused one has no chances left, and takes that out of its bucket."""
    while True:
        slot = slot + 1 if slot + 1 < len(entries) else 1
        if entries[slot].chances:
            entries[slot].chances -= 1
        elif not entries[slot].users:
            break
    bucket = entries[slot].key & len(buckets) - 1
    before = buckets[bucket]
    if before == slot:
        buckets[bucket] = entries[slot].next
        return slot
    while before and entries[before].next != slot:  # A slot that was never used is in no bucket.
        before = entries[before].next
    entries[before].next = entries[slot].next
    return slot
