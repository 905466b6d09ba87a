"""`predict`, `predict_proba` and `embed`, for whatever computes a model's outputs.

It needs only NumPy and none of our other files, because an exported model carries a copy.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

CHUNK = 1024
"""The number of texts that are encoded together, which bounds the memory that a long list takes."""


class TextModel(ABC):
    """A model that takes raw text.

    `texts` is a list, a pandas Series, a data set's column or any other iterable. A pair is a tuple of two texts.
    """

    pairs: bool
    """Whether the model compares two texts."""
    task: Any
    """Its `Task`, or None for a base, which only embeds."""

    @property
    def labels(self) -> list[str]:
        """In the order of `predict_proba`'s columns."""
        return list(self.task.labels) if self.task else []

    def predict(self, texts: Any, *, min_score: float | None = None) -> list[dict[str, Any]]:
        """For each text `{"label": ..., "score": ...}`, or with several labels `{"labels": [...], "scores": [...]}`.

        A label whose score is below `min_score` becomes None or, where there are several, is left out.
        """
        self._check_task()
        self.task.check_min_score(min_score)
        return self.task.answers(self._in_chunks(texts, embed=False), min_score)

    def predict_proba(self, texts: Any) -> np.ndarray:
        """`[texts, labels]`. A model that predicts a score has one column, which holds that score."""
        self._check_task()
        return self.task.probabilities(self._in_chunks(texts, embed=False))

    def embed(self, texts: Any) -> np.ndarray:
        """`[texts, width]`: one vector for each text or pair."""
        return self._in_chunks(texts, embed=True)

    @abstractmethod
    def _compute(self, sides: list[list[Any]], embed: bool) -> np.ndarray:
        """The logits or the vectors of one list of texts, or of two for pairs. A bad text raises `TextError`."""

    def _check_task(self) -> None:
        if not self.task:
            raise ValueError("This is a base, with no labels. Call embed, or train a classifier from it first.")

    def _in_chunks(self, texts: Any, *, embed: bool) -> np.ndarray:
        rows = self._rows(texts)
        if not rows:  # Only the model knows how wide its answer is.
            return self._compute([["a"]] * (1 + self.pairs), embed)[:0]
        results = []
        for start in range(0, len(rows), CHUNK):
            sides = [list(side) for side in zip(*rows[start : start + CHUNK], strict=True)]
            try:
                results.append(self._compute(sides, embed))
            except ValueError as error:
                if hasattr(error, "index") and hasattr(error, "problem"):  # A `TextError`, which counts in the chunk.
                    raise type(error)(start + error.index, error.problem) from None
                raise
        return np.concatenate(results)

    def _rows(self, texts: Any) -> list[Sequence[Any]]:
        if isinstance(texts, Mapping) or hasattr(texts, "columns") or hasattr(texts, "column_names"):
            remedy = 'zip(table["first"], table["second"])' if self.pairs else 'table["text"]'
            raise TypeError(f"texts is a whole {type(texts).__name__}. Give its texts, as in {remedy}.")
        is_one_pair = self.pairs and isinstance(texts, tuple) and len(texts) == 2 and _is_text(texts[0])
        return [self._row(*numbered) for numbered in enumerate([texts] if is_one_pair or _is_text(texts) else texts)]

    def _row(self, index: int, row: Any) -> Sequence[Any]:
        if isinstance(row, str) and not self.pairs:
            return (row,)
        if isinstance(row, Mapping):  # As a pipeline takes it.
            row = [row[name] for name in ("text", "text_pair") if name in row]
        texts = row if isinstance(row, tuple | list | np.ndarray) else [row]
        if len(texts) != 1 + self.pairs:
            wanted = "compares two texts: give (text, text_pair)" if self.pairs else "reads single texts"
            raise ValueError(f"The row at index {index} has {len(texts)} text(s), and this model {wanted}.")
        if wrong := [text for text in texts if not _is_text(text)]:
            raise ValueError(f"The text at index {index} is {wrong[0]!r:.40}, not a string. Drop or fill such rows.")
        return tuple(texts)


def batches_by_length(lengths: np.ndarray, budget: int) -> Iterator[np.ndarray]:
    """The numbers of rows of similar length, with at most `budget` nodes after padding unless one row has more."""
    order, start = np.argsort(-lengths, kind="stable"), 0
    while start < len(order):
        size = max(1, budget // lengths[order[start]])
        yield order[start : start + size]
        start += size


def _is_text(text: Any) -> bool:
    return isinstance(text, str) or hasattr(text, "word_positions")  # A string or a tree.
