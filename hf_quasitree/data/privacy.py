"""The rule that keeps one person's words out of a model: no row of a table learns from fewer than three texts.

A vocabulary, a table of word vectors and the linear path each have a row for a word or an n-gram. Whoever has the
model can see which rows training filled or changed, and could spell a text out from them. Only the user's own texts
count toward the three, and near copies count once. Noisy or made-up rows count for nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import torch

from ..text.tree import Tree
from .examples import as_string
from .splitting import identity

FEWEST_TEXTS = 3

AnyText = TypeVar("AnyText", str, Tree)
Part = TypeVar("Part", bound=Hashable)


class TextCounter:
    """Says how much each text counts toward the three: once if it is new, and not at all if it is a near copy.

    Args:
        public: Texts that are no secret, such as the labels' names. One of them is enough on its own.
        all_public: Whether that holds for every text, as with `--keep_rare_words`.
    """

    def __init__(self, public: Iterable[str] = (), *, all_public: bool = False) -> None:
        self.public = set(public)
        self.all_public = all_public
        self._seen: set[bytes] = set()

    def count(self, text: str) -> int:
        if self.all_public or text in self.public:
            return FEWEST_TEXTS
        key = identity(text)
        is_new = key not in self._seen
        self._seen.add(key)
        return int(is_new)

    def count_rows(self, rows: Iterable[Sequence[str]]) -> np.ndarray:
        """`[rows, texts in a row]`."""
        return np.array([list(map(self.count, row)) for row in rows])


def shared_parts(texts: Iterable[AnyText], parts_of: Callable[[AnyText], Iterable[Part]]) -> set[Part]:
    """The parts, such as words, that at least three distinct texts have."""
    counter = TextCounter()
    counts: Counter[Part] = Counter()
    for text in texts:
        if counter.count(as_string(text)):
            counts.update(set(parts_of(text)))
    return {part for part, count in counts.items() if count >= FEWEST_TEXTS}


def train_only(table: torch.Tensor, rows: torch.Tensor) -> None:
    """From now on, the table's other rows get no gradient. `rows` is a mask, on the device where it will train."""
    if table.requires_grad:
        table.register_hook(lambda gradient: _masked(gradient, rows))


def _masked(gradient: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    if not gradient.is_sparse:
        return gradient * rows[:, None]
    numbers = gradient._indices()
    is_kept = rows[numbers[0]]
    return torch.sparse_coo_tensor(
        numbers[:, is_kept], gradient._values()[is_kept], gradient.shape, check_invariants=False
    )
