"""The chain encoder of `layers/chain.py`, compiled, with its pooling and the head for whole texts."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..tasks.heads import Outputs
from ..text.vocabulary import unreadable_margin
from . import linear_path
from .activations import exp, gated_tanh, log, precise_sigmoid, sigmoid
from .cache import Cache, find
from .chain_words import WordStage, for_vectors, write_records
from .checkpoint import Checkpoint
from .compiling import Handle, inline, kernel
from .dense import Dense, add_applied, apply, in_lanes, length
from .lanes import WIDTH, Lanes, in_every_lane, load, prefetch, store, total
from .linear_path import HashedTable
from .network import Network, calibrated_head
from .off_topic import apply_off_topic, centres_of, find_margins, unreadable_shares, write_sizes
from .pieces import Pieces, spell
from .records import Records, add, read_ahead
from .splitting import Spelled

_EMBEDDING_LENGTH, _LEAST_WEIGHT, _SHARPNESS = 8.0, 1e-4, 2.0  # As in `TextPooling`.
_INPUT, _OUTPUT, _UPDATE, _FORGET = range(4)
_SHARES = 8  # In one direction: a word's shares of its own four gates, and then of the next word's.
_BLOCK = 48  # So many new words are computed together, and all that they need stays in the processor's cache.
_LEAD = 8  # How many words ahead a record is sent for.


class TextStage(NamedTuple):
    weigh: np.ndarray
    """`[1, states + 1]`: the weights, and the bias."""
    embed_words: Dense
    embed_features: Dense


class _Head(NamedTuple):
    labels: int
    on_embedding: Dense
    on_features: Dense
    centres: Dense
    linear_path: HashedTable
    """With no rows if the model has none."""


class ChainNetwork(Network):
    """`span_head` is for the subclass that tags words. Its kernels find that among the weights."""

    def __init__(self, checkpoint: Checkpoint, cache_bytes: int, span_head: tuple[Any, ...] = ()) -> None:
        config = checkpoint.config
        pieces = Pieces.of(checkpoint.vocabulary)
        checkpoint.vocabulary = checkpoint.vocabulary.for_splitting()  # Ids are now found in `pieces` alone.
        words = WordStage.of(checkpoint)
        head = _head(checkpoint)
        weights = pieces, words, text_stage_of(checkpoint), head, span_head
        widths = words.record_width, 2 * head.linear_path.rows.values.shape[1]
        super().__init__(checkpoint, weights, widths, cache_bytes)
        self.embedding_size = config["sentence_size"]
        self.labels = len(self.heads.labels)
        self.scores_off_topic = bool(self.labels and config.get("familiar_width") and config.get("centres"))
        self.doubts_unreadable = bool(config.get("doubts_unreadable"))
        self.none = self.heads.labels.index(self.heads.none_label) if self.heads.none_label else -1

    def _compute_group(self, handle: Handle, texts: Spelled, first: int, last: int) -> Outputs:
        logits, margins, unreadable = _answer(handle, texts.content, texts.spans, texts.bounds[first : last + 1], False)
        return Outputs(self._finish_logits(logits, margins, self._readable_margins(unreadable)))

    def _embed_group(self, handle: Handle, texts: Spelled, first: int, last: int) -> np.ndarray:
        embeddings, _, _ = _answer(handle, texts.content, texts.spans, texts.bounds[first : last + 1], True)
        return embeddings[:, : self.embedding_size]

    def _readable_margins(self, unreadable: np.ndarray) -> np.ndarray | None:
        """`[texts, 1]`, from their shares of unreadable characters. None where that changes nothing, as is usual."""
        return unreadable_margin(unreadable[:, None]) if self.doubts_unreadable and len(unreadable) else None

    def _finish_logits(self, logits: np.ndarray, margins: np.ndarray, readable: np.ndarray | None) -> np.ndarray:
        logits = self._with_thresholds(logits[:, : self.labels])
        if self.scores_off_topic:
            apply_off_topic(logits, margins, self.none)
        if readable is not None and self.labels:
            logits = self.heads.task.apply_off_topic(logits, readable, np)
        return logits


def text_stage_of(checkpoint: Checkpoint) -> TextStage:
    config = checkpoint.config
    size = config["hidden_size"]
    word_size = config["embedding_size"] + config["ngram_size"]
    weigh, weigh_bias = checkpoint.linear("model.pooling.weigh", 1, size)
    embed, embed_bias = checkpoint.linear("model.pooling.embed", config["sentence_size"], word_size + 2 * size)
    return TextStage(
        np.column_stack([in_lanes(weigh.T, parts=2).T, weigh_bias]).copy(),
        Dense.of(for_vectors(embed[:, :word_size], checkpoint), embed_bias),
        Dense.of(in_lanes(embed[:, word_size:].T, parts=4).T),
    )


def _head(checkpoint: Checkpoint) -> _Head:
    config = checkpoint.config
    embedding_size = config["sentence_size"]
    weight, bias, scale = calibrated_head(checkpoint, embedding_size + 2 * config["hidden_size"])
    path = HashedTable.empty()
    if checkpoint.heads.text and config["linear_buckets"]:
        table = checkpoint.weight("linear_path.table", config["linear_buckets"], len(weight) + 1)
        table[:, :-1] *= scale
        path = HashedTable.of(table, checkpoint, "linear_path")
    return _Head(len(weight), *on_a_text(weight, bias, embedding_size), centres_of(checkpoint), path)


def on_a_text(weight: np.ndarray, bias: np.ndarray | None, embedding_size: int) -> tuple[Dense, Dense]:
    """A layer on `TextPooling`'s output, as one on the embedding and one on the features."""
    on_embedding = Dense.of(_EMBEDDING_LENGTH * weight[:, :embedding_size], bias)
    return on_embedding, Dense.of(in_lanes(weight[:, embedding_size:].T, parts=4).T)


@kernel
def _answer(
    handle: Handle, content: bytes, spans: np.ndarray, bounds: np.ndarray, embed: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (pieces, word_stage, text_stage, head, _), cache = handle.contents
    slots = look_up(pieces, word_stage, head.linear_path, cache, content, spans[bounds[0] : bounds[-1]])
    embeddings, features, _ = read_chains(text_stage, cache.records, slots, bounds, False)
    if embed:
        return embeddings, np.empty(0, np.float32), np.empty(0, np.float32)
    return classify(head, cache, slots, bounds, embeddings, features)


@kernel
def classify(
    head: _Head, cache: Cache, slots: np.ndarray, bounds: np.ndarray, embeddings: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each text's calibrated logits, its off-topic margin and, unless all can be read whole, its unreadable share."""
    logits = apply(head.on_embedding, embeddings)
    add_applied(head.on_features, features, logits)
    if len(head.linear_path.factors):
        linear_path.add_logits(head.linear_path, cache, slots, bounds, logits, head.labels)
    unreadable = unreadable_shares(cache.sizes, slots, bounds)
    return logits, find_margins(head.centres, embeddings), unreadable if unreadable.any() else unreadable[:0]


@kernel
def look_up(
    pieces: Pieces, word_stage: WordStage, path: HashedTable, cache: Cache, content: bytes, spans: np.ndarray
) -> np.ndarray:
    """Each word's slot in the cache, with its records written."""
    slots, new_slots, new_spans = find(cache, content, spans)
    for slot in slots[:_LEAD]:  # No earlier word sends for these.
        for column in range(0, cache.records.values.shape[1], WIDTH):
            prefetch(cache.records.values, (slot, column))
    for first in range(0, len(new_slots), _BLOCK):
        block = new_slots[first : first + _BLOCK]
        ids, characters = spell(pieces, content, new_spans[first : first + _BLOCK])
        write_records(word_stage, ids, characters, cache.records, block)
        write_sizes(cache.sizes, block, ids, characters)
        if len(path.factors):
            linear_path.write_records(path, characters, cache, block)
    return slots


@kernel
def read_chains(
    stage: TextStage, records: Records, slots: np.ndarray, bounds: np.ndarray, keep_states: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`ChainEncoder` and `TextPooling`: each text's embedding and its features `f` and, if kept, each word's state."""
    texts, size = len(bounds) - 1, stage.weigh.shape[1] - 1
    words = np.zeros((texts, records.values.shape[1] - (_SHARES + 1) * size), np.float32)
    features, states = np.zeros((texts, 2 * size), np.float32), np.empty((len(slots), size), np.float32)
    weights = np.zeros((1, len(slots) + WIDTH), np.float32)
    orders = np.zeros((2, len(slots) + _LEAD), np.int64)  # The slots as each direction meets them.
    for text in range(texts):
        first, last = bounds[text] - bounds[0], bounds[text + 1] - bounds[0]
        for word in range(first, last):
            orders[0, word] = orders[1, first + last - 1 - word] = slots[word]
    for text in range(texts):
        first, last = bounds[text] - bounds[0], bounds[text + 1] - bounds[0]
        own = states[first * keep_states :]
        _scan(records, orders, first, last, own)
        _weigh(stage.weigh, records, orders[0], first, last, own, weights)
        _pool(records, orders[0, first : last + _LEAD], own, weights, words[text : text + 1], features[text : text + 1])
    embeddings = apply(stage.embed_words, words)
    add_applied(stage.embed_features, features, embeddings)
    for text in range(texts):
        scale = 1 / max(length(embeddings, text), 1e-12)
        for column in range(0, embeddings.shape[1], WIDTH):
            store(embeddings, text, column, load(embeddings, text, column) * scale)
    return embeddings, features, states


@inline
def _scan(records: Records, orders: np.ndarray, first: int, last: int, cells: np.ndarray) -> None:
    """The cells of the words from `first` to `last`, going both ways at once."""
    size = cells.shape[1] // 2
    for step in range(last - first):
        for backwards in range(2):
            word, onward = (last - first - 1 - step, -1) if backwards else (step, 1)
            slot, later = orders[backwards, first + step], orders[backwards, first + step + _LEAD]
            previous = orders[backwards, first + step - 1] if step else 0
            for column in range(0, size, WIDTH):
                shares, place = backwards * _SHARES * size + column, backwards * size + column
                admit = _gate(records, slot, previous, later, shares + _INPUT * size, size)
                cell = gated_tanh(admit, _gate(records, slot, previous, later, shares + _UPDATE * size, size))
                forget = sigmoid(_gate(records, slot, previous, later, shares + _FORGET * size, size))
                if step:
                    cell += forget * load(cells, word - onward, place)
                store(cells, word, place, cell)


@inline
def _gate(records: Records, slot: int, previous: int, later: int, column: int, size: int) -> Lanes:
    """No product is left: a gate is the sum of a number from each of two records."""
    return read_ahead(records, slot, column, later) + read_ahead(records, previous, column + 4 * size, later)


@inline
def _weigh(
    weigh: np.ndarray,
    records: Records,
    slots: np.ndarray,
    first: int,
    last: int,
    cells: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Turns the words' cells into their states, and gives each word its weight."""
    size = cells.shape[1] // 2
    for word in range(first, last):
        slot, later, score = slots[word], slots[word + _LEAD], in_every_lane(0)
        for backwards in range(2):
            neighbour = word + 1 if backwards else word - 1
            previous = slots[neighbour] if first <= neighbour < last else 0
            for column in range(0, size, WIDTH):
                shares, place = backwards * _SHARES * size + column, backwards * size + column
                output = _gate(records, slot, previous, later, shares + _OUTPUT * size, size)
                half_projection = read_ahead(records, slot, 2 * _SHARES * size + place, later)
                state = 2 * gated_tanh(output, load(cells, word - first, place)) + half_projection
                store(cells, word - first, place, state)
                score += load(weigh, 0, place) * state
        weights[0, word - first] = total(score) + weigh[0, 2 * size]
    for word in range(0, last - first, WIDTH):
        store(weights, 0, word, precise_sigmoid(load(weights, 0, word)) + _LEAST_WEIGHT)


@inline
def _pool(
    records: Records, slots: np.ndarray, states: np.ndarray, weights: np.ndarray, mean: np.ndarray, features: np.ndarray
) -> None:
    """Fills one row of `mean` with the weighted mean of a text's word vectors, and one of `features` with `f`.

    `slots` has the text's words, and then `_LEAD` more.
    """
    size, count, all_weights = states.shape[1], len(slots) - _LEAD, 0.0
    for word in range(count):
        all_weights += weights[0, word]
    for word in range(count):
        slot, later, share = slots[word], slots[word + _LEAD], weights[0, word] / all_weights
        for column in range(0, size, WIDTH):
            state = load(states, word, column)
            add(features, 0, column, share * state)
            add(features, 0, size + column, share * exp(_SHARPNESS * state))
        for column in range(0, mean.shape[1], WIDTH):
            add(mean, 0, column, share * read_ahead(records, slot, (_SHARES + 1) * size + column, later))
    for column in range(size, 2 * size, WIDTH):
        store(features, 0, column, log(load(features, 0, column)) / _SHARPNESS)
