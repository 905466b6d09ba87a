"""Batches of similar length, in random order."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch.utils.data import Sampler


class ShuffledBatches(Sampler[int]):
    """Shuffles the whole batches of another sampler.

    The stock length-grouped sampler runs from long to short, so that an epoch ends on its least typical examples.
    """

    def __init__(self, sampler: Sampler[int], batch_size: int) -> None:
        self.sampler, self.batch_size = sampler, batch_size

    def __len__(self) -> int:
        return len(self.sampler)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[int]:
        order, size = list(self.sampler), self.batch_size
        whole = len(order) // size
        for batch in [*torch.randperm(whole).tolist(), whole]:
            yield from order[batch * size : (batch + 1) * size]
