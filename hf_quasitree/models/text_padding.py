"""Padding rows of per-node fields into a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

IGNORED = -100
FILL = {"node_labels": IGNORED}
NODE_FIELDS = (
    *("input_ids", "attention_mask", "parents", "word_positions", "token_type_ids"),
    *("relation_ids", "phrase_ids", "exact_match", "node_labels", "offset_mapping", "vocabulary_id"),
)


def pad_columns(columns: Mapping[str, Sequence[Any]], width: int) -> dict[str, Any]:
    """Pad every per-node field on the right into an array of `[rows, width]`. Other fields pass through."""
    lengths = np.array([len(row) for row in columns["input_ids"]])
    real = np.arange(width) < lengths[:, None]
    padded: dict[str, Any] = dict(columns)
    for name in columns.keys() & NODE_FIELDS:
        rows = [row if isinstance(row, list) else np.asarray(row).tolist() for row in columns[name]]
        if list(map(len, rows)) != lengths.tolist():
            raise ValueError(f"{name} must have one entry for each node, as input_ids has.")
        entry = np.dtype((np.int64, 2) if name == "offset_mapping" else np.int64)
        padded[name] = np.full(real.shape + entry.shape, FILL.get(name, 0), dtype=np.int64)
        padded[name][real] = np.fromiter(chain.from_iterable(rows), dtype=entry, count=lengths.sum())
    return padded
