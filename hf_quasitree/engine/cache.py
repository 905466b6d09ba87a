"""The word cache: a fixed number of slots, each with the record of a word that was met lately.

A record is what the model takes from the word alone. It is computed in the same way whenever its word is new, and read
from its slot even the first time, so the cache never changes an answer.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .compiling import inline, kernel
from .lanes import prefetch
from .records import Records, aligned_zeros

_LONGEST_KEY = 104  # In bytes. A longer word is computed each time it is met.
_MOST_CHANCES = 3
_LEAD = 8  # How many words ahead an entry is sent for.
_ENTRY = np.dtype(
    [
        ("next", "i4"),  # The next slot of its bucket, or 0.
        ("bucket", "i4"),
        ("chances", "i4"),  # How often the search for a free slot will pass it by. Each use adds one.
        ("size", "i4"),
        ("turn", "i8"),  # The last call to `find` that used it, which cannot also give it away. 0 if it is empty.
        ("key", "u1", _LONGEST_KEY),
    ]
)


class Cache(NamedTuple):
    """Only one thread may use it at a time. Slot 0 holds no word, and its records are zeros."""

    buckets: np.ndarray
    """The first slot of each, or 0."""
    entries: np.ndarray
    clock: np.ndarray
    """The number of calls to `find`, and the slot that was last given away."""
    records: Records
    sizes: np.ndarray
    """Each word's number of characters, as `character_ids` has them. It is negative for a word with no piece."""
    linear_records: Records
    hashes: np.ndarray
    """The last two are the linear path's."""

    @classmethod
    def empty(cls, slots: int, width: int, linear_width: int) -> Cache:
        rows = slots + 1
        return cls(
            buckets=np.zeros(1 << (2 * slots).bit_length(), np.int32),
            entries=aligned_zeros((rows,), _ENTRY),
            clock=np.zeros(2, np.int64),
            records=Records.zeros(rows, width),
            sizes=np.zeros(rows, np.int8),
            linear_records=Records.zeros(rows, linear_width),
            hashes=np.zeros(rows, np.int64),
        )


def slot_bytes(width: int, linear_width: int) -> int:
    """With up to four buckets, two scales, a size and a hash."""
    return _ENTRY.itemsize + 2 * (width + linear_width) + 33


@kernel
def find(cache: Cache, content: bytes, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each word's slot. Then the slots and the spans of the new words, whose records the caller must now write.

    There must be no more words than slots.
    """
    slots, new_slots = np.empty(len(spans), np.int64), np.empty(len(spans), np.int64)
    new_spans, count = np.empty_like(spans), 0
    buckets, entries, clock = cache[:3]
    clock[0] += 1
    for word in range(len(spans)):  # For now, `slots` holds the words' buckets.
        slots[word] = _hash(content, spans[word, 0], spans[word, 1]) & len(buckets) - 1
        prefetch(buckets, (slots[word],))
    for word in range(len(spans)):
        prefetch(entries, (buckets[slots[min(word + _LEAD, len(spans) - 1)]],))
        start, end, bucket = spans[word, 0], spans[word, 1], slots[word]
        slot = buckets[bucket]
        while slot and not _holds(entries[slot], content, start, end):
            slot = entries[slot].next
        if slot:
            entries[slot].chances = min(entries[slot].chances + 1, _MOST_CHANCES)
        else:
            slot = _free_slot(cache)
            entry = entries[slot]
            entry.next, entry.bucket, entry.size = buckets[bucket], bucket, end - start
            for at in range(min(end - start, _LONGEST_KEY)):
                entry.key[at] = content[start + at]
            buckets[bucket] = new_slots[count] = slot
            new_spans[count, 0], new_spans[count, 1], new_spans[count, 2] = start, end, spans[word, 2]
            count += 1
        slots[word], entries[slot].turn = slot, clock[0]
    return slots, new_slots[:count], new_spans[:count]


@inline
def _hash(content: bytes, start: int, end: int) -> int:
    """FNV-1a."""
    value = 2166136261
    for at in range(start, end):
        value = (value ^ content[at]) * 16777619
    return value ^ value >> 24


@inline
def _holds(entry: np.recarray, content: bytes, start: int, end: int) -> bool:
    if entry.size != end - start or entry.size > _LONGEST_KEY:
        return False
    differences = 0
    for at in range(entry.size):
        differences |= entry.key[at] ^ content[start + at]
    return differences == 0


@inline
def _free_slot(cache: Cache) -> int:
    """Goes round the slots until one has used up its chances, and takes that out of its bucket."""
    buckets, entries, clock = cache[:3]
    while True:
        clock[1] = slot = clock[1] % (len(entries) - 1) + 1
        entry = entries[slot]
        if entry.chances:
            entry.chances -= 1
        elif entry.turn != clock[0]:
            break
    if entry.turn and buckets[entry.bucket] == slot:
        buckets[entry.bucket] = entry.next
    elif entry.turn:
        before = buckets[entry.bucket]
        while entries[before].next != slot:
            before = entries[before].next
        entries[before].next = entry.next
    return slot
