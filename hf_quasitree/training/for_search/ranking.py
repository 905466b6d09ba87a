"""Teaching a base to rank a query's own entry above the other entries of its batch, so that no negatives are needed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset

from ...augmentation.mail import MailWriter
from ...augmentation.noise import NoisyRows
from ...kernels.backend import without_autocast
from ...models.tokenization_quasitree import QuasiTreeTokenizer
from .positive_pairs import PositivePair

QUERY = 0
ENTRY = 1
_SCALE = 14.0
_LEFT_OUT = -1e4


class PairRows(Dataset[dict[str, Any]]):
    """A batch of pairs is a batch of twice as many texts. Each one's `labels` are its entry's number and its side."""

    def __init__(self, pairs: Sequence[PositivePair], tokenizer: QuasiTreeTokenizer, language: str) -> None:
        numbers = {entry: number for number, (_, entry) in enumerate(pairs)}
        labels = np.array([(numbers[pair.entry], side) for pair in pairs for side in (QUERY, ENTRY)])
        texts = list(chain.from_iterable(pairs))
        self.rows = NoisyRows([(text,) for text in texts], {"labels": labels}, tokenizer, MailWriter(language, texts))

    def __len__(self) -> int:
        return len(self.rows) // 2

    def __getitems__(self, numbers: Sequence[int]) -> list[dict[str, Any]]:
        return self.rows.__getitems__([2 * number + side for number in numbers for side in (QUERY, ENTRY)])


def ranking_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """The mean cross-entropy of each query's choice among the batch's entries. Any copy of its own entry is right."""
    numbers, sides = labels.unbind(dim=1)
    is_entry = sides == ENTRY
    is_own_entry = (numbers[:, None] == numbers) & is_entry
    counts = (sides == QUERY) & is_own_entry.any(dim=1)  # A batch that is cut into parts may separate the two.
    with without_autocast(embeddings.device):
        scores = _SCALE * embeddings @ embeddings.T
    of_all = scores.masked_fill(~is_entry, _LEFT_OUT).logsumexp(dim=1)
    of_own = scores.masked_fill(~is_own_entry, _LEFT_OUT).logsumexp(dim=1)
    return ((of_all - of_own) * counts).sum() / counts.sum().clamp(min=1)
