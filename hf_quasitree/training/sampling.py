"""Batches of similar length, in an order that depends on the seed and the epoch alone, so that a resume repeats it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from torch.utils.data import Sampler

_BATCHES_SORTED_TOGETHER = 50


class SimilarLengths(Sampler[int]):
    """Unlike the stock sampler, it does not run from long to short, which ends an epoch on its least typical rows.

    `batch_size` is that of a whole step, so that any number of processes takes the same rows in a step.
    """

    def __init__(self, lengths: Sequence[int] | np.ndarray, batch_size: int, seed: int) -> None:
        self.lengths, self.batch_size, self.seed, self.epoch = np.asarray(lengths), batch_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        random, size = np.random.default_rng([self.seed, self.epoch]), self.batch_size
        order = random.permutation(len(self))
        groups = np.arange(len(self)) // (size * _BATCHES_SORTED_TOGETHER)
        order, whole = order[np.lexsort((self.lengths[order], groups))], len(self) // size
        for batch in [*random.permutation(whole), whole]:
            yield from order[batch * size : (batch + 1) * size].tolist()
