"""Tables in 16 bits a number. Most of the engine's time goes on waiting for rows from memory, and this halves it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .activations import rounded
from .compiling import inline, kernel
from .lanes import WIDEST, WIDTH, Lanes, in_every_lane, largest, load, prefetch, store

LARGEST = 32_767
_CACHE_LINE = 64
_LEAD = 8
_ROWS_AT_ONCE = 8192


class Records(NamedTuple):
    """Row `n` holds `scales[n] * values[n]`, and fills whole lanes."""

    values: np.ndarray
    scales: np.ndarray

    @classmethod
    def zeros(cls, rows: int, width: int) -> Records:
        return cls(aligned_zeros((rows, whole_lanes(width)), np.int16), np.zeros(rows, np.float32))

    @classmethod
    def of(cls, table: np.ndarray) -> Records:
        records = cls.zeros(*table.shape)
        padding = ((0, 0), (0, -table.shape[1] % WIDEST))
        for first in range(0, len(table), _ROWS_AT_ONCE):  # So that no second copy of a large table is made.
            rows = np.pad(table[first : first + _ROWS_AT_ONCE], padding)
            write(records, first + np.arange(len(rows)), rows)
        return records


def whole_lanes(size: int) -> int:
    return size + -size % WIDEST


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that starts on a cache line. The system gives it memory only as it is written to."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


@kernel
def write(records: Records, slots: np.ndarray, rows: np.ndarray) -> None:
    for row, slot in enumerate(slots):
        most = in_every_lane(1e-9)
        for column in range(0, rows.shape[1], WIDTH):
            values = load(rows, row, column)
            most = max(most, max(values, 0 - values))
            prefetch(records.values, (slot, column))
        scale = largest(most) / LARGEST
        records.scales[slot] = scale
        for column in range(0, rows.shape[1], WIDTH):
            store(records.values, slot, column, rounded(load(rows, row, column) * (1 / scale)))


@inline
def read(records: Records, slot: int, column: int) -> Lanes:
    return load(records.values, slot, column) * records.scales[np.uintp(slot)]


@inline
def read_ahead(records: Records, slot: int, column: int, later_slot: int) -> Lanes:
    """Also starts to fetch the same columns of a row that will be read soon."""
    prefetch(records.values, (later_slot, column))
    return read(records, slot, column)


@inline
def add(rows: np.ndarray, row: int, column: int, values: Lanes) -> None:
    store(rows, row, column, load(rows, row, column) + values)


@inline
def add_records(records: Records, slots: np.ndarray, owners: np.ndarray, sums: np.ndarray, first_column: int) -> None:
    """Adds the record in each of `slots` to the row of `sums` that owns it. They lie far apart, so we read ahead."""
    for at in range(len(slots)):
        later = slots[min(at + _LEAD, len(slots) - 1)]
        prefetch(records.scales, (later,))
        for column in range(0, records.values.shape[1], WIDTH):
            add(sums, owners[at], first_column + column, read_ahead(records, slots[at], column, later))
