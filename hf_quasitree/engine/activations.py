"""Functions of `Lanes`, each right to about four digits."""

from __future__ import annotations

import math

from .jit.decorators import inline
from .jit.lanes import ROUNDER, Lanes, doubled, to_bits

_LIMIT = 40.0  # The product of two such powers still fits in a float.
_LN2 = math.log(2)
_SATURATED = 5.2
_ONE, _DOUBLING = 127.0 * 2**23, 2.0**23  # The bits of 1.0, and what doubling a float adds to its bits.


@inline
def exp(x: Lanes) -> Lanes:
    """`x` is kept within 40, as `TextPooling` keeps it."""
    return power_of_two(x * (1 / _LN2), _LIMIT / _LN2)


@inline
def power_of_two(x: Lanes, limit: float) -> Lanes:
    """`2^n * 2^r`, with a polynomial for the remainder `r`. `x` is kept within the limit."""
    x = min(max(x, -limit), limit)
    times = x + ROUNDER
    r = x - (times - ROUNDER)
    square = r * r
    return doubled((1 + 0.6931242 * r) + square * ((0.2402410 + 0.0559064 * r) + 0.0095829 * square), times)


@inline
def log(x: Lanes) -> Lanes:
    """A float's bits are nearly its logarithm. One step of Halley's method does the rest."""
    guess = (to_bits(x) - _ONE) * (_LN2 / _DOUBLING) + 0.03
    power = exp(guess)
    return guess + 2 * (x - power) / (x + power)


@inline
def precise_sigmoid(x: Lanes) -> Lanes:
    """Slower than `sigmoid`, but right to four digits also where it is near 0."""
    return 1 / (1 + exp(0 - x))


@inline
def sigmoid(x: Lanes) -> Lanes:
    above, below = tanh_as_fraction(0.5 * x)
    return 0.5 + 0.5 * above / below


@inline
def gated_tanh(gate: Lanes, x: Lanes) -> Lanes:
    """`sigmoid(gate) * tanh(x)`, with one division."""
    gate_above, gate_below = tanh_as_fraction(0.5 * gate)
    above, below = tanh_as_fraction(x)
    return (gate_above + gate_below) * above / ((gate_below + gate_below) * below)


@inline
def gelu(x: Lanes) -> Lanes:
    """In its tanh form."""
    return x * precise_sigmoid(x * (1.5957691 + 0.0713548 * x * x))


@inline
def tanh_as_fraction(x: Lanes) -> tuple[Lanes, Lanes]:
    """The fraction of these degrees with the least greatest error, which is 0.00005."""
    x = min(max(x, -_SATURATED), _SATURATED)
    square = x * x
    return x * (1572.92887 + square * (158.973721 + square)), 1573.297492 + square * (682.362893 + square * 19.571743)
