"""The chain encoder's second stage, compiled: from its words' records to a text's embedding and features."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .activations import exp, log, precise_sigmoid
from .chain_words import ChainRecords, for_vectors
from .checkpoint import Checkpoint
from .dense import Dense, apply, in_lanes, input_size, length, new_rows, output_size
from .gates import SHARES, step
from .jit.decorators import inline, routine
from .jit.lanes import WIDTH, in_every_lane, load, store, total
from .records import LEAD, add, clear, send_for, whole_lanes

# As in `TextPooling`.
EMBEDDING_LENGTH = 8.0
_LEAST_WEIGHT = 1e-4
_SHARPNESS = 2.0


class TextStage(NamedTuple):
    """`ChainEncoder` and `TextPooling`. It works in rows of `[EMBEDDING_LENGTH * e; f; mean(x)]`."""

    weigh: np.ndarray
    """`[1, states + 1]`: the weights, and the bias."""
    word_size: int
    """The columns of `x`, without the zeros after them."""
    embed: Dense


def text_stages(checkpoint: Checkpoint) -> tuple[TextStage, TextStage, np.ndarray]:
    """The stage, the same with a turned embedding, and the rotation. A layer reads that one as `weight @ rotation`.

    A head needs only the embedding's length and its products with other vectors, and a rotation changes neither. This
    one makes the embedding's weight triangular, which saves a third of its multiplications.
    """
    config = checkpoint.config
    size = config["hidden_size"]
    word_size = config["embedding_size"] + config["ngram_size"]
    weigh, weigh_bias = checkpoint.linear("model.pooling.weigh", 1, size)
    embed, bias = checkpoint.linear("model.pooling.embed", config["sentence_size"], word_size + 2 * size)
    of_words, of_features = np.split(embed, [word_size], axis=1)
    weight = np.column_stack([in_lanes(of_features.T, parts=4).T, for_vectors(of_words, checkpoint)])
    plain = TextStage(
        np.column_stack([in_lanes(weigh.T, parts=2).T, weigh_bias]).copy(),
        whole_lanes(config["embedding_size"]) + config["ngram_size"],
        Dense.of(weight, bias),
    )
    if not checkpoint.heads:
        return plain, plain, np.eye(len(weight), dtype=np.float32)
    rotation, triangular = np.linalg.qr(weight.astype(np.float64), mode="complete")
    return plain, plain._replace(embed=Dense.of(triangular, bias @ rotation)), rotation


def on_a_text(weight: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The weight of a layer on `TextPooling`'s output, for the stage's rows."""
    of_embedding, of_features = np.split(weight, [len(rotation)], axis=1)
    return np.column_stack([in_lanes((of_embedding @ rotation).T).T, in_lanes(of_features.T, parts=4).T])


@inline
def state_size(stage: TextStage) -> int:
    return stage.weigh.shape[1] - 1


@routine
def read_texts(
    stage: TextStage, records: ChainRecords, slots: np.ndarray, bounds: np.ndarray, states: np.ndarray
) -> np.ndarray:
    """The stage's row for each text, whose words are in `slots[bounds[0] : bounds[-1]]`.

    If `states` has a row for each of those words, they are left there. Else it must have room for any one text's.
    """
    count = len(bounds) - 1
    features = output_size(stage.embed)
    rows = new_rows(count, features + input_size(stage.embed))
    cells = new_rows(1, state_size(stage))
    weights = new_rows(1, len(states) + WIDTH)
    backwards = np.empty(bounds[-1] - bounds[0] + LEAD, np.int64)  # The slots as the second direction meets them.
    forwards = np.empty(len(backwards), np.int64)
    for text in range(count):
        first = bounds[text] - bounds[0]
        last = bounds[text + 1] - bounds[0]
        for word in range(first, last):
            forwards[word] = backwards[first + last - 1 - word] = slots[bounds[0] + word]
    for word in range(len(forwards) - LEAD, len(forwards)):
        forwards[word] = backwards[word] = 0
    for text in range(count):
        first = bounds[text] - bounds[0]
        words = bounds[text + 1] - bounds[text]
        own = states[first:] if len(states) >= bounds[-1] - bounds[0] else states[0:]
        _scan(records, forwards[first:], backwards[first:], words, cells, own)
        _weigh(stage, records, forwards[first:], words, own, weights)
        _pool(stage, records, forwards[first:], words, own, weights, rows, text)
    apply(stage.embed, count, rows, features, rows, 0)
    for text in range(count):
        scale = EMBEDDING_LENGTH / max(length(rows, text, 0, features), 1e-12)
        for column in range(0, features, WIDTH):
            store(rows, text, column, load(rows, text, column) * scale)
    return rows


@routine
def write_weights(stage: TextStage, records: ChainRecords, slots: np.ndarray, target: np.ndarray) -> None:
    """The weight of each word of one text, whose words are in `slots`."""
    words = len(slots)
    forwards = np.zeros(words + LEAD, np.int64)
    backwards = np.zeros(words + LEAD, np.int64)
    for word in range(words):
        forwards[word] = backwards[words - 1 - word] = slots[word]
    states = new_rows(words, state_size(stage))
    weights = new_rows(1, words + WIDTH)
    _scan(records, forwards, backwards, words, new_rows(1, state_size(stage)), states)
    _weigh(stage, records, forwards, words, states, weights)
    for word in range(words):
        target[word] = weights[0, word]


@inline
def _scan(
    records: ChainRecords,
    forwards: np.ndarray,
    backwards: np.ndarray,
    words: int,
    cells: np.ndarray,
    states: np.ndarray,
) -> None:
    """Each word's state as `o * tanh(c)`, going both ways at once."""
    size = states.shape[1] // 2
    clear(cells, 0, 0, 2 * size)
    for at in range(words):
        for direction in range(2):
            slots = backwards if direction else forwards
            word = words - 1 - at if direction else at
            slot = slots[at]
            previous = slots[at - 1] if at else 0
            shares = direction * SHARES * size
            later = slots[at + LEAD]
            for column in range(0, size, WIDTH):
                place = direction * size + column
                cell, output = step(records.gates, slot, previous, shares + column, size, load(cells, 0, place))
                store(cells, 0, place, cell)
                store(states, word, place, output)
                send_for(records.gates, later, shares + SHARES * column, SHARES * WIDTH)
                send_for(records.vectors.values, slot, place, WIDTH)


@inline
def _weigh(
    stage: TextStage, records: ChainRecords, slots: np.ndarray, words: int, states: np.ndarray, weights: np.ndarray
) -> None:
    """Completes the words' states, and gives each word its weight."""
    size = states.shape[1]
    for word in range(words):
        slot = slots[word]
        scale = records.vectors.scales[slot]
        score = in_every_lane(0)
        for column in range(0, size, WIDTH):
            state = 2 * load(states, word, column) + scale * load(records.vectors.values, slot, column)
            store(states, word, column, state)
            score += load(stage.weigh, 0, column) * state
        weights[0, word] = total(score) + stage.weigh[0, size]
    for word in range(0, words, WIDTH):
        store(weights, 0, word, precise_sigmoid(load(weights, 0, word)) + _LEAST_WEIGHT)


@inline
def _pool(
    stage: TextStage,
    records: ChainRecords,
    slots: np.ndarray,
    words: int,
    states: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    text: int,
) -> None:
    """Writes the text's `f` and `mean(x)` into its row."""
    size = states.shape[1]
    means = output_size(stage.embed)
    maxima = means + size
    vectors = maxima + size
    all_weights = 0.0
    for word in range(words):
        all_weights += weights[0, word]
    clear(rows, text, means, rows.shape[1])
    for word in range(words):
        slot = slots[word]
        later = slots[word + LEAD // 2]
        share = np.float32(weights[0, word] / all_weights)
        scale = share * records.vectors.scales[slot]
        for column in range(0, size, WIDTH):
            state = load(states, word, column)
            add(rows, text, means + column, share * state)
            add(rows, text, maxima + column, share * exp(_SHARPNESS * state))
            send_for(records.vectors.values, later, size + 3 * column, 3 * WIDTH)
        for column in range(0, stage.word_size, WIDTH):
            add(rows, text, vectors + column, scale * load(records.vectors.values, slot, size + column))
    for column in range(maxima, vectors, WIDTH):
        store(rows, text, column, log(load(rows, text, column)) / _SHARPNESS)
