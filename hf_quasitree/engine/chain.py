"""The chain encoder of `layers/chain.py`, compiled, with the head for whole texts."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..tasks.heads import Outputs
from ..text.vocabulary import unreadable_margin
from .cache import borrow, give_back
from .chain_texts import EMBEDDING_LENGTH, TextStage, on_a_text, read_texts, state_size, text_stages, write_weights
from .chain_words import ChainRecords, WordStage, prepare_records
from .checkpoint import Checkpoint
from .dense import BLOCK, Dense, apply, in_lanes, new_rows, output_size
from .jit.decorators import inline, kernel, routine
from .jit.handles import Handle, contents_of
from .linear_path import add_linear_logits
from .network import Network, calibrated_head
from .ngrams import HashedTable
from .off_topic import apply_off_topic, best_margin, margin_layer, unreadable_share
from .records import whole_lanes
from .words.pieces import Pieces
from .words.splitter import Words

_MARGIN, _UNREADABLE = range(2)
NO_ROOM = -1


class Head(NamedTuple):
    layer: Dense
    """To the calibrated logits, and then to the text's off-topic margin at each centre."""
    first_margin: int
    linear_path: HashedTable
    """With no rows if the model has none."""
    linear_scale: np.ndarray
    """`[1]`: the calibration's factor. In the table, a large one would leave no bits for a row's IDF."""
    applies_margin: int
    """1 or 0. Where the model has thresholds, those come first, and Python applies both."""
    none: int
    """The number of the `none_label`, or -1."""


class ChainWeights(NamedTuple):
    words: WordStage
    for_embeddings: TextStage
    for_heads: TextStage
    head: Head
    span_head: Any


class ChainNetwork(Network):
    weights: ChainWeights

    def __init__(self, checkpoint: Checkpoint, cache_bytes: int) -> None:
        config = checkpoint.config
        pieces = Pieces.of(checkpoint.vocabulary)
        checkpoint.vocabulary = checkpoint.vocabulary.for_splitting()  # Ids are now found in `pieces` alone.
        plain, turned, rotation = text_stages(checkpoint)
        head = _head(checkpoint, rotation)
        words = WordStage.of(checkpoint, pieces, head.linear_path)
        weights = ChainWeights(words, plain, turned, head, self._span_head(checkpoint, rotation))
        super().__init__(checkpoint, weights, cache_bytes)
        self.embedding_size = config["sentence_size"]
        self.labels = len(self.heads.labels)
        self.doubts_unreadable = bool(config.get("doubts_unreadable"))

    def weigh_words(self, texts: Words) -> np.ndarray:
        """How much each word counts in its text's embedding: `TextPooling`'s `g`, from 0 to 1."""
        return np.concatenate(self._in_groups(self._weigh_group, texts))

    def _span_head(self, checkpoint: Checkpoint, rotation: np.ndarray) -> Any:
        """The weights of a subclass that tags words."""
        return ()

    def _new_records(self, rows: int) -> ChainRecords:
        return self.weights.words.new_records(rows)

    def _compute_group(self, handle: Handle, texts: Words) -> Outputs | None:
        logits = np.empty((len(texts.bounds) - 1, self.labels), np.float32)
        doubts = np.empty((len(logits), 2), np.float32)
        outcome = _answer(handle, texts.codes, texts.spans, texts.bounds, False, logits, doubts)
        if outcome == NO_ROOM:
            return None
        return Outputs(self._finish_logits(logits, doubts, self._readable_margins(doubts, outcome)))

    def _embed_group(self, handle: Handle, texts: Words) -> np.ndarray | None:
        embeddings = np.empty((len(texts.bounds) - 1, self.embedding_size), np.float32)
        outcome = _answer(handle, texts.codes, texts.spans, texts.bounds, True, embeddings, embeddings)
        return None if outcome == NO_ROOM else embeddings

    def _weigh_group(self, handle: Handle, texts: Words) -> np.ndarray | None:
        weights = np.empty(len(texts.spans), np.float32)
        outcome = _weigh_words(handle, texts.codes, texts.spans, texts.bounds, weights)
        return None if outcome == NO_ROOM else weights

    def _readable_margins(self, doubts: np.ndarray, unreadable: int) -> np.ndarray | None:
        """`[texts, 1]`, from their shares of unreadable characters. None where that changes nothing, as is usual."""
        return unreadable_margin(doubts[:, _UNREADABLE, None]) if unreadable and self.doubts_unreadable else None

    def _finish_logits(self, logits: np.ndarray, doubts: np.ndarray, readable: np.ndarray | None) -> np.ndarray:
        if self.thresholds.size:
            logits = self._with_thresholds(logits)
            if self.weights.head.first_margin < output_size(self.weights.head.layer):
                logits = self.heads.task.apply_off_topic(logits, doubts[:, _MARGIN, None], np)
        if readable is not None and self.labels:
            logits = self.heads.task.apply_off_topic(logits, readable, np)
        return logits


def _head(checkpoint: Checkpoint, rotation: np.ndarray) -> Head:
    config = checkpoint.config
    weight, bias, scale = calibrated_head(checkpoint, len(rotation) + 2 * config["hidden_size"])
    path = HashedTable.empty()
    if checkpoint.heads.text and config["linear_buckets"]:
        table = checkpoint.weight("linear_path.table", config["linear_buckets"], len(weight) + 1)
        path = HashedTable.of(table, checkpoint, "linear_path")
    margins, margin_bias = margin_layer(checkpoint)
    margins = np.pad(margins / EMBEDDING_LENGTH, ((0, 0), (0, 2 * config["hidden_size"])))
    both = on_a_text(np.concatenate([in_lanes(weight), margins]), rotation)
    heads = checkpoint.heads
    return Head(
        layer=Dense.of(both, np.concatenate([in_lanes(bias), margin_bias])),
        first_margin=whole_lanes(len(bias)),
        linear_path=path,
        linear_scale=np.array([scale], np.float32),
        applies_margin=int(len(margins) > 0 and not config.get("thresholds")),
        none=heads.labels.index(heads.none_label) if heads.none_label else -1,
    )


@kernel
def _answer(
    handle: Handle,
    codes: np.ndarray,
    spans: np.ndarray,
    bounds: np.ndarray,
    embed: bool,
    outputs: np.ndarray,
    doubts: np.ndarray,
) -> int:
    """Fills `outputs` with the embeddings, or else does what `classify` does. It may also return `NO_ROOM`."""
    (word_stage, for_embeddings, for_heads, head, _), index, records = contents_of(handle)
    slots, new = borrow(index, spans)
    if len(slots) < len(spans):
        return NO_ROOM
    prepare_records(word_stage, records, codes, spans, slots, new)
    states = new_rows(_most_words(bounds), state_size(for_heads))
    unreadable = 0
    for first in range(0, len(outputs), BLOCK):
        block = bounds[first : first + BLOCK + 1]
        rows = read_texts(for_embeddings if embed else for_heads, records, slots, block, states)
        if embed:
            _copy(rows, 1 / EMBEDDING_LENGTH, outputs[first:])
        else:
            unreadable += classify(head, records, slots, block, rows, outputs[first:], doubts[first:])
    give_back(index, slots)
    return unreadable


@kernel
def _weigh_words(handle: Handle, codes: np.ndarray, spans: np.ndarray, bounds: np.ndarray, weights: np.ndarray) -> int:
    """Fills `weights` and returns 0, or returns `NO_ROOM`."""
    (word_stage, text_stage, _, _, _), index, records = contents_of(handle)
    slots, new = borrow(index, spans)
    if len(slots) < len(spans):
        return NO_ROOM
    prepare_records(word_stage, records, codes, spans, slots, new)
    for text in range(len(bounds) - 1):
        first = bounds[text]
        last = bounds[text + 1]
        write_weights(text_stage, records, slots[first:last], weights[first:last])
    give_back(index, slots)
    return 0


@routine
def classify(
    head: Head,
    records: ChainRecords,
    slots: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    logits: np.ndarray,
    doubts: np.ndarray,
) -> int:
    """Writes each text's calibrated logits, and as `doubts` its off-topic margin and its unreadable share.

    Returns how many texts have such a share.
    """
    outputs = new_rows(len(rows), output_size(head.layer))
    apply(head.layer, len(rows), rows, 0, outputs, 0)
    unreadable = 0
    for text in range(len(rows)):
        doubts[text, _MARGIN] = best_margin(outputs, text, head.first_margin)
        doubts[text, _UNREADABLE] = unreadable_share(records.sizes, slots, bounds[text], bounds[text + 1])
        unreadable += doubts[text, _UNREADABLE] > 0
    if head.linear_path.width:
        add_linear_logits(head.linear_path, records.linear, slots, bounds, head.linear_scale[0], outputs)
    _copy(outputs, 1.0, logits)
    if head.applies_margin:
        for text in range(len(rows)):
            apply_off_topic(logits, text, doubts[text, _MARGIN], head.none)
    return unreadable


@inline
def _most_words(bounds: np.ndarray) -> int:
    most = 0
    for text in range(len(bounds) - 1):
        most = max(most, bounds[text + 1] - bounds[text])
    return most


@inline
def _copy(rows: np.ndarray, factor: float, target: np.ndarray) -> None:
    """As many columns as the target has."""
    for row in range(len(rows)):
        for column in range(target.shape[1]):
            target[row, column] = np.float32(factor) * rows[row, column]
