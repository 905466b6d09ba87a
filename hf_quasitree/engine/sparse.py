"""A matrix that is mostly zeros, with a compiled product. SciPy has one too, but it is 140 MB to install."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .jit.decorators import kernel


class Sparse(NamedTuple):
    """The three arrays have an element for each entry. Entries at the same place add up."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]

    def __matmul__(self, dense: np.ndarray) -> np.ndarray:
        if len(dense) != self.shape[1]:
            raise ValueError(f"A matrix of shape {self.shape} cannot be multiplied by one of shape {dense.shape}.")
        product = np.zeros((self.shape[0], dense.shape[1]), np.float32)
        _add_products(self.rows, self.columns, self.values, np.ascontiguousarray(dense, np.float32), product)
        return product

    def dense_rows(self, first: int, last: int) -> np.ndarray:
        dense = np.zeros((min(last, self.shape[0]) - first, self.shape[1]), np.float32)
        is_there = (first <= self.rows) & (self.rows < last)
        np.add.at(dense, (self.rows[is_there] - first, self.columns[is_there]), self.values[is_there])
        return dense

    def column_counts(self, rows: np.ndarray) -> np.ndarray:
        """How many entries each column has in these rows."""
        return np.bincount(self.columns[np.isin(self.rows, rows)], minlength=self.shape[1])


@kernel
def _add_products(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray, product: np.ndarray
) -> None:
    for entry in range(len(values)):
        value = values[entry]
        source = dense[columns[entry]]
        target = product[rows[entry]]
        for at in range(len(target)):
            target[at] += value * source[at]
