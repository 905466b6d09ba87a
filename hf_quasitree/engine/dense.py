"""Linear layers in 16-bit integers, which a processor multiplies twice as fast as floats.

Sums of integers are exact, so a row's result is the same, to the last bit, whatever rows stand beside it. No sum can
overflow: it is at most the product of two vectors' lengths, and those are scaled to fit.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .activations import rounded
from .compiling import inline, kernel
from .lanes import WIDEST, WIDTH, Sums, add_products, as_floats, in_every_lane, load, no_sums, store, total
from .records import LARGEST, add, aligned_zeros

_WEIGHTS_LENGTH = 65_000
_SCALE, _BIAS = range(2)


class Dense(NamedTuple):
    """Its outputs are filled up with zeros to whole lanes."""

    panels: np.ndarray
    """`[outputs / WIDTH, inputs / 2, 2 * WIDTH]`: each output's weights for two inputs lie side by side."""
    by_output: np.ndarray
    """`[2, outputs]`: the scale of its weights, and its bias."""

    @classmethod
    def of(cls, weight: np.ndarray, bias: np.ndarray | None = None) -> Dense:
        """From `[outputs, inputs]` and `[outputs]`, as torch has them."""
        biases = in_lanes(np.zeros(len(weight)) if bias is None else bias)
        weight = np.pad(in_lanes(weight), ((0, 0), (0, weight.shape[1] % 2)))
        scales = np.maximum(np.linalg.norm(weight, axis=1) / _WEIGHTS_LENGTH, np.abs(weight).max(1) / LARGEST) + 1e-30
        return _in_panels(np.rint(weight / scales[:, None]), np.array([scales, biases], np.float32))

    def __reduce__(self) -> tuple[Any, ...]:
        """The panels suit this processor, so the one that receives the layer lays them out anew."""
        count, pairs, _ = self.panels.shape
        weights = self.panels.reshape(count, pairs, WIDTH, 2).transpose(0, 2, 1, 3).reshape(count * WIDTH, 2 * pairs)
        return _in_panels, (weights, self.by_output)


def _in_panels(weights: np.ndarray, by_output: np.ndarray) -> Dense:
    """From whole numbers, `[outputs, inputs]`."""
    count, pairs = len(weights) // WIDTH, weights.shape[1] // 2
    panels = aligned_zeros((count, pairs, 2 * WIDTH), np.int16)
    panels[:] = weights.reshape(count, WIDTH, pairs, 2).transpose(0, 2, 1, 3).reshape(panels.shape)
    return Dense(panels, by_output)


def in_lanes(rows: np.ndarray, parts: int = 1) -> np.ndarray:
    """Cuts the rows into equal parts, and adds rows of zeros to each until it fills whole lanes."""
    by_part = rows.reshape(parts, -1, *rows.shape[1:])
    zeros = np.zeros((parts, -by_part.shape[1] % WIDEST, *rows.shape[1:]), rows.dtype)
    return np.concatenate([by_part, zeros], axis=1).reshape(-1, *rows.shape[1:])


@kernel
def apply(layer: Dense, inputs: np.ndarray) -> np.ndarray:
    outputs = np.zeros((len(inputs), layer.by_output.shape[1]), np.float32)
    add_applied(layer, inputs, outputs)
    return outputs


@kernel
def add_applied(layer: Dense, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """`inputs` fill whole lanes. Six rows at a time share each load of a weight, and any others go one by one."""
    whole, scales = np.empty(inputs.shape, np.int16), np.empty(len(inputs), np.float32)
    for row in range(len(inputs)):
        scales[row] = max(length(inputs, row), 1e-9) / (LARGEST - 1)
        for column in range(0, inputs.shape[1], WIDTH):
            store(whole, row, column, rounded(load(inputs, row, column) * (1 / scales[row])))
    in_sixes = len(inputs) // 6 * 6
    for number, panel in enumerate(layer.panels):
        for row in range(0, in_sixes, 6):
            a = b = c = d = e = f = no_sums()
            for pair in range(len(panel)):
                a = add_products(a, panel, whole, row, pair)
                b = add_products(b, panel, whole, row + 1, pair)
                c = add_products(c, panel, whole, row + 2, pair)
                d = add_products(d, panel, whole, row + 3, pair)
                e = add_products(e, panel, whole, row + 4, pair)
                f = add_products(f, panel, whole, row + 5, pair)
            for own_row, sums in enumerate((a, b, c, d, e, f), row):
                _finish(layer, sums, scales[own_row], outputs, own_row, number * WIDTH)
        for row in range(in_sixes, len(inputs)):
            sums = no_sums()
            for pair in range(len(panel)):
                sums = add_products(sums, panel, whole, row, pair)
            _finish(layer, sums, scales[row], outputs, row, number * WIDTH)


@inline
def _finish(layer: Dense, sums: Sums, scale: float, outputs: np.ndarray, row: int, column: int) -> None:
    products = as_floats(sums) * scale * load(layer.by_output, _SCALE, column)
    add(outputs, row, column, products + load(layer.by_output, _BIAS, column))


@inline
def length(rows: np.ndarray, row: int) -> float:
    squares = in_every_lane(0)
    for column in range(0, rows.shape[1], WIDTH):
        squares += load(rows, row, column) * load(rows, row, column)
    return np.sqrt(total(squares))
