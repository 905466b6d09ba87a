"""The chain's gates, from stored powers of e.

A gate is a function of `a + b`, the shares of a word and of its neighbour. The records hold `e^-a` and `e^-b`, so that

    sigmoid(a + b) = 1 / (1 + e^-a * e^-b)            tanh(a + b) = 2 * sigmoid(2a + 2b) - 1

and nothing is left to do for a known word but to multiply and divide. The powers are stored times `_CENTRE`, which
brings them into the range that `jit/lanes.py` keeps in 16 bits.
"""

from __future__ import annotations

import math

import numpy as np

from .activations import power_of_two, tanh_as_fraction
from .jit.decorators import inline
from .jit.lanes import WIDTH, Lanes, load, store

INPUT, OUTPUT, UPDATE, FORGET = range(4)
GATES = 4
SHARES = 2 * GATES
"""In one direction: a word's shares of its own gates, and then of the next word's."""
_CENTRE = 2.0**-50
_ONE = _CENTRE**2
"""1, at the scale of a product of two stored powers."""
_LIMIT = 50.0
NO_SHARE = (127 - 50) << 9
"""`_CENTRE` as it is stored, which is the power for a share of 0."""


def as_exponents(shares: np.ndarray) -> np.ndarray:
    """From the rows of a layer that gives the shares for both directions, those of one that gives the powers of 2."""
    by_gate = shares.reshape(4, GATES, -1, *shares.shape[1:]) / -math.log(2)
    by_gate[:, UPDATE] *= 2
    return by_gate.reshape(shares.shape)


@inline
def write_powers(gates: np.ndarray, slot: int, exponents: np.ndarray, row: int) -> None:
    for column in range(0, gates.shape[1], WIDTH):
        store(gates, slot, column, _CENTRE * power_of_two(load(exponents, row, column), _LIMIT))


@inline
def step(gates: np.ndarray, slot: int, previous: int, column: int, size: int, cell: Lanes) -> tuple[Lanes, Lanes]:
    """From the previous word's `c`, this word's `c = i * u + f * c` and its `o * tanh(c)`.

    The first of these lanes' shares is at `column`, and the others follow at distances of `size`.
    """
    admit = _divisor(gates, slot, previous, column + INPUT * size, size)
    update = _divisor(gates, slot, previous, column + UPDATE * size, size) * (1 / _ONE)
    forget = _divisor(gates, slot, previous, column + FORGET * size, size)
    output = _divisor(gates, slot, previous, column + OUTPUT * size, size) * (1 / _ONE)
    cell = (2 * _ONE - _ONE * update) / (admit * update) + _ONE / forget * cell
    above, below = tanh_as_fraction(cell)
    return cell, above / (output * below)


@inline
def _divisor(gates: np.ndarray, slot: int, previous: int, column: int, size: int) -> Lanes:
    """`_ONE` over this is the gate's sigmoid."""
    return load(gates, slot, column) * load(gates, previous, column + GATES * size) + _ONE
