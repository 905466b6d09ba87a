"""The engine's activations, gates and linear layers, against their equations."""

import numpy as np
import pytest
import torch
from helpers import (
    compiled,
)
from hypothesis import given
from hypothesis import strategies as st

from hf_quasitree.engine import activations, gates
from hf_quasitree.engine.dense import Dense, apply, output_size
from hf_quasitree.engine.jit.lanes import WIDEST, WIDTH, store
from hf_quasitree.engine.jit.lanes import load as load_lanes


@pytest.mark.parametrize(
    ("name", "expected", "inputs"),
    [
        ("exp", np.exp, np.linspace(-40, 40, 50 * WIDTH)),
        ("log", np.log, np.exp(np.linspace(-39, 39, 50 * WIDTH))),
        ("sigmoid", lambda x: np.exp(-np.logaddexp(0, -x)), np.linspace(-200, 200, 500 * WIDTH)),
        ("gelu", lambda x: torch.nn.GELU("tanh")(torch.from_numpy(x)), np.linspace(-50, 50, 500 * WIDTH)),
    ],
)
def test_an_activation_is_right_to_four_digits(name, expected, inputs):
    function, rows = getattr(activations, name), inputs.astype(np.float32).reshape(-1, WIDTH)

    @compiled
    def in_place(rows):
        for row in range(len(rows)):
            store(rows, row, 0, function(load_lanes(rows, row, 0)))

    in_place(rows)
    np.testing.assert_allclose(rows.ravel(), expected(inputs), rtol=5e-5, atol=5e-5 * (name != "exp"))


def test_gates_from_stored_powers_are_those_of_the_equations():
    """Also where two large shares cancel, and where a product of two gates would be too large for a float."""
    random = np.random.default_rng(0)
    shares = random.standard_normal((200, 4 * gates.GATES * WIDTH)) * np.linspace(0, 12, 200)[:, None]
    shares = shares.clip(-17, 17)
    cells = 3 * random.standard_normal((200, WIDTH), np.float32)
    (i, o, u, f), earlier = shares.reshape(200, 4, gates.GATES, WIDTH).transpose(1, 2, 0, 3)[:2]
    i, o, u, f = np.array([i, o, u, f]) + np.roll(earlier, 1, axis=1)
    expected_cells = np.tanh(u) / (1 + np.exp(-i)) + cells / (1 + np.exp(-f))

    @compiled
    def run(exponents, powers, cells, outputs):
        for word in range(len(powers)):
            gates.write_powers(powers, word, exponents, word)
        for word in range(len(powers)):
            cell, output = gates.step(powers, word, (word - 1) % len(powers), 0, WIDTH, load_lanes(cells, word, 0))
            store(cells, word, 0, cell)
            store(outputs, word, 0, output)

    outputs = np.empty_like(cells)
    run(gates.as_exponents(shares.T).T.astype(np.float32, order="C"), np.empty(shares.shape, np.uint16), cells, outputs)
    np.testing.assert_allclose(cells, expected_cells, atol=0.005)
    np.testing.assert_allclose(outputs, np.tanh(expected_cells) / (1 + np.exp(-o)), atol=0.002)


@compiled
def apply_to_all(layer, inputs):
    outputs = np.empty((len(inputs), output_size(layer)), np.float32)
    apply(layer, len(inputs), inputs, 0, outputs, 0)
    return outputs


@given(st.integers(1, 15), st.integers(1, 70), st.integers(1, 70))
def test_a_dense_layer_gives_a_row_the_same_bits_in_any_batch(rows, inputs, outputs):
    random = np.random.default_rng(0)
    x, weight, bias = (
        random.standard_normal(shape, np.float32) for shape in ((rows, inputs), (outputs, inputs), outputs)
    )
    layer, padded = Dense.of(weight, bias), np.pad(x, ((0, 0), (0, -inputs % WIDEST)))
    found = apply_to_all(layer, padded)
    np.testing.assert_allclose(found[:, :outputs], x @ weight.T + bias, atol=1e-4 * inputs)
    assert not found[:, outputs:].any()
    assert np.array_equal(found, np.concatenate([apply_to_all(layer, row[None]) for row in padded]))


def test_a_dense_layer_skips_the_zeros_around_its_weights():
    random = np.random.default_rng(0)
    x = random.standard_normal((7, 256), np.float32)
    weight = np.tril(np.triu(random.standard_normal((128, 256), np.float32)), 64)
    layer = Dense.of(weight)
    assert layer.products <= 128 * (64 + WIDTH)
    np.testing.assert_allclose(apply_to_all(layer, x), x @ weight.T, atol=0.01)


@pytest.mark.parametrize("size", [WIDEST, 4096])
def test_no_sum_of_a_dense_layer_overflows(size):
    for vector in (np.ones((1, size), np.float32), -np.eye(1, size, dtype=np.float32)):
        found = apply_to_all(Dense.of(1e6 * vector), 1e6 * vector)[0, 0]
        assert found == pytest.approx(1e12 * abs(vector).sum(), rel=2e-3)
