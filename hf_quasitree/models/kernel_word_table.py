"""A first layer's products, remembered by word, so that inference on a CPU multiplies each word only once.

Nothing is taken on trust. Every call compares the weights, and every node's vector, with those that the products were
made from, bit for bit. So no change goes unseen, not even one through `.data`, NumPy or a hook.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from .encoder_layers import Linear

try:  # Outside a `try`, transformers would demand numba of everyone who loads a checkpoint.
    import numba
except ImportError as error:
    raise ImportError("The table of products needs numba: run `pip install numba`.") from error

MAX_BYTES = 256 * 2**20
"""For each model. The system commits it only as words are met."""

_TABLES: WeakKeyDictionary[nn.Module, _Table] = WeakKeyDictionary()  # Outside the layer, so never copied or saved.


class Found(NamedTuple):
    products: dict[nn.Module, np.ndarray]
    """For each of the layer's matrices. Row 0 is zeros."""
    rows: np.ndarray
    """Each node's row."""


@contextmanager
def look_up(layer: nn.Module, vectors: Tensor, words: Tensor | None) -> Iterator[Found | None]:
    """Gives None where the table cannot serve: no words, wrapped matrices, too large a batch, or another thread."""
    if words is None or not all(type(part) is Linear and not part._forward_hooks for part in layer.children()):
        yield None
        return
    table = _TABLES.get(layer)
    if table is None or not table.is_made_from(layer):
        table = _TABLES[layer] = _Table(layer, vectors.shape[1])
    if not table.lock.acquire(blocking=False):
        yield None
        return
    try:
        yield table.find(vectors.contiguous(), words.contiguous().numpy())
    finally:
        table.lock.release()


class _Table:
    """Fills as words are met, and starts again when it is full."""

    def __init__(self, layer: nn.Module, input_size: int) -> None:
        self.lock = threading.Lock()
        self.weights = [_bits(weight).copy() for weight in layer.parameters()]
        widths = {part: len(part.get_parameter("weight")) for part in layer.children()}
        capacity = max(1, MAX_BYTES // (4 * (input_size + sum(widths.values()))))
        self.products = {part: np.zeros((capacity, width), np.float32) for part, width in widths.items()}
        self.vectors = np.zeros((capacity, input_size), np.int32)
        self.rows_by_word = np.zeros(0, np.int64)
        self.used = 1

    def is_made_from(self, layer: nn.Module) -> bool:
        weights = list(map(_bits, layer.parameters()))
        same_parts = list(layer.children()) == list(self.products) and len(weights) == len(self.weights)
        return same_parts and all(map(_equal, weights, self.weights))

    def find(self, vectors: Tensor, words: np.ndarray) -> Found | None:
        if (size := words.max() + 1) > len(self.rows_by_word):
            self.rows_by_word = np.pad(self.rows_by_word, (0, size - len(self.rows_by_word)))
        for start in (self.used, 1):
            self.used = start
            rows, new = _assign_rows(
                words, _bits(vectors).reshape(len(words), -1), self.rows_by_word, self.vectors, start
            )
            if len(rows) == len(words):
                if len(new):
                    fresh = vectors[torch.from_numpy(new)]
                    for part, products in self.products.items():
                        products[start : start + len(new)] = part(fresh).numpy()
                self.used += len(new)  # Last, so that an interrupted call leaves no half-written row in use.
                return Found(self.products, rows)
        return None


def _bits(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy().ravel().view(np.int32)


@numba.njit(cache=True, nogil=True)
def _equal(first: np.ndarray, second: np.ndarray) -> bool:
    if len(first) != len(second):
        return False
    difference = np.int32(0)
    for at in range(len(first)):
        difference = np.int32(difference | (first[at] ^ second[at]))
    return difference == 0


@numba.njit(cache=True, nogil=True)
def _assign_rows(
    words: np.ndarray, vectors: np.ndarray, rows_by_word: np.ndarray, known: np.ndarray, used: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's row, and the nodes that took new ones. The rows stop short where the table is full."""
    rows, new, end = np.empty(len(words), np.int64), np.empty(len(words), np.int64), used
    for node, word in enumerate(words):
        row = rows_by_word[word]
        if not (0 < row < end and _equal(known[row], vectors[node])):
            if end == len(known):
                return rows[:node], new[:0]
            row = rows_by_word[word] = end
            known[row], new[end - used] = vectors[node], node
            end += 1
        rows[node] = row
    return rows, new[: end - used]
