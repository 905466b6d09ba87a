"""Tables in 16 bits a number, which halves the wait for their rows."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .jit.decorators import inline
from .jit.lanes import WIDEST, WIDTH, Lanes, in_every_lane, largest, load, prefetch, store

LARGEST = 32_767
LEAD = 8
"""How many rows ahead one is sent for."""
_CACHE_LINE = 64
_ROWS_AT_ONCE = 1024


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
        for first in range(0, len(table), _ROWS_AT_ONCE):  # So that no second copy of a large table is made.
            part = slice(first, first + _ROWS_AT_ONCE)
            records.scales[part] = np.abs(table[part]).max(axis=1, initial=1e-9) / LARGEST
            records.values[part, : table.shape[1]] = np.rint(table[part] / records.scales[part, None])
        return records


def whole_lanes(size: int) -> int:
    return size + -size % WIDEST


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that starts on a cache line. The system gives it memory only as it is written to."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


@inline
def write(records: Records, slot: int, rows: np.ndarray, row: int, first: int) -> None:
    """From the column `first` on."""
    most = in_every_lane(1e-9)
    for column in range(0, records.values.shape[1], WIDTH):
        values = load(rows, row, first + column)
        most = max(most, max(values, 0 - values))
    scale = largest(most) / LARGEST
    records.scales[slot] = scale
    for column in range(0, records.values.shape[1], WIDTH):
        store(records.values, slot, column, load(rows, row, first + column) * (1 / scale))


@inline
def read(records: Records, slot: int, column: int) -> Lanes:
    return load(records.values, slot, column) * records.scales[np.uintp(slot)]


@inline
def send_for(rows: np.ndarray, row: int, first: int, count: int) -> None:
    """Starts to fetch so many 16-bit numbers of a row, from the column `first` on."""
    for column in range(0, count, _CACHE_LINE // 2):
        prefetch(rows, (row, first + column))


@inline
def add(rows: np.ndarray, row: int, column: int, values: Lanes) -> None:
    store(rows, row, column, load(rows, row, column) + values)


@inline
def clear(rows: np.ndarray, row: int, first: int, last: int) -> None:
    for column in range(first, last, WIDTH):
        store(rows, row, column, in_every_lane(0))


@inline
def add_record(records: Records, slot: int, width: int, sums: np.ndarray, row: int, first: int) -> None:
    """Adds the first `width` numbers of a record to a row of `sums` from the column `first` on."""
    scale = records.scales[slot]
    for column in range(0, width, WIDTH):
        add(sums, row, first + column, scale * load(records.values, slot, column))


@inline
def send_for_record(records: Records, slot: int, width: int) -> None:
    prefetch(records.scales, (slot,))
    send_for(records.values, slot, 0, width)
