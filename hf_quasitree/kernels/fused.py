"""The chain model's steps as one compiled loop each, for a CPU when no gradient is wanted.

On one short text, time goes by the number of torch operations, and each of these loops replaces dozens. Every loop has
a plain twin in `layers/`, which trains. `bounds` says where each text's words start, and where the last text's end.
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

_VERSION = crc32(Path(__file__).read_bytes(), crc32(tanh.__qualname__.encode()))
_INPUT, _OUTPUT, _UPDATE = range(3)


def _kernel(function: Callable[..., Any]) -> Any:
    return compiled_once(function, _VERSION, fastmath={"contract"})


@_kernel
def _add_row(sums: np.ndarray, row: np.ndarray) -> None:
    for column in range(len(sums)):
        sums[column] += row[column]


@_kernel
def _add_ngrams(sums: np.ndarray, table: np.ndarray, factors: np.ndarray, word: np.ndarray, sizes: range) -> int:
    """Adds the table's rows for a word's n-grams of these sizes, as `Hasher` finds them. Returns their number."""
    count = 0
    for start in range(len(word) - 1):
        if word[start + 1]:
            value = 0
            for size in range(1, sizes.stop):
                if start + size <= len(word):
                    value += word[start + size - 1] * factors[size - 1]
                if size >= sizes.start:
                    _add_row(sums, table[value % len(table)])
                    count += 1
    return count


@_kernel
def open_words(
    first: np.ndarray,
    pieces: np.ndarray,
    characters: np.ndarray,
    table: np.ndarray,
    ngrams: np.ndarray,
    factors: np.ndarray,
) -> np.ndarray:
    """`OpenWords`. `first` has the vector of each word's first piece."""
    size = table.shape[1]
    vectors = np.zeros((len(first), size + ngrams.shape[1]), np.float32)
    for word in range(len(first)):
        _add_row(vectors[word, :size], first[word])
        for piece in pieces[word]:
            if not 0 <= piece < len(table):
                raise IndexError("piece_ids has a number that is not in the model's vocabulary.")
            if piece != PAD_ID:
                _add_row(vectors[word, :size], table[piece])
        count = _add_ngrams(vectors[word, size:], ngrams, factors, characters[word], range(3, 5))
        for column in range(size, vectors.shape[1]):
            vectors[word, column] /= max(count, 1)
    return vectors


@_kernel
def chain_states(products: tuple[np.ndarray, ...], rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """`dispatch.chain_cell`."""
    own, own_forget, near, near_forget = products
    half = own_forget.shape[1] // 2
    states = np.empty((len(rows), 2 * half), np.float32)
    gates = np.empty(3 * half, np.float32)
    cell = np.empty(half, np.float32)
    for text in range(len(bounds) - 1):
        for backwards in range(2):
            previous = -1
            for step in range(bounds[text + 1] - bounds[text]):
                word = bounds[text + 1] - 1 - step if backwards else bounds[text] + step
                gates.fill(0)
                _add_row(gates, own[rows[word], backwards * 3 * half :])
                if previous < 0:
                    cell.fill(0)
                else:
                    _add_row(gates, near[previous, backwards * 3 * half :])
                    forget = own_forget[rows[word], backwards * half :]
                    forget_by_near = near_forget[previous, backwards * half :]
                    for channel in range(half):
                        cell[channel] *= sigmoid(forget[channel] + forget_by_near[channel])
                state = states[word, backwards * half :]
                for channel in range(half):
                    cell[channel] += sigmoid(gates[_INPUT * half + channel]) * tanh(gates[_UPDATE * half + channel])
                for channel in range(half):
                    state[channel] = sigmoid(gates[_OUTPUT * half + channel]) * tanh(cell[channel])
                previous = rows[word]
    return states


@_kernel
def text_means(
    words: np.ndarray, states: np.ndarray, powers: np.ndarray, weights: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """For each text, the weighted means of the rows of `words`, of `states` and of `powers`, side by side."""
    means = np.zeros((len(bounds) - 1, words.shape[1] + 2 * states.shape[1]), np.float32)
    for text in range(len(means)):
        total = weights[bounds[text] : bounds[text + 1]].sum()
        for word in range(bounds[text], bounds[text + 1]):
            share = weights[word, 0] / total
            start = 0
            for values in (words, states, powers):
                mean = means[text, start:]
                for column in range(values.shape[1]):
                    mean[column] += share * values[word, column]
                start += values.shape[1]
    return means


@_kernel
def linear_logits(
    characters: np.ndarray, positions: np.ndarray, bounds: np.ndarray, rows: int, table: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """`LinearPath`, for open words. There are so many `rows`, each of one text or of two."""
    sums = np.zeros((rows, 2, table.shape[1]), np.float32)
    hashes = np.zeros(len(characters) + 1, np.int64)
    for text in range(len(bounds) - 1):
        row = text * rows // (len(bounds) - 1)
        by_words = sums[row, 0]
        by_characters = sums[row, 1]
        count = 0
        for node in range(bounds[text], bounds[text + 1]):
            if not 0 <= positions[node] <= bounds[text + 1] - bounds[text]:
                raise IndexError("word_positions has a place that is beyond the end of its text.")
            if positions[node]:
                value = 0
                for place in range(min(characters.shape[1], len(factors))):
                    value += characters[node, place] * factors[place]
                hashes[positions[node]] = value % HASH_PRIME
                count += 1
            _add_ngrams(by_characters, table, factors, characters[node], range(2, 6))
        for position in range(1, count + 1):
            _add_row(by_words, table[hashes[position] % len(table)])
            _add_row(by_words, table[(HASH_MULTIPLIER * (hashes[position - 1] + 1) + hashes[position]) % len(table)])

    logits = np.zeros((rows, table.shape[1] - 1), np.float32)
    for row in range(rows):
        for part in sums[row]:
            scale = 1 / np.sqrt(max(part[-1], 1))
            for label in range(logits.shape[1]):
                logits[row, label] += scale * part[label]
    return logits
