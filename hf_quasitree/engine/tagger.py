"""A tagger, compiled: the chain encoder's states, `SpanHead`, and `Tags.find`. Its intents are a classifier's."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..tasks.heads import Outputs
from ..tasks.spans import doubted
from ..tasks.tags import Found
from ..text.words import SHAPE_FLAGS
from .activations import exp, gelu
from .chain import ChainNetwork, classify, look_up, on_a_text, read_chains
from .checkpoint import Checkpoint
from .compiling import Handle, inline, kernel
from .dense import Dense, add_applied, apply, in_lanes
from .lanes import WIDEST, WIDTH, in_every_lane, largest, load, store, total
from .locating import Located

_NEVER = -1e4  # The logit of the tags that only fill the lanes.
_BLOCK = 96


class _SpanHead(NamedTuple):
    shapes: np.ndarray
    """What each shape adds to a state."""
    window: int
    around: Dense
    topic: tuple[Dense, Dense]
    tags: Dense


class TaggerNetwork(ChainNetwork):
    def __init__(self, checkpoint: Checkpoint, cache_bytes: int) -> None:
        super().__init__(checkpoint, cache_bytes, _span_head(checkpoint))
        assert self.heads.spans is not None
        self.spans = self.heads.spans

    def _compute_group(self, handle: Handle, texts: Located, first: int, last: int) -> Outputs:  # type: ignore[override]
        bounds = texts.bounds[first : last + 1]
        places = texts.places[bounds[0] : bounds[-1]]
        tag_logits, logits, margins, unreadable = _read(handle, texts.content, texts.spans, bounds, places)
        readable = self._readable_margins(unreadable)
        if readable is not None:
            real = len(self.spans.labels)
            tag_logits[:, :real] = doubted(tag_logits[:, :real], readable.repeat(np.diff(bounds), axis=0), np)
        tags = self.spans.tags
        spans, log_chances = _find(tag_logits, bounds - bounds[0], places, tags.types, tags.continues, tags.openers)
        entities = self.spans.entities(texts.texts[first:last], Found._make([*spans, log_chances]))
        return Outputs(self._finish_logits(logits, margins, readable), entities)


def _span_head(checkpoint: Checkpoint) -> _SpanHead:
    config = checkpoint.config
    size = config["hidden_size"]
    window = config["tagger_window"]
    hidden_size = config["tagger_size"]
    embedding_size = config["sentence_size"]
    flags = (np.arange(2 ** len(SHAPE_FLAGS))[:, None] >> np.arange(len(SHAPE_FLAGS)) & 1).astype(np.float32)
    shapes = flags @ checkpoint.weight("span_head.shapes", len(SHAPE_FLAGS), size)
    around, bias = checkpoint.linear("span_head.around", hidden_size, window * size)
    topic = checkpoint.weight("span_head.topic.weight", hidden_size, embedding_size + 2 * size)
    tags, tag_bias = checkpoint.linear("span_head.tags", len(config["id2label"]), hidden_size)
    tag_bias = np.pad(tag_bias, (0, -len(tags) % WIDEST), constant_values=_NEVER)
    return _SpanHead(
        in_lanes(shapes.T, parts=2).T.copy(),
        window,
        Dense.of(in_lanes(around.T, parts=2 * window).T, bias),
        on_a_text(topic, None, embedding_size),
        Dense.of(in_lanes(tags), tag_bias),
    )


@kernel
def _read(
    handle: Handle, content: bytes, spans: np.ndarray, bounds: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The logits of the words' tags, and then what `classify` gives for the intents."""
    (pieces, word_stage, text_stage, text_head, head), cache = handle.contents
    slots = look_up(pieces, word_stage, text_head.linear_path, cache, content, spans[bounds[0] : bounds[-1]])
    embeddings, features, states = read_chains(text_stage, cache.records, slots, bounds, True)
    intents, margins, unreadable = classify(text_head, cache, slots, bounds, embeddings, features)
    topics = apply(head.topic[0], embeddings)
    add_applied(head.topic[1], features, topics)
    size = states.shape[1]
    logits = np.zeros((len(slots), head.tags.by_output.shape[1]), np.float32)
    text = 0
    for first in range(0, len(slots), _BLOCK):
        count = min(_BLOCK, len(slots) - first)
        windows = np.zeros((count, head.window * size), np.float32)
        hidden = np.empty((count, topics.shape[1]), np.float32)
        for row in range(count):
            text += first + row == bounds[text + 1] - bounds[0]
            for column in range(0, hidden.shape[1], WIDTH):
                store(hidden, row, column, load(topics, text, column))
            for place in range(head.window):
                word = first + row + place - head.window // 2
                if bounds[text] <= word + bounds[0] < bounds[text + 1]:
                    for column in range(0, size, WIDTH):
                        state = load(states, word, column) + load(head.shapes, places[word, 2], column)
                        store(windows, row, place * size + column, state)
        add_applied(head.around, windows, hidden)
        for row in range(count):
            for column in range(0, hidden.shape[1], WIDTH):
                store(hidden, row, column, gelu(load(hidden, row, column)))
        add_applied(head.tags, hidden, logits[first : first + count])
    return logits, intents, margins, unreadable


@kernel
def _find(
    logits: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    types: np.ndarray,
    continues: np.ndarray,
    openers: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The first four of `Found`, in characters, as the rows of one array, and then the last."""
    spans, log_chances, count = np.empty((4, len(logits)), np.int64), np.zeros(len(logits)), 0
    tags, before = np.empty(len(logits), np.int64), np.empty((len(logits), len(types)), np.int32)
    sums = np.empty((2, len(types)))
    for text in range(len(bounds) - 1):
        first, last = bounds[text], bounds[text + 1]
        _best_tags(logits[first:last], openers, sums, before, tags[first:last])
        for word in range(first, last):
            kind, earlier = types[tags[word]], types[tags[word - 1]] if word > first else -1
            if kind < 0 and earlier < 0:
                continue
            log_chance = _log_chance(logits, word, tags[word])
            if earlier >= 0:
                log_chances[count - 1] += log_chance
            if kind >= 0 and not (kind == earlier and continues[tags[word]]):
                spans[0, count] = text
                spans[1, count] = places[word, 0]
                spans[3, count] = kind
                log_chances[count] = log_chance
                count += 1
            if kind >= 0:
                spans[2, count - 1] = places[word, 1]
    return spans[:, :count], log_chances[:count]


@inline
def _best_tags(logits: np.ndarray, openers: np.ndarray, sums: np.ndarray, before: np.ndarray, tags: np.ndarray) -> None:
    """Viterbi. `sums` and `before` are room to work in."""
    best = 0
    for word in range(len(logits)):
        now, then, leader = word % 2, 1 - word % 2, 0
        for tag in range(len(openers)):
            opener = openers[tag]
            before[word, tag] = source = best if opener < 0 else opener if sums[then, opener] > sums[then, tag] else tag
            so_far = sums[then, source] if word else 0.0 if opener < 0 else -np.inf
            sums[now, tag] = so_far + logits[word, tag]
            if sums[now, tag] > sums[now, leader]:
                leader = tag
        best = leader
    for word in range(len(logits) - 1, -1, -1):
        tags[word], best = best, before[word, best]


@inline
def _log_chance(logits: np.ndarray, word: int, tag: int) -> float:
    most, odds = in_every_lane(_NEVER), in_every_lane(0)
    for column in range(0, logits.shape[1], WIDTH):
        most = max(most, load(logits, word, column))
    top = largest(most)
    for column in range(0, logits.shape[1], WIDTH):
        odds += exp(load(logits, word, column) - top)
    return logits[word, tag] - top - np.log(total(odds))
