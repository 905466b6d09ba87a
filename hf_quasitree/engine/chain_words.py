"""The chain encoder's first stage, compiled: from a new word to its records."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..text.special_tokens import PAD_ID
from ..text.vocabulary import MAX_CHARACTERS, MAX_PIECES
from .activations import gelu
from .checkpoint import REMEDY, Checkpoint
from .dense import BLOCK, Dense, apply, in_lanes, input_size, new_rows, output_size
from .gates import NO_SHARE, SHARES, as_exponents, write_powers
from .jit.decorators import inline, routine
from .jit.lanes import WIDTH, in_every_lane, load, prefetch, store, total
from .linear_path import LinearRecords, write_linear_records
from .network import gate_matrices
from .ngrams import HashedTable, add_ngrams, ngram_starts
from .off_topic import readable_size
from .records import LEAD, Records, add_record, aligned_zeros, clear, send_for, send_for_record, write
from .words.pieces import Pieces, write_ids
from .words.segmenting import END, START
from .words.spelling import new_speller

_NORM_EPSILON = 1e-5
_MIDDLE = np.float32(7.5)  # As in `QuantizedEmbedding`.


class PieceTable(NamedTuple):
    """The pieces as `floats`, or as the buffers of a `QuantizedEmbedding`. The other kind is empty."""

    floats: Records
    codes: np.ndarray
    row_of: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, checkpoint: Checkpoint, name: str) -> PieceTable:
        pieces = checkpoint.config["vocab_size"]
        width = checkpoint.config["embedding_size"]
        if not checkpoint.has(table_bits=4):
            floats = Records.of(checkpoint.weight(f"{name}.weight", pieces, width))
            return cls(floats, np.zeros((0, 0), np.uint8), np.zeros(0, np.int32), np.zeros(0, np.float32))
        codes = checkpoint.weight(f"{name}.codes", checkpoint.config["table_rows"], width // 2)
        row_of = checkpoint.weight(f"{name}.row_of", pieces)
        if not 0 <= row_of.min() <= row_of.max() < len(codes):  # Compiled code would read outside the table.
            raise OSError(f"The weights of {checkpoint.name} are damaged ({name} lacks a piece's row). {REMEDY}")
        return cls(Records.zeros(0, width), codes, row_of, checkpoint.weight(f"{name}.scales", pieces))


class ChainRecords(NamedTuple):
    """What the cache keeps of each word."""

    gates: np.ndarray
    """Its shares of the gates forwards and then backwards, as `gates.py` describes them."""
    vectors: Records
    """`[z / 2; x]`, each filling whole lanes."""
    sizes: np.ndarray
    """Its `readable_size`."""
    linear: LinearRecords


class WordStage(NamedTuple):
    """`OpenWords`, `WordProjection`, and the layer's products. It works in rows of `[exponents; z / 2; x; hidden]`."""

    pieces: Pieces
    table: PieceTable
    ngrams: HashedTable
    hidden: Dense
    project: Dense
    """From `x` and the hidden layer to `z` before its norm."""
    size: int
    """Of `z`."""
    shares: Dense
    """From the standardised projection to the exponents and `z / 2`."""
    linear_path: HashedTable

    @classmethod
    def of(cls, checkpoint: Checkpoint, pieces: Pieces, linear_path: HashedTable) -> WordStage:
        config = checkpoint.config
        words = "model.inputs.words"
        projection = "model.inputs.projection"
        size = config["hidden_size"]
        word_size = config["embedding_size"] + config["ngram_size"]
        ngrams = checkpoint.weight(f"{words}.ngrams.weight", config["ngram_buckets"], config["ngram_size"])
        hidden, hidden_bias = checkpoint.linear(f"{projection}.hidden", config["word_mlp_size"], word_size)
        direct, direct_bias = checkpoint.linear(f"{projection}.direct", size, word_size)
        output = checkpoint.weight(f"{projection}.output.weight", size, config["word_mlp_size"])
        return cls(
            pieces,
            PieceTable.of(checkpoint, f"{words}.table"),
            HashedTable.of(ngrams, checkpoint, words),
            Dense.of(for_vectors(hidden, checkpoint), hidden_bias),
            Dense.of(np.column_stack([for_vectors(direct, checkpoint), output]), direct_bias),
            size,
            _shares(checkpoint),
            linear_path,
        )

    def new_records(self, rows: int) -> ChainRecords:
        states = output_size(self.shares) // (SHARES + 1)
        gates = aligned_zeros((rows, SHARES * states), np.uint16)
        gates[0] = NO_SHARE
        vectors = Records.zeros(rows, states + input_size(self.hidden))
        return ChainRecords(gates, vectors, np.zeros(rows, np.int8), LinearRecords.zeros(rows, self.linear_path))


def for_vectors(weight: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
    """A layer's weight for `x`, whose pieces and n-grams each fill whole lanes."""
    parts = np.split(weight, [checkpoint.config["embedding_size"]], axis=1)
    return np.column_stack([in_lanes(part.T).T for part in parts])


def _shares(checkpoint: Checkpoint) -> Dense:
    """With the norm's gain and shift built in."""
    size = checkpoint.config["hidden_size"]
    gates, gate_biases = map(as_exponents, gate_matrices(checkpoint, size, directions=2))
    halves = in_lanes(np.eye(size, dtype=np.float32) / 2, parts=2)
    weight = np.concatenate([gates, halves])
    bias = np.concatenate([gate_biases, np.zeros(len(halves))])
    gain = checkpoint.weight("model.inputs.projection.norm.weight", size)
    shift = checkpoint.weight("model.inputs.projection.norm.bias", size)
    return Dense.of(weight * gain, (weight * shift).sum(1) + bias)


@inline
def prepare_records(
    stage: WordStage, records: ChainRecords, codes: np.ndarray, spans: np.ndarray, slots: np.ndarray, new: np.ndarray
) -> None:
    """Writes those of the words whose numbers are in `new`, and sends for the first, as no earlier word does."""
    for word in range(min(len(slots), 2 * LEAD)):
        send_for(records.gates, slots[word], 0, records.gates.shape[1])
        send_for_record(records.vectors, slots[word], records.vectors.values.shape[1])
        send_for_record(records.linear.sums, slots[word], records.linear.sums.values.shape[1])
    if len(new):
        _write_records(stage, records, codes, spans, slots, new)


@routine
def _write_records(
    stage: WordStage, records: ChainRecords, codes: np.ndarray, spans: np.ndarray, slots: np.ndarray, new: np.ndarray
) -> None:
    speller = new_speller(stage.pieces.style)
    block = np.empty(BLOCK, np.int64)
    ids = np.empty((BLOCK, MAX_PIECES), np.int64)
    characters = np.empty((BLOCK, MAX_CHARACTERS), np.int64)
    for first in range(0, len(new), BLOCK):
        count = min(BLOCK, len(new) - first)
        for row in range(count):
            word = new[first + row]
            block[row] = slots[word]
            write_ids(stage.pieces, speller, codes, spans[word, START], spans[word, END], ids[row], characters[row])
            records.sizes[block[row]] = readable_size(ids[row], characters[row])
        _write_block(stage, ids, characters, count, records, block)
        if stage.linear_path.width:
            write_linear_records(stage.linear_path, characters, count, records.linear, block)


@routine
def _write_block(
    stage: WordStage, ids: np.ndarray, characters: np.ndarray, count: int, records: ChainRecords, slots: np.ndarray
) -> None:
    x = output_size(stage.shares)
    hidden = x + input_size(stage.hidden)
    rows = new_rows(count, hidden + output_size(stage.hidden))
    projections = new_rows(count, output_size(stage.project))
    _write_vectors(stage, ids, characters, rows, x)
    apply(stage.hidden, count, rows, x, rows, hidden)
    for row in range(count):
        for column in range(hidden, rows.shape[1], WIDTH):
            store(rows, row, column, gelu(load(rows, row, column)))
    apply(stage.project, count, rows, x, projections, 0)
    for row in range(count):
        _standardise(projections, row, stage.size)
    apply(stage.shares, count, projections, 0, rows, 0)
    for row in range(count):
        later = slots[min(row + 1, count - 1)]
        send_for(records.gates, later, 0, records.gates.shape[1])
        send_for_record(records.vectors, later, records.vectors.values.shape[1])
        write_powers(records.gates, slots[row], rows, row)
        write(records.vectors, slots[row], rows, row, records.gates.shape[1])


@inline
def _write_vectors(stage: WordStage, ids: np.ndarray, characters: np.ndarray, rows: np.ndarray, first: int) -> None:
    """Each word's `x`, from the column `first` on."""
    of_ngrams = first + stage.table.floats.values.shape[1]
    last = first + input_size(stage.hidden)
    for row in range(len(rows)):
        clear(rows, row, first, last)
        for at in range(MAX_PIECES):
            _send_for_piece(stage.table, ids[row, at])
    add_ngrams(stage.ngrams, characters, len(rows), 3, 4, rows, of_ngrams)
    for row in range(len(rows)):
        share = 1 / (2 * ngram_starts(characters, row))
        for column in range(of_ngrams, last, WIDTH):
            store(rows, row, column, load(rows, row, column) * share)
        for at in range(MAX_PIECES):
            if ids[row, at] != PAD_ID:
                _add_piece(stage.table, ids[row, at], rows, row, first)


@inline
def _send_for_piece(table: PieceTable, piece: int) -> None:
    if len(table.codes):
        prefetch(table.scales, (piece,))
        for column in range(0, table.codes.shape[1], 64):
            prefetch(table.codes, (np.int64(table.row_of[piece]), column))
    else:
        send_for_record(table.floats, piece, table.floats.values.shape[1])


@inline
def _add_piece(table: PieceTable, piece: int, rows: np.ndarray, row: int, first: int) -> None:
    if not len(table.codes):
        add_record(table.floats, piece, table.floats.values.shape[1], rows, row, first)
        return
    codes = table.codes[table.row_of[piece]]
    scale = table.scales[piece]
    low = rows[row, first:]
    high = rows[row, first + len(codes) :]
    for column in range(len(codes)):
        low[column] += scale * (np.float32(codes[column] & 15) - _MIDDLE)
        high[column] += scale * (np.float32(codes[column] >> 4) - _MIDDLE)


@inline
def _standardise(rows: np.ndarray, row: int, size: int) -> None:
    """A layer norm with no gain or shift, on `size` columns. The columns after them are zeros."""
    sums = squares = in_every_lane(0)
    for column in range(0, size, WIDTH):
        values = load(rows, row, column)
        sums += values
        squares += values * values
    mean = total(sums) / size
    scale = 1 / math.sqrt(max(total(squares) / size - mean * mean, 0) + _NORM_EPSILON)
    for column in range(0, size, WIDTH):
        store(rows, row, column, (load(rows, row, column) - mean) * scale)
