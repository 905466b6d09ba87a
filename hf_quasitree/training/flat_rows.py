"""An encoded data set as flat arrays, so that making a batch is one gather for each field."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from ..models.text_padding import FILL, NODE_FIELDS

MAX_BYTES = 2**30
"""Larger data sets stay on disk."""


class FlatRows:
    """Called with row numbers, it gives what `DataCollatorWithPadding` gives for those rows."""

    def __init__(self, table: pa.Table) -> None:
        self.lengths = _lengths(table["input_ids"])
        self.starts = self.lengths.cumsum() - self.lengths
        self.by_node, self.by_row = {}, {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name not in NODE_FIELDS:
                kind = np.float32 if pa.types.is_floating(column.type) else np.int64
                self.by_row["labels" if name == "label" else name] = column.to_numpy().astype(kind)
            elif np.array_equal(_lengths(column), self.lengths):
                # The value for padding comes last.
                self.by_node[name] = np.append(pc.list_flatten(column).to_numpy(), FILL.get(name, 0)).astype(np.int32)
            else:
                raise ValueError(f"{name} must have one entry for each node, as input_ids has.")

    @classmethod
    def of(cls, dataset: datasets.Dataset) -> FlatRows | None:
        """None for a data set that is too large, has a transform, or holds anything but numbers."""
        suits = "input_ids" in dataset.column_names and dataset.format["type"] in (None, "torch", "numpy")
        if not suits or dataset.data.nbytes > MAX_BYTES or not all(map(_is_plain, dataset.data.schema)):
            return None
        return cls(dataset.with_format("arrow")[:])

    def __call__(self, rows: Sequence[int]) -> dict[str, Tensor]:
        numbers = np.asarray(rows)
        lengths = self.lengths[numbers, None]
        columns = np.arange(lengths.max())
        places = np.where(columns < lengths, self.starts[numbers, None] + columns, -1)
        batch = {name: values[places].astype(np.int64) for name, values in self.by_node.items()}
        batch.update({name: values[numbers] for name, values in self.by_row.items()})
        return {name: torch.from_numpy(values) for name, values in batch.items()}


def _lengths(column: Any) -> np.ndarray:
    return pc.list_value_length(column).to_numpy().astype(np.int64)


def _is_plain(field: pa.Field) -> bool:
    if field.name in NODE_FIELDS:
        return pa.types.is_list(field.type) and pa.types.is_integer(field.type.value_type)
    return pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
