"""Running a model over encoded rows in batches of similar length, so that little of its work is padding."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from .padding import row_cost


def batches_by_length(lengths: np.ndarray, budget: int, *, pairs: bool = False) -> Iterator[np.ndarray]:
    """The numbers of rows of similar length, whose `row_cost` is at most `budget` unless one row's is more."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        size = max(1, budget // row_cost(lengths[order[start]], pairs))
        yield order[start : start + size]
        start += size


def joined_in_order(results: Sequence[np.ndarray], batches: Sequence[np.ndarray]) -> np.ndarray:
    """One array from an array for each of the `batches`, with its rows back in their first order."""
    return np.concatenate(results)[np.concatenate(batches).argsort()]


def listed_in_order(results: Sequence[np.ndarray], batches: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The same as a list of rows, for batches that differ in width."""
    rows = list(chain.from_iterable(results))
    return [rows[place] for place in np.concatenate(batches).argsort()]
