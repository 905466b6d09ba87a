"""A first layer's products for every word of the vocabulary, computed ahead of bulk inference on a CPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from ..models.inputs_words import Words

_ROWS_AT_ONCE = 512


@contextmanager
def precomputed_words(model: Any) -> Iterator[None]:
    """Inside the block, a Quasi-TreeLSTM's first layer looks its products up by word, and multiplies nothing.

    It pays once the texts hold more words than the vocabulary. For each word of the vocabulary it takes
    `32 * hidden_size` bytes with dependency trees, and `56 * hidden_size` with constituency trees. It serves calls on a
    CPU in evaluation mode with no gradient. Those do not see a change of weights until the block ends.
    """
    config = model.config
    needs = {"encoder": "quasi", "exact_match_size": 0, "alignment": False, "uses_relations": False}
    needs |= {"word_inputs": "closed", "word_window": 0}
    for name, value in needs.items():
        if getattr(config, name) != value:
            raise ValueError(f"Words can be precomputed only with {name}={value!r}. Call this model as it is.")
    if config.tree == "constituency" and config.inner_nodes not in ("learned", "zero"):
        raise ValueError(
            "Words can be precomputed only with inner_nodes='learned' or 'zero'. Call this model as it is."
        )
    if model.training:
        raise ValueError("Words are precomputed for inference. Call model.eval() first.")
    if model.device.type != "cpu" or model.dtype != torch.float32:
        raise ValueError("Words are precomputed on a CPU, in float32. Call this model as it is.")
    inputs, layer = model.base_model.inputs, model.base_model.encoder.layers[0]
    with torch.no_grad():
        ids = torch.arange(-1, config.vocab_size)  # -1 stands for an inner node.
        vectors = inputs.words(Words(ids.clamp(min=0)))
        if inputs.inner is not None:
            vectors = inputs.inner(vectors, ids[:, None] >= 0, None)
        before, layer.word_products = layer.word_products, [_tabulate(matrix, vectors) for matrix in layer.matrices()]
    try:
        yield
    finally:
        layer.word_products = before


def _tabulate(matrix: torch.nn.Module, vectors: torch.Tensor) -> torch.Tensor:
    """NumPy asks for huge pages, which are quicker to fill and to read at random than those that torch gets."""
    table = torch.from_numpy(np.empty((len(vectors), matrix(vectors[:1]).shape[1]), np.float32))
    for rows, some in zip(table.split(_ROWS_AT_ONCE), vectors.split(_ROWS_AT_ONCE), strict=True):
        rows.copy_(matrix(some))
    return table
