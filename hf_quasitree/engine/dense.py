"""Linear layers in 16-bit integers, which a processor multiplies twice as fast as floats.

Sums of integers are exact, so a row's result is the same, to the last bit, whatever rows stand beside it. No sum can
overflow: it is at most the product of two vectors' lengths, and those are scaled to fit.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .jit.decorators import inline, routine
from .jit.lanes import WIDEST, WIDTH, Sums, add_products, as_floats, in_every_lane, load, no_sums, store, total
from .records import LARGEST, aligned_zeros, whole_lanes

BLOCK = 48
"""So many rows are computed together, and all that they need stays in the processor's cache."""
_WEIGHTS_LENGTH = 65_000
_SCALE, _BIAS = range(2)


class Dense(NamedTuple):
    """Its inputs and its outputs are filled up with zeros to whole lanes."""

    panels: np.ndarray
    """`[outputs / WIDTH, inputs / 2, 2 * WIDTH]`: each output's weights for two inputs lie side by side."""
    used: np.ndarray
    """`[outputs / WIDTH, 2]`: from which pair of inputs to which a panel has weights. The zeros around are skipped."""
    by_output: np.ndarray
    """`[2, outputs]`: the scale of its weights, and its bias."""

    @classmethod
    def of(cls, weight: np.ndarray, bias: np.ndarray | None = None) -> Dense:
        """From `[outputs, inputs]` and `[outputs]`, as torch has them."""
        biases = in_lanes(np.zeros(len(weight)) if bias is None else bias)
        weight = np.pad(in_lanes(weight), ((0, 0), (0, whole_lanes(weight.shape[1]) - weight.shape[1])))
        scales = np.maximum(np.linalg.norm(weight, axis=1) / _WEIGHTS_LENGTH, np.abs(weight).max(1) / LARGEST) + 1e-30
        return _in_panels(np.rint(weight / scales[:, None]), np.array([scales, biases], np.float32))

    def __reduce__(self) -> tuple[Any, ...]:
        """The panels suit this processor, so the one that receives the layer lays them out anew."""
        count, pairs, _ = self.panels.shape
        weights = self.panels.reshape(count, pairs, WIDTH, 2).transpose(0, 2, 1, 3).reshape(count * WIDTH, 2 * pairs)
        return _in_panels, (weights, self.by_output)

    @property
    def products(self) -> int:
        """The multiplications that a row takes."""
        return int(2 * WIDTH * np.diff(self.used).sum())


def _in_panels(weights: np.ndarray, by_output: np.ndarray) -> Dense:
    """From whole numbers, `[outputs, inputs]`."""
    count = len(weights) // WIDTH
    pairs = weights.shape[1] // 2
    panels = aligned_zeros((count, pairs, 2 * WIDTH), np.int16)
    panels[:] = weights.reshape(count, WIDTH, pairs, 2).transpose(0, 2, 1, 3).reshape(panels.shape)
    is_used = np.count_nonzero(panels, axis=2) > 0
    ends = (pairs - is_used[:, ::-1].argmax(axis=1)) * is_used.any(axis=1)
    return Dense(panels, np.column_stack([is_used.argmax(axis=1), ends]), by_output)


def in_lanes(rows: np.ndarray, parts: int = 1) -> np.ndarray:
    """Cuts the rows into equal parts, and adds rows of zeros to each until it fills whole lanes."""
    by_part = rows.reshape(parts, -1, *rows.shape[1:])
    zeros = np.zeros((parts, -by_part.shape[1] % WIDEST, *rows.shape[1:]), rows.dtype)
    return np.concatenate([by_part, zeros], axis=1).reshape(-1, *rows.shape[1:])


@inline
def input_size(layer: Dense) -> int:
    return 2 * layer.panels.shape[1]


@inline
def output_size(layer: Dense) -> int:
    return layer.by_output.shape[1]


@routine
def new_rows(count: int, width: int) -> np.ndarray:
    return np.empty((count, width), np.float32)


@routine
def apply(
    layer: Dense, count: int, inputs: np.ndarray, first_input: int, outputs: np.ndarray, first_output: int
) -> None:
    """For the first `count` rows. It reads from the column `first_input` on, and writes from `first_output` on."""
    size = input_size(layer)
    whole = np.empty((count, size), np.int16)
    scales = new_rows(count, 1)
    for row in range(count):
        scales[row, 0] = max(length(inputs, row, first_input, first_input + size), 1e-9) / (LARGEST - 1)
        factor = 1 / scales[row, 0]
        for column in range(0, size, WIDTH):
            store(whole, row, column, load(inputs, row, first_input + column) * factor)
    in_sixes = count - count % 6  # Six rows share each load of a weight. Any others go one by one.
    for panel in range(len(layer.panels)):
        pairs = range(layer.used[panel, 0], layer.used[panel, 1])
        for row in range(0, in_sixes, 6):
            a = b = c = d = e = f = no_sums()
            for pair in pairs:
                a = add_products(a, layer.panels, panel, whole, row, pair)
                b = add_products(b, layer.panels, panel, whole, row + 1, pair)
                c = add_products(c, layer.panels, panel, whole, row + 2, pair)
                d = add_products(d, layer.panels, panel, whole, row + 3, pair)
                e = add_products(e, layer.panels, panel, whole, row + 4, pair)
                f = add_products(f, layer.panels, panel, whole, row + 5, pair)
            column = first_output + panel * WIDTH
            store(outputs, row, column, _finished(layer, panel, a, scales[row, 0]))
            store(outputs, row + 1, column, _finished(layer, panel, b, scales[row + 1, 0]))
            store(outputs, row + 2, column, _finished(layer, panel, c, scales[row + 2, 0]))
            store(outputs, row + 3, column, _finished(layer, panel, d, scales[row + 3, 0]))
            store(outputs, row + 4, column, _finished(layer, panel, e, scales[row + 4, 0]))
            store(outputs, row + 5, column, _finished(layer, panel, f, scales[row + 5, 0]))
        for row in range(in_sixes, count):
            sums = no_sums()
            for pair in pairs:
                sums = add_products(sums, layer.panels, panel, whole, row, pair)
            store(outputs, row, first_output + panel * WIDTH, _finished(layer, panel, sums, scales[row, 0]))


@inline
def _finished(layer: Dense, panel: int, sums: Sums, scale: float) -> Any:
    products = as_floats(sums) * scale * load(layer.by_output, _SCALE, panel * WIDTH)
    return products + load(layer.by_output, _BIAS, panel * WIDTH)


@inline
def length(rows: np.ndarray, row: int, first: int, last: int) -> float:
    squares = in_every_lane(0)
    for column in range(first, last, WIDTH):
        values = load(rows, row, column)
        squares += values * values
    return math.sqrt(total(squares))
