"""A checkpoint's weights in the forms that the JavaScript module reads: integers with a scale for each row."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...engine.chain_texts import EMBEDDING_LENGTH
from ...engine.checkpoint import Checkpoint
from ...engine.gates import GATES
from ...engine.network import calibrated_head
from ...engine.off_topic import margin_layer
from ...text.vocabulary import MAX_CHARACTERS
from ...text.words import SHAPE_FLAGS

Tensors = dict[str, np.ndarray]

_LANES = 8
"""Every vector, and every part of one, is filled up with zeros to a multiple of this."""
_ROW_LENGTH = 65_000
"""The longest row of a layer's integers. `simd.js` counts on it, so that no sum overflows."""


class Converter:
    """For a checkpoint with the chain encoder. `pieces` has, for each id of the export, the checkpoint's."""

    def __init__(self, checkpoint: Checkpoint, pieces: np.ndarray) -> None:
        self.checkpoint = checkpoint
        self.config = config = checkpoint.config
        self.pieces = pieces
        # The sizes of the parts of each vector.
        self.word = [config["embedding_size"], config["ngram_size"]]
        self.state = [config["hidden_size"] // 2] * 2
        self.features = [config["sentence_size"], *self.state, *self.state]

    def tensors(self) -> Tensors:
        tensors = self._pieces() | self._word_encoder() | self._chain_encoder()
        if self.checkpoint.heads.text:
            tensors |= self._text_head()
        if self.checkpoint.heads.spans:
            tensors |= self._span_head()
        return tensors

    @property
    def floats_a_word(self) -> int:
        """The room for a word's record, and for its state."""
        states = (2 * GATES + 2) * _filled_size(self.state)
        linear = _filled_size([len(self.checkpoint.heads.labels)]) if self.config["linear_buckets"] else 0
        return _filled_size(self.word) + states + linear

    @property
    def table_steps(self) -> int:
        """Into how many steps the tables divide each step of 8 bits."""
        if not self.checkpoint.has(table_bits=4):  # Then the pieces are rounded too, and they are most of a word.
            return 32
        return 8 if self.config.get("thresholds") else 1  # Beside a threshold, a score moves 50 times as far.

    def _pieces(self) -> Tensors:
        weight = self.checkpoint.weight
        name = "model.inputs.words.table"
        count = self.config["vocab_size"]
        width = self.config["embedding_size"]
        if not self.checkpoint.has(table_bits=4):
            return _table("pieces", weight(f"{name}.weight", count, width)[self.pieces], self.table_steps)
        used, rows = np.unique(weight(f"{name}.row_of", count)[self.pieces], return_inverse=True)
        return {
            "pieces.codes": weight(f"{name}.codes", self.config["table_rows"], width // 2)[used],
            "pieces.rows": rows.astype(np.int32),
            "pieces.scales": weight(f"{name}.scales", count)[self.pieces],
        }

    def _word_encoder(self) -> Tensors:
        checkpoint = self.checkpoint
        name = "model.inputs.projection"
        size = sum(self.state)
        mlp_size = self.config["word_mlp_size"]
        ngrams = checkpoint.weight("model.inputs.words.ngrams.weight", self.config["ngram_buckets"], self.word[1])
        hidden, hidden_bias = checkpoint.linear(f"{name}.hidden", mlp_size, sum(self.word))
        direct, bias = checkpoint.linear(f"{name}.direct", size, sum(self.word))
        both = np.column_stack([direct, checkpoint.weight(f"{name}.output.weight", size, mlp_size)])
        return {
            **_table("ngrams", ngrams, self.table_steps),
            "ngrams.factors": self._hash_factors("model.inputs.words"),
            **_layer("word_hidden", hidden, hidden_bias, [mlp_size], self.word),
            **_layer("word_projection", both - both.mean(0), bias - bias.mean(), self.state, [*self.word, mlp_size]),
            "norm.gains": _filled(checkpoint.weight(f"{name}.norm.weight", size), self.state),
            "norm.shifts": _filled(checkpoint.weight(f"{name}.norm.bias", size), self.state),
            **self._shares(),
        }

    def _shares(self) -> Tensors:
        """For each direction, a word's shares of its own i, o, u and f, and then of the next word's."""
        name = "model.encoder.layers.0"
        size = sum(self.state)
        node, node_bias = self.checkpoint.linear(f"{name}.node", 3 * size, size)
        forget, forget_bias = self.checkpoint.linear(f"{name}.parent_forget", size, size)
        window = self.checkpoint.weight(f"{name}.window.weight", 3 * size, size)
        child_forget = self.checkpoint.weight(f"{name}.child_forget.weight", size, size)
        matrices = [
            np.column_stack([node, node_bias]),
            np.column_stack([forget, forget_bias]),
            np.column_stack([window, np.zeros(3 * size)]),
            np.column_stack([child_forget, np.zeros(size)]),
        ]
        forwards, backwards = zip(*(np.split(matrix, 2) for matrix in matrices), strict=True)
        rows = np.concatenate([*forwards, *backwards])
        return _layer("shares", rows[:, :-1], rows[:, -1], 2 * GATES * self.state, self.state)

    def _chain_encoder(self) -> Tensors:
        size = sum(self.state)
        embedding_size = self.config["sentence_size"]
        (weigh,), weigh_bias = self.checkpoint.linear("model.pooling.weigh", 1, size)
        embed, bias = self.checkpoint.linear("model.pooling.embed", embedding_size, sum(self.word) + 2 * size)
        words_last = np.roll(embed, -sum(self.word), axis=1)
        return {
            "weigh.weights": _filled(weigh, self.state),
            "weigh.bias": weigh_bias,
            **_layer("embedding", words_last, bias, [embedding_size], [*self.state, *self.state, *self.word]),
        }

    def _text_head(self) -> Tensors:
        weight, bias, scale = calibrated_head(self.checkpoint, sum(self.features))
        tensors = _layer("text_head", weight, bias, [len(weight)], self.features)
        margins, margin_bias = margin_layer(self.checkpoint)
        if len(margins):
            count = self.config["centres"]
            margins = margins[:count] / EMBEDDING_LENGTH
            tensors |= _layer("margins", margins, margin_bias[:count], [count], self.features[:1])
        if self.config["linear_buckets"]:
            table = self.checkpoint.weight("linear_path.table", self.config["linear_buckets"], len(weight) + 1)
            tensors |= _table("linear_path", scale * table[:, :-1], self.table_steps)
            tensors["linear_path.squares"] = table[:, -1]
            tensors["linear_path.factors"] = self._hash_factors("linear_path")
        return tensors

    def _span_head(self) -> Tensors:
        checkpoint = self.checkpoint
        size = sum(self.state)
        window = self.config["tagger_window"]
        hidden_size = self.config["tagger_size"]
        shapes = np.arange(2 ** len(SHAPE_FLAGS))
        flags = (shapes[:, None] >> np.arange(len(SHAPE_FLAGS)) & 1).astype(np.float32)
        by_shape = flags @ checkpoint.weight("span_head.shapes", len(SHAPE_FLAGS), size)
        around, around_bias = checkpoint.linear("span_head.around", hidden_size, window * size)
        topic = checkpoint.weight("span_head.topic.weight", hidden_size, sum(self.features))
        tags, tag_bias = checkpoint.linear("span_head.tags", len(self.config["id2label"]), hidden_size)
        return {
            "shapes": _filled(by_shape, self.state),
            **_layer("around", around, around_bias, [hidden_size], window * self.state),
            **_layer("topic", topic, np.zeros(hidden_size), [hidden_size], self.features),
            **_layer("tags", tags, tag_bias, [len(tags)], [hidden_size]),
        }

    def _hash_factors(self, owner: str) -> np.ndarray:
        return self.checkpoint.weight(f"{owner}.hasher.factors", MAX_CHARACTERS).astype(np.int32)


def _layer(name: str, weight: np.ndarray, bias: np.ndarray, outputs: Sequence[int], inputs: Sequence[int]) -> Tensors:
    """In 16 bits. `outputs` and `inputs` are the sizes of the two vectors' parts."""
    weight = _filled(_filled(weight, inputs).T, outputs).T
    scales = np.maximum(np.linalg.norm(weight, axis=1) / _ROW_LENGTH, np.abs(weight).max(1) / np.iinfo(np.int16).max)
    return {
        f"{name}.weights": _rounded(weight, scales, np.int16),
        f"{name}.scales": scales,
        f"{name}.biases": _filled(bias, outputs),
    }


def _table(name: str, rows: np.ndarray, steps: int) -> Tensors:
    """In 8 bits, with any finer steps as remainders. Those compress well apart, and the scales if they are rounded."""
    rows = _filled(rows, [rows.shape[1]])
    fractions, exponents = np.frexp(np.abs(rows).max(1) / np.iinfo(np.int8).max)
    scales = np.ldexp(np.ceil(256 * fractions) / 256, exponents)
    if steps == 1:
        return {f"{name}.values": _rounded(rows, scales, np.int8), f"{name}.scales": scales}
    values, remainders = np.divmod(_rounded(rows, scales / steps, np.int16), steps)
    return {
        f"{name}.values": values.astype(np.int8),
        f"{name}.remainders": remainders.astype(np.int8),
        f"{name}.scales": scales / steps,
    }


def _rounded(rows: np.ndarray, scales: np.ndarray, dtype: type) -> np.ndarray:
    return np.rint(rows / np.where(scales > 0, scales, 1)[:, None]).astype(dtype)


def _filled(values: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Cuts the last axis into parts of these sizes, and fills each up with zeros."""
    filled = []
    for part in np.split(values, np.cumsum(sizes)[:-1], axis=-1):
        filled += [part, np.zeros((*part.shape[:-1], -part.shape[-1] % _LANES))]
    return np.concatenate(filled, axis=-1, dtype=np.float32)


def _filled_size(sizes: Sequence[int]) -> int:
    return sum(size + -size % _LANES for size in sizes)
