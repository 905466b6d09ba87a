"""`--streaming`: a data set on disk, read in long runs and not row by row at random."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import datasets
from torch.utils.data import IterableDataset

_BUFFER = 10_000
_SHARDS = 1024


class Stream(IterableDataset[dict[str, Any]]):
    """Shards come in random order, through a shuffle buffer. It knows its length, so that epochs work as usual."""

    def __init__(self, dataset: datasets.Dataset, seed: int) -> None:
        self.size, shards = len(dataset), min(_SHARDS, 1 + len(dataset) // _BUFFER)
        self.rows = dataset.to_iterable_dataset(shards).shuffle(seed, buffer_size=_BUFFER)

    def set_epoch(self, epoch: int) -> None:
        self.rows.set_epoch(epoch)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)
