"""The chain encoder's first stage, compiled: from a new word to its record.

A record is `[shares of the gates forwards; the same backwards; z / 2; x]`, each part filling whole lanes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..text.special_tokens import PAD_ID
from ..text.vocabulary import MAX_CHARACTERS
from .activations import gelu
from .checkpoint import REMEDY, Checkpoint
from .compiling import inline, kernel
from .dense import Dense, add_applied, apply, in_lanes
from .lanes import WIDTH, in_every_lane, load, store, total
from .linear_path import HashedTable, add_ngrams
from .network import gate_matrices
from .records import Records, add_records, write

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


class WordStage(NamedTuple):
    table: PieceTable
    ngrams: HashedTable
    hidden: Dense
    direct: Dense
    output: Dense
    shares: Dense
    """From the standardised projection to all of the record but `x`."""

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> WordStage:
        config, words, projection = checkpoint.config, "model.inputs.words", "model.inputs.projection"
        size, mlp_size = config["hidden_size"], config["word_mlp_size"]

        def from_vectors(name: str, outputs: int) -> Dense:
            weight, bias = checkpoint.linear(
                f"{projection}.{name}", outputs, config["embedding_size"] + config["ngram_size"]
            )
            return Dense.of(for_vectors(weight, checkpoint), bias)

        gates, biases = gate_matrices(checkpoint, size, directions=2)
        halves = in_lanes(np.eye(size, dtype=np.float32) / 2, parts=2)
        shares, biases = np.concatenate([gates, halves]), np.concatenate([biases, 0 * halves[:, 0]])
        gain, shift = (checkpoint.weight(f"{projection}.norm.{name}", size) for name in ("weight", "bias"))
        ngrams = checkpoint.weight(f"{words}.ngrams.weight", config["ngram_buckets"], config["ngram_size"])
        return cls(
            PieceTable.of(checkpoint, f"{words}.table"),
            HashedTable.of(ngrams, checkpoint, words),
            from_vectors("hidden", mlp_size),
            from_vectors("direct", size),
            Dense.of(checkpoint.weight(f"{projection}.output.weight", size, mlp_size)),
            Dense.of(shares * gain, (shares * shift).sum(1) + biases),
        )

    @property
    def record_width(self) -> int:
        return self.shares.by_output.shape[1] + self.table.floats.values.shape[1] + self.ngrams.rows.values.shape[1]


def for_vectors(weight: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
    """A word's vector fills whole lanes with its pieces, before its n-grams start."""
    of_pieces, of_ngrams = np.split(weight, [checkpoint.config["embedding_size"]], axis=1)
    return np.column_stack([in_lanes(of_pieces.T).T, of_ngrams])


@kernel
def write_records(
    stage: WordStage, pieces: np.ndarray, characters: np.ndarray, records: Records, slots: np.ndarray
) -> None:
    """`OpenWords`, `WordProjection`, and the layer's products."""
    rows, first_of_vector = np.zeros((len(slots), records.values.shape[1]), np.float32), stage.shares.by_output.shape[1]
    vectors = _word_vectors(stage, pieces, characters)
    hidden = apply(stage.hidden, vectors)
    for word in range(len(slots)):
        for column in range(0, hidden.shape[1], WIDTH):
            store(hidden, word, column, gelu(load(hidden, word, column)))
        for column in range(0, vectors.shape[1], WIDTH):
            store(rows, word, first_of_vector + column, load(vectors, word, column))
    projections = apply(stage.direct, vectors)
    add_applied(stage.output, hidden, projections)
    for word in range(len(slots)):
        _standardise(projections, word, 2 * stage.shares.panels.shape[1])  # Its inputs are even in number.
    add_applied(stage.shares, projections, rows)
    write(records, slots, rows)


@kernel
def _word_vectors(stage: WordStage, pieces: np.ndarray, characters: np.ndarray) -> np.ndarray:
    size = stage.table.floats.values.shape[1]
    vectors = np.zeros((len(pieces), size + stage.ngrams.rows.values.shape[1]), np.float32)
    add_ngrams(stage.ngrams, characters, (3, 4), vectors, size)
    used, owners, count = np.empty(pieces.size, np.int64), np.empty(pieces.size, np.int64), 0
    for word in range(len(pieces)):
        starts = 0
        for at in range(1, MAX_CHARACTERS):
            starts += characters[word, at] != 0
        for column in range(size, vectors.shape[1], WIDTH):
            store(vectors, word, column, load(vectors, word, column) / (2 * starts))
        for piece in pieces[word]:
            used[count], owners[count] = piece, word
            count += piece != PAD_ID
    if len(stage.table.codes):
        _add_quantized(stage.table, used[:count], owners, vectors)
    else:
        add_records(stage.table.floats, used[:count], owners, vectors, 0)
    return vectors


@inline
def _add_quantized(table: PieceTable, pieces: np.ndarray, owners: np.ndarray, sums: np.ndarray) -> None:
    half = table.codes.shape[1]
    for at, piece in enumerate(pieces):
        codes = table.codes[table.row_of[piece]]
        scale = table.scales[piece]
        low = sums[owners[at], :half]
        high = sums[owners[at], half:]
        for column in range(half):
            low[column] += scale * (np.float32(codes[column] & 15) - _MIDDLE)
            high[column] += scale * (np.float32(codes[column] >> 4) - _MIDDLE)


@inline
def _standardise(rows: np.ndarray, row: int, size: int) -> None:
    """A layer norm with no gain or shift, on `size` columns. The columns after them are zeros."""
    sums = squares = in_every_lane(0)
    for column in range(0, size, WIDTH):
        values = load(rows, row, column)
        sums, squares = sums + values, squares + values * values
    mean = total(sums) / size
    scale = 1 / np.sqrt(max(total(squares) / size - mean * mean, 0) + _NORM_EPSILON)
    for column in range(0, size, WIDTH):
        store(rows, row, column, (load(rows, row, column) - mean) * scale)
