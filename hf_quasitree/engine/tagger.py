"""A tagger, compiled: the chain encoder's states, `SpanHead`, and `Tags.find`. Its intents are a classifier's."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..tasks.heads import Outputs
from ..tasks.spans import doubted
from ..tasks.tags import Found
from ..text.words import FIRST_CAPITAL, LATER_CAPITAL, SHAPE_FLAGS
from .activations import exp, gelu
from .cache import borrow, give_back
from .chain import NO_ROOM, ChainNetwork, classify
from .chain_texts import on_a_text, read_texts, state_size
from .chain_words import prepare_records
from .checkpoint import Checkpoint
from .dense import BLOCK, Dense, apply, in_lanes, input_size, new_rows, output_size
from .jit.decorators import inline, kernel, routine
from .jit.handles import Handle, contents_of
from .jit.lanes import WIDEST, WIDTH, in_every_lane, largest, load, store, total
from .records import add, clear
from .words.characters import shape_flag
from .words.segmenting import END, START
from .words.splitter import Words

_NEVER = -1e4  # The logit of the tags that only fill the lanes.


class _SpanHead(NamedTuple):
    shapes: np.ndarray
    """What each shape adds to a state."""
    around: Dense
    topic: Dense
    tags: Dense


class TaggerNetwork(ChainNetwork):
    def _span_head(self, checkpoint: Checkpoint, rotation: np.ndarray) -> _SpanHead:
        return _span_head(checkpoint, rotation)

    def _compute_group(self, handle: Handle, texts: Words) -> Outputs | None:
        head = self.heads.spans
        assert head is not None
        codes, _, spans, bounds, _ = texts
        tag_logits = np.empty((len(spans), output_size(self.weights.span_head.tags)), np.float32)
        logits = np.empty((len(bounds) - 1, self.labels), np.float32)
        doubts = np.empty((len(logits), 2), np.float32)
        outcome = _read(handle, codes, spans, bounds, tag_logits, logits, doubts)
        if outcome == NO_ROOM:
            return None
        readable = self._readable_margins(doubts, outcome)
        if readable is not None:
            real = len(head.labels)
            tag_logits[:, :real] = doubted(tag_logits[:, :real], readable.repeat(np.diff(bounds), axis=0), np)
        found = np.empty((4, len(spans)), np.int64)
        log_chances = np.empty(len(spans))
        tags = head.tags
        count = _find(tag_logits, bounds, texts.offsets(), tags.types, tags.continues, tags.openers, found, log_chances)
        entities = head.entities(texts.texts, Found._make([*found[:, :count], log_chances[:count]]))
        return Outputs(self._finish_logits(logits, doubts, readable), entities)


def _span_head(checkpoint: Checkpoint, rotation: np.ndarray) -> _SpanHead:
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
        Dense.of(in_lanes(around.T, parts=2 * window).T, bias),
        Dense.of(on_a_text(topic, rotation)),
        Dense.of(in_lanes(tags), tag_bias),
    )


@kernel
def _read(
    handle: Handle,
    codes: np.ndarray,
    spans: np.ndarray,
    bounds: np.ndarray,
    tag_logits: np.ndarray,
    logits: np.ndarray,
    doubts: np.ndarray,
) -> int:
    """Writes the logits of the words' tags, and does for the intents what `classify` does, or returns `NO_ROOM`."""
    (word_stage, _, text_stage, head, span_head), index, records = contents_of(handle)
    slots, new = borrow(index, spans)
    if len(slots) < len(spans):
        return NO_ROOM
    prepare_records(word_stage, records, codes, spans, slots, new)
    unreadable = 0
    for first in range(0, len(logits), BLOCK):
        block = bounds[first : first + BLOCK + 1]
        states = new_rows(block[-1] - block[0], state_size(text_stage))
        rows = read_texts(text_stage, records, slots, block, states)
        unreadable += classify(head, records, slots, block, rows, logits[first:], doubts[first:])
        for word in range(len(states)):
            shape = shape_of(codes, spans[block[0] + word, START], spans[block[0] + word, END])
            for column in range(0, states.shape[1], WIDTH):
                add(states, word, column, load(span_head.shapes, shape, column))
        _tag(span_head, block, rows, states, tag_logits[block[0] :])
    give_back(index, slots)
    return unreadable


@inline
def shape_of(codes: np.ndarray, start: int, end: int) -> int:
    """As in `text/words.py`."""
    shape = shape_flag(codes[start])
    if shape == LATER_CAPITAL:
        shape = FIRST_CAPITAL
    for at in range(start + 1, end):
        shape |= shape_flag(codes[at])
    return shape


@routine
def _tag(head: _SpanHead, bounds: np.ndarray, rows: np.ndarray, states: np.ndarray, logits: np.ndarray) -> None:
    """`SpanHead`, from the texts' rows and their words' states with their shapes."""
    topics = new_rows(len(rows), output_size(head.topic))
    apply(head.topic, len(rows), rows, 0, topics, 0)
    windows = new_rows(BLOCK, input_size(head.around))
    hidden = new_rows(BLOCK, output_size(head.around))
    texts = np.empty(BLOCK, np.int64)
    text = 0
    for first in range(0, len(states), BLOCK):
        count = min(BLOCK, len(states) - first)
        for row in range(count):
            text += first + row == bounds[text + 1] - bounds[0]
            texts[row] = text
            _write_window(states, first + row, bounds[text] - bounds[0], bounds[text + 1] - bounds[0], windows, row)
        apply(head.around, count, windows, 0, hidden, 0)
        for row in range(count):
            for column in range(0, hidden.shape[1], WIDTH):
                store(hidden, row, column, gelu(load(hidden, row, column) + load(topics, texts[row], column)))
        apply(head.tags, count, hidden, 0, logits[first:], 0)


@inline
def _write_window(states: np.ndarray, word: int, first: int, last: int, windows: np.ndarray, row: int) -> None:
    """The states around a word side by side, with zeros beyond its text, which runs from `first` to `last`."""
    size = states.shape[1]
    window = windows.shape[1] // size
    for place in range(window):
        neighbour = word + place - window // 2
        if first <= neighbour < last:
            for column in range(0, size, WIDTH):
                store(windows, row, place * size + column, load(states, neighbour, column))
        else:
            clear(windows, row, place * size, (place + 1) * size)


@kernel
def _find(
    logits: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    types: np.ndarray,
    continues: np.ndarray,
    openers: np.ndarray,
    spans: np.ndarray,
    log_chances: np.ndarray,
) -> int:
    """Writes `Found`, in characters, with its first four as the rows of `spans`. Returns the number of spans."""
    count = 0
    tags = np.empty(len(logits), np.int64)
    before = np.empty((len(logits), len(types)), np.int32)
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
    return count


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
    return logits[word, tag] - top - math.log(total(odds))
