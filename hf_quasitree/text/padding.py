"""Encoded rows, and padding them into a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

IGNORED = -100
FILL = {"node_labels": IGNORED, "special_tokens_mask": 1}
"""What pads the fields that 0 does not."""
NODE_FIELDS = (
    "input_ids",
    "piece_ids",
    "character_ids",
    "attention_mask",
    "parents",
    "word_positions",
    "token_type_ids",
    "relation_ids",
    "phrase_ids",
    "exact_match",
    "node_labels",
    "offset_mapping",
    "special_tokens_mask",
    "vocabulary_id",
    "shape_ids",
)
_SCORES_A_NODE = 256


class NodeRows:
    """Rows of the batch format, laid end to end.

    Args:
        fields: For each field, `[nodes of all rows]` or `[nodes of all rows, numbers a node]`.
        lengths: Each row's number of nodes.
    """

    texts: Sequence[str] = ()
    """The texts that `offset_mapping` refers to, where there is that field."""

    def __init__(self, fields: dict[str, np.ndarray], lengths: np.ndarray) -> None:
        self.fields = fields
        self.lengths = lengths

    @classmethod
    def from_lists(cls, columns: Mapping[str, Sequence[Any]]) -> NodeRows:
        """`columns` has a list of rows for each field. A row is a list, an array or a tensor."""
        lengths = list(map(len, columns["input_ids"]))
        fields = {}
        for name, rows in columns.items():
            if list(map(len, rows)) != lengths:
                raise ValueError(f"{name} must have one entry for each node, as input_ids has.")
            are_lists = all(isinstance(row, list) for row in rows)
            fields[name] = np.array(list(chain.from_iterable(rows))) if are_lists else np.concatenate(rows)
        return cls(fields, np.array(lengths))

    @cached_property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def to_lists(self) -> dict[str, list[list[Any]]]:
        bounds = list(pairwise([0, *self.lengths.cumsum().tolist()]))
        flat = {name: field.tolist() for name, field in self.fields.items()}
        return {name: [values[start:end] for start, end in bounds] for name, values in flat.items()}

    def pad(self, numbers: Any = slice(None), *, width: int | None = None) -> dict[str, np.ndarray]:
        """The rows with these numbers as 64-bit arrays of `[rows, width, ...]`. `width` defaults to the longest's."""
        lengths = self.lengths[numbers]
        is_lone_row = len(self.lengths) == len(lengths) == 1
        if is_lone_row and width in (None, lengths.item()):  # A pipeline sends one row, which needs no padding.
            return {name: field[None].astype(np.int64) for name, field in self.fields.items()}
        columns = np.arange(width or lengths.max())
        places = self.starts[numbers][:, None] + columns
        padding = (columns >= lengths[:, None]).nonzero()
        needs_fill = len(padding[0]) > 0
        batch = {}
        for name, field in self.fields.items():
            batch[name] = field.take(places, axis=0, mode="clip").astype(np.int64, copy=False)
            if needs_fill:
                batch[name][padding] = FILL.get(name, 0)
        return batch


def row_cost(width: int, pairs: bool) -> int:
    """A padded row's memory, in nodes. Aligning a pair keeps a score for every two of its nodes."""
    if pairs:
        return width + width * (width // _SCORES_A_NODE)
    return width
