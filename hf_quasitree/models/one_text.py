"""A short cut for the call that a pipeline makes: the chain model on one short text, on a CPU, with no gradient.

There, time goes by the number of torch operations, so `kernels/one_text.py` reads the layers' weights and does their
work. As with the fast path of torch's own transformer, a model with hooks or replaced layers takes the usual way.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..encoder_names import CHAIN
from ..kernels.dispatch import numba_serves
from ..layers.basic import Linear
from ..layers.quantized import MIDDLE, QuantizedEmbedding
from ..layers.text_pooling import EMBEDDING_LENGTH, EXPONENT_LIMIT, LEAST_WEIGHT, SHARPNESS
from ..text.special_tokens import UNKNOWN_ID
from ..text.vocabulary import MAX_CHARACTERS
from .modeling_base import Batch

_MOST_WORDS = 100  # For more, torch's matrix products win the time back.
_POOLING = (LEAST_WEIGHT, SHARPNESS, float(EXPONENT_LIMIT), EMBEDDING_LENGTH)
_NO_BIAS = np.zeros(0, np.float32)


def takes_short_cut(classifier: Any, batch: Batch) -> bool:
    """`batch` has passed the model's check of its shapes."""
    config = classifier.config
    ids = batch.input_ids
    if torch.is_grad_enabled() or config.encoder != CHAIN or config.pairs or ids is None:
        return False
    if not numba_serves(ids.device) or torch.is_autocast_enabled("cpu"):
        return False
    if len(ids) != 1 or not 0 < ids.shape[1] <= _MOST_WORDS:
        return False
    if config.doubts_unreadable and UNKNOWN_ID in ids.numpy():
        return False
    return _is_as_built(classifier) and _is_whole_text(batch, classifier.get_input_embeddings().num_embeddings)


def read_one_text(classifier: Any, batch: Batch) -> tuple[Tensor, Tensor | None]:
    """The text's features and the logits of any linear path, as the head takes them."""
    from ..kernels.one_text import (
        features,
        linear_logits,
        piece_sums,
        projections,
        quantized_piece_sums,
        states,
        word_vectors,
    )

    model = classifier.model
    words = model.inputs.words
    projection = model.inputs.projection
    (layer,) = model.encoder.layers
    ids, pieces, characters = (field.numpy()[0] for field in (batch.input_ids, batch.piece_ids, batch.character_ids))

    table = words.table
    if isinstance(table, QuantizedEmbedding):
        buffers = (table.codes.numpy(), table.row_of.numpy(), table.scales.numpy())
        of_pieces = quantized_piece_sums(ids, pieces, *buffers, MIDDLE)
    else:
        of_pieces = piece_sums(ids, pieces, table.weight.numpy())
    vectors = word_vectors(of_pieces, characters, words.ngrams.weight.numpy(), words.hasher.factors.numpy())
    layers = (projection.direct, projection.hidden, projection.output, projection.norm)
    inputs = projections(vectors, *map(_weights, layers), projection.norm.eps)
    outputs = states(inputs, *map(_weights, layer.matrices()))
    pooled = features(vectors, outputs, _weights(model.pooling.weigh), _weights(model.pooling.embed), _POOLING)

    path = classifier.linear_path
    if path is None:
        return torch.from_numpy(pooled), None
    logits = linear_logits(characters, path.table.numpy(), path.hasher.factors.numpy())
    return torch.from_numpy(pooled), torch.from_numpy(logits)


def _is_as_built(classifier: Any) -> bool:
    """Whether the model is in float32 and in evaluation, and no tool has hooked or replaced any of its layers."""
    model = classifier.model
    projection = model.inputs.projection
    matrices = [projection.direct, projection.hidden, projection.output, model.pooling.weigh, model.pooling.embed]
    matrices += model.encoder.layers[0].matrices()
    has_own_table = isinstance(model.inputs.words.table, nn.Embedding | QuantizedEmbedding)
    if not has_own_table or any(type(matrix) is not Linear for matrix in matrices):
        return False
    if any(module.training or module._forward_hooks or module._forward_pre_hooks for module in classifier.modules()):
        return False
    weight = projection.direct.weight
    return weight.is_cpu and weight.dtype == torch.float32


def _is_whole_text(batch: Batch, vocabulary_size: int) -> bool:
    """Whether it has no padding, and all its numbers are as a tokenizer gives them. The kernels check no index."""
    pieces = np.append(batch.input_ids.numpy(), batch.piece_ids.numpy()).tolist()
    if min(pieces) < 0 or max(pieces) >= vocabulary_size or batch.character_ids.shape[2] != MAX_CHARACTERS:
        return False
    in_order = list(range(1, batch.input_ids.shape[1] + 1))
    is_in_order = batch.word_positions is None or batch.word_positions.tolist() == [in_order]
    return is_in_order and (batch.attention_mask is None or all(batch.attention_mask.tolist()[0]))


def _weights(layer: Any) -> tuple[np.ndarray, np.ndarray]:
    bias = layer.bias
    return layer.weight.numpy(), _NO_BIAS if bias is None else bias.numpy()
