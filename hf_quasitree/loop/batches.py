"""From an encoded data set to batches: their order, their padding and their size."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import IterableDataset, Sampler

from ..text.padding import FILL, NODE_FIELDS, NodeRows, row_cost

COMPILED_WIDTHS = (16, 24, 32, 48, 64, 96, 128)
"""A graph is compiled for each width, and torch compiles a function at most eight times."""

_MAX_BYTES_IN_MEMORY = 2**30
_BATCHES_SORTED_TOGETHER = 50
_SHUFFLE_BUFFER = 10_000
_MAX_SHARDS = 1024


class SimilarLengths(Sampler[int]):
    """Batches of similar length, in an order that depends on the seed and the epoch alone, so that a resume repeats it.

    Unlike the stock sampler, it does not run from long to short, which ends an epoch on its least typical rows.
    `batch_size` is that of a whole step, so that any number of processes takes the same rows in a step.
    """

    def __init__(self, lengths: Sequence[int] | np.ndarray, batch_size: int, seed: int) -> None:
        self.lengths = np.asarray(lengths)
        self.batch_size = batch_size
        self.seed = seed
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        size = self.batch_size
        order = random.permutation(len(self))
        groups = np.arange(len(self)) // (size * _BATCHES_SORTED_TOGETHER)
        order = order[np.lexsort((self.lengths[order], groups))]
        full_batches = len(self) // size
        for batch in [*random.permutation(full_batches), full_batches]:  # A batch that is not full comes last.
            yield from order[batch * size : (batch + 1) * size].tolist()


class Stream(IterableDataset[dict[str, Any]]):
    """A data set on disk, read in long runs through a shuffle buffer. It has a length, so that epochs work as usual."""

    def __init__(self, dataset: datasets.Dataset, seed: int) -> None:
        self.size = len(dataset)
        shards = min(_MAX_SHARDS, 1 + self.size // _SHUFFLE_BUFFER)
        self.rows = dataset.to_iterable_dataset(shards).shuffle(seed, buffer_size=_SHUFFLE_BUFFER)

    def set_epoch(self, epoch: int) -> None:
        self.rows.set_epoch(epoch)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)


class ArrayCollator:
    """A data set as flat arrays. Given row numbers, it gives what `DataCollatorWithPadding` gives for the rows."""

    def __init__(self, table: pa.Table) -> None:
        lengths = pc.list_value_length(table["input_ids"]).to_numpy()
        by_node = {}
        self.by_row: dict[str, np.ndarray] = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name not in NODE_FIELDS:
                values = to_array(column)
                kind = np.float32 if values.dtype.kind == "f" else np.int64
                self.by_row["labels" if name == "label" else name] = values.astype(kind)
            elif np.array_equal(pc.list_value_length(column).to_numpy(), lengths):
                by_node[name] = to_array(pc.list_flatten(column))
            else:
                raise ValueError(f"{name} must have one entry for each node, as input_ids has.")
        self.rows = NodeRows(by_node, lengths.astype(np.int64))

    @classmethod
    def of(cls, dataset: datasets.Dataset) -> ArrayCollator | None:
        """The data set's collator, or None if it is too large, has a transform, or holds anything but numbers."""
        is_encoded = "input_ids" in dataset.column_names
        has_no_transform = dataset.format["type"] in (None, "torch", "numpy")
        are_numbers = all(_holds_numbers(field.type) for field in dataset.data.schema)
        if is_encoded and has_no_transform and are_numbers and dataset.data.nbytes <= _MAX_BYTES_IN_MEMORY:
            return cls(dataset.with_format("arrow")[:])
        return None

    def __call__(self, numbers: Sequence[int]) -> dict[str, Tensor]:
        chosen = np.asarray(numbers)
        batch = self.rows.pad(chosen) | {name: values[chosen] for name, values in self.by_row.items()}
        return {name: torch.from_numpy(values) for name, values in batch.items()}


@dataclass(frozen=True)
class BoundedCollator:
    """Keeps one long text from padding a whole batch to its length.

    A batch that would pass `max_nodes` after padding comes as `{"parts": [batch, ...]}`, with the rows in their order.
    Any other is padded on to the first of `widths` that holds it, if there is one.
    """

    collate: Callable[[Sequence[Any]], Any]
    max_nodes: int
    widths: Sequence[int] = ()
    pairs: bool = False

    def __call__(self, rows: Sequence[Any]) -> Any:
        if isinstance(self.collate, ArrayCollator):
            lengths = self.collate.rows.lengths[rows].tolist()
        elif isinstance(rows[0], Mapping) and "input_ids" in rows[0]:
            lengths = [len(row["input_ids"]) for row in rows]
        else:  # The collator encodes the rows itself, so their lengths are not known yet.
            lengths = [0]
        if len(rows) * row_cost(max(lengths), self.pairs) > self.max_nodes:
            costs = [row_cost(length, self.pairs) for length in lengths]
            return {"parts": [self.collate(rows[part]) for part in _cut(costs, self.max_nodes)]}
        batch = self.collate(rows)
        return _widen(batch, self.widths) if self.widths else batch


def parts_of(batch: Any) -> list[Any]:
    """The parts that `BoundedCollator` cut a batch into, or the batch alone."""
    return batch.get("parts", [batch])


def to_array(column: Any) -> np.ndarray:
    """An Arrow column of numbers as `[rows]`, or one of equally long lists of numbers as `[rows, numbers]`."""
    if column.type.num_fields:
        return pc.list_flatten(column).to_numpy().reshape(len(column), -1)
    return column.to_numpy()


def _holds_numbers(kind: pa.DataType) -> bool:
    if hasattr(kind, "value_type"):
        return kind.num_fields == 1 and _holds_numbers(kind.value_type)
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _cut(lengths: Sequence[int], max_nodes: int) -> Iterator[slice]:
    """Runs of rows with at most `max_nodes` after padding, unless one row alone has more."""
    start = 0
    width = lengths[0]
    for row, length in enumerate(lengths[1:], 1):
        width = max(width, length)
        if (row + 1 - start) * width > max_nodes:
            yield slice(start, row)
            start = row
            width = length
    yield slice(start, None)


def _widen(batch: Any, widths: Sequence[int]) -> Any:
    """Pad the batch, in place, to the first of `widths` that holds it."""
    width = batch["input_ids"].shape[1]
    extra = next((wider - width for wider in widths if wider >= width), 0)
    for name in batch.keys() & NODE_FIELDS:
        later_axes = (0, 0) * (batch[name].ndim - 2)  # `F.pad` counts the axes from the last.
        batch[name] = F.pad(batch[name], (*later_axes, 0, extra), value=FILL.get(name, 0))
    return batch
