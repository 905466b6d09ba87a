"""Functions of `Lanes`, each right to about four digits."""

from __future__ import annotations

import math

from .compiling import inline
from .lanes import Lanes, from_bits, to_bits

_LIMIT = 40.0  # The product of two such powers still fits in a float.
_LN2 = math.log(2)
_ROUNDER = 1.5 * 2**23  # A float of this size has no digits left for a fraction.
_SATURATED = 5.2
_ONE, _DOUBLING = 127.0 * 2**23, 2.0**23  # The bits of 1.0, and what doubling a float adds to its bits.


@inline
def rounded(x: Lanes) -> Lanes:
    return (x + _ROUNDER) - _ROUNDER


@inline
def exp(x: Lanes) -> Lanes:
    """`2^n * 2^r`, with a polynomial for the remainder `r`. `x` is kept within 40, as `TextPooling` keeps it."""
    power = min(max(x, -_LIMIT), _LIMIT) * (1 / _LN2)
    whole = rounded(power)
    r = power - whole
    return from_bits(whole * _DOUBLING + _ONE) * (
        1 + r * (0.6931242 + r * (0.2402410 + r * (0.0559064 + r * 0.0095829)))
    )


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
    above, below = _tanh_as_fraction(0.5 * x)
    return 0.5 + 0.5 * above / below


@inline
def gated_tanh(gate: Lanes, x: Lanes) -> Lanes:
    """`sigmoid(gate) * tanh(x)`, with one division."""
    gate_above, gate_below = _tanh_as_fraction(0.5 * gate)
    above, below = _tanh_as_fraction(x)
    return (gate_above + gate_below) * above / ((gate_below + gate_below) * below)


@inline
def gelu(x: Lanes) -> Lanes:
    """In its tanh form."""
    return x * precise_sigmoid(x * (1.5957691 + 0.0713548 * x * x))


@inline
def _tanh_as_fraction(x: Lanes) -> tuple[Lanes, Lanes]:
    """The fraction of these degrees with the least greatest error, which is 0.00005."""
    x = min(max(x, -_SATURATED), _SATURATED)
    square = x * x
    return x * (1572.92887 + square * (158.973721 + square)), 1573.297492 + square * (682.362893 + square * 19.571743)
