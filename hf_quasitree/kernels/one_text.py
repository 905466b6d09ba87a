"""The chain model on one text, in compiled loops. `models/one_text.py` says when they serve, and checks the inputs.

Each function names its plain twin in `layers/`, which trains and is the reference.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from ..code_cache import compiled_once
from ..text.special_tokens import PAD_ID
from ..text.vocabulary import HASH_MULTIPLIER, HASH_PRIME
from .with_numba import sigmoid, tanh

Affine = tuple[np.ndarray, np.ndarray]
"""A layer's weight and its bias, which is empty if it has none."""

_VERSION = crc32(Path(__file__).read_bytes(), crc32(tanh.__qualname__.encode()))  # That name has its file's checksum.
_INPUT, _OUTPUT, _UPDATE = range(3)
_GELU_SCALE = np.float32(np.sqrt(2 / np.pi))
_GELU_CUBE = np.float32(0.044715)


def _kernel(function: Callable[..., Any]) -> Any:
    """Sums may be reordered, or they would not use the processor's vectors."""
    return compiled_once(function, _VERSION, fastmath={"contract", "reassoc"})


@_kernel
def _add(sums: np.ndarray, row: np.ndarray) -> None:
    for column in range(len(sums)):
        sums[column] += row[column]


@_kernel
def _linear(inputs: np.ndarray, layer: Affine) -> np.ndarray:
    weight, bias = layer
    outputs = np.empty((len(inputs), len(weight)), np.float32)
    for output in range(len(weight)):
        for row in range(len(inputs)):
            total = bias[output] if len(bias) else np.float32(0)
            for column in range(inputs.shape[1]):
                total += inputs[row, column] * weight[output, column]
            outputs[row, output] = total
    return outputs


@_kernel
def _add_ngrams(
    sums: np.ndarray, table: np.ndarray, factors: np.ndarray, word: np.ndarray, shortest: int, longest: int
) -> int:
    """Adds the table's rows for a word's n-grams, as `Hasher.ngrams` finds them, and returns their number."""
    count = 0
    for start in range(len(word) - 1):
        if word[start + 1]:
            value = 0
            for size in range(1, longest + 1):
                if start + size <= len(word):
                    value += word[start + size - 1] * factors[size - 1]
                if size >= shortest:
                    _add(sums, table[value % len(table)])
                    count += 1
    return count


@_kernel
def piece_sums(ids: np.ndarray, pieces: np.ndarray, table: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(ids), table.shape[1]), np.float32)
    for word in range(len(ids)):
        _add(sums[word], table[ids[word]])
        for piece in pieces[word]:
            if piece != PAD_ID:
                _add(sums[word], table[piece])
    return sums


@_kernel
def quantized_piece_sums(
    ids: np.ndarray, pieces: np.ndarray, codes: np.ndarray, row_of: np.ndarray, scales: np.ndarray, middle: float
) -> np.ndarray:
    """`QuantizedEmbedding`."""
    half = codes.shape[1]
    sums = np.zeros((len(ids), 2 * half), np.float32)
    for word in range(len(ids)):
        for place in range(1 + pieces.shape[1]):
            piece = pieces[word, place - 1] if place else ids[word]
            if place == 0 or piece != PAD_ID:
                row = codes[row_of[piece]]
                for column in range(half):
                    sums[word, column] += scales[piece] * ((row[column] & 15) - middle)
                    sums[word, half + column] += scales[piece] * ((row[column] >> 4) - middle)
    return sums


@_kernel
def word_vectors(of_pieces: np.ndarray, characters: np.ndarray, ngrams: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """`OpenWords`, from the sums of the words' pieces."""
    size = of_pieces.shape[1]
    vectors = np.zeros((len(of_pieces), size + ngrams.shape[1]), np.float32)
    for word in range(len(of_pieces)):
        _add(vectors[word, :size], of_pieces[word])
        count = _add_ngrams(vectors[word, size:], ngrams, factors, characters[word], 3, 4)
        for column in range(size, vectors.shape[1]):
            vectors[word, column] /= max(count, 1)
    return vectors


@_kernel
def projections(
    vectors: np.ndarray, direct: Affine, hidden: Affine, output: Affine, norm: Affine, epsilon: float
) -> np.ndarray:
    """`WordProjection`."""
    activations = _linear(vectors, hidden)
    for word in range(len(activations)):
        for column in range(activations.shape[1]):
            value = activations[word, column]
            activations[word, column] *= sigmoid(np.float32(2) * _GELU_SCALE * (value + _GELU_CUBE * value**3))
    sums = _linear(vectors, direct)
    deep = _linear(activations, output)
    scales, shifts = norm
    for word in range(len(sums)):
        _add(sums[word], deep[word])
        mean = sums[word].mean()
        deviation = np.sqrt(sums[word].var() + epsilon)
        for column in range(sums.shape[1]):
            sums[word, column] = (sums[word, column] - mean) / deviation * scales[column] + shifts[column]
    return sums


@_kernel
def states(inputs: np.ndarray, node: Affine, parent_forget: Affine, window: Affine, child_forget: Affine) -> np.ndarray:
    """`ChainEncoder`."""
    own = _linear(inputs, node)
    own_forget = _linear(inputs, parent_forget)
    near = _linear(inputs, window)
    near_forget = _linear(inputs, child_forget)
    half = inputs.shape[1] // 2
    outputs = np.empty_like(inputs)
    for backwards in range(2):
        first = backwards * half
        cell = np.zeros(half, np.float32)
        for step in range(len(inputs)):
            word = len(inputs) - 1 - step if backwards else step
            gates = own[word, 3 * first : 3 * (first + half)]
            if step:
                previous = word + 1 if backwards else word - 1
                _add(gates, near[previous, 3 * first :])
                for channel in range(half):
                    cell[channel] *= sigmoid(own_forget[word, first + channel] + near_forget[previous, first + channel])
            for channel in range(half):
                cell[channel] += sigmoid(gates[_INPUT * half + channel]) * tanh(gates[_UPDATE * half + channel])
            for channel in range(half):
                state = sigmoid(gates[_OUTPUT * half + channel]) * tanh(cell[channel])
                outputs[word, first + channel] = 2 * state + inputs[word, first + channel] / 2
    return outputs


@_kernel
def features(
    vectors: np.ndarray, states: np.ndarray, weigh: Affine, embed: Affine, constants: tuple[float, float, float, float]
) -> np.ndarray:
    """`TextPooling`, as `[1, size]`."""
    least_weight, sharpness, exponent_limit, embedding_length = constants
    size = states.shape[1]
    weights = _linear(states, weigh)[:, 0]
    for word in range(len(weights)):
        weights[word] = sigmoid(weights[word]) + least_weight
    total = weights.sum()

    means = np.zeros((1, vectors.shape[1] + 2 * size), np.float32)
    pooled = means[0, vectors.shape[1] :]
    for word in range(len(weights)):
        share = weights[word] / total
        for column in range(vectors.shape[1]):
            means[0, column] += share * vectors[word, column]
        for channel in range(size):
            exponent = min(max(sharpness * states[word, channel], -exponent_limit), exponent_limit)
            pooled[channel] += share * states[word, channel]
            pooled[size + channel] += share * np.exp(np.float32(exponent))
    for channel in range(size, 2 * size):
        pooled[channel] = np.log(pooled[channel]) / sharpness

    embedding = _linear(means, embed)[0]
    squares = 0.0
    for value in embedding:
        squares += value * value
    joined = np.zeros((1, len(embedding) + len(pooled)), np.float32)
    for column in range(len(embedding)):
        joined[0, column] = embedding_length * embedding[column] / max(np.sqrt(squares), 1e-12)
    _add(joined[0, len(embedding) :], pooled)
    return joined


@_kernel
def linear_logits(characters: np.ndarray, table: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """`LinearPath`, as `[1, labels]`."""
    by_words = np.zeros(table.shape[1], np.float32)
    by_characters = np.zeros(table.shape[1], np.float32)
    previous = 0
    for word in characters:
        value = 0
        for place in range(len(word)):
            value += word[place] * factors[place]
        value %= HASH_PRIME
        _add(by_words, table[value % len(table)])
        _add(by_words, table[(HASH_MULTIPLIER * (previous + 1) + value) % len(table)])
        _add_ngrams(by_characters, table, factors, word, 2, 5)
        previous = value

    logits = np.zeros((1, table.shape[1] - 1), np.float32)
    for sums in (by_words, by_characters):
        length = np.sqrt(max(sums[-1], 1))
        for label in range(logits.shape[1]):
            logits[0, label] += sums[label] / length
    return logits
