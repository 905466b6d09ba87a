"""A linear SVM, or for a score a ridge regression, on the very features that a `LinearPath` computes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
import torch
from scipy import sparse

from ..data.privacy import FEWEST_TEXTS
from ..evaluation.linear_models import fit_ridge, fit_svms
from ..layers.linear_path import LinearPath
from ..layouts.bags import Bags
from ..loop.table_rows import PackedWords, packed_words
from ..tasks.task import Task
from ..text.padding import NodeRows

Counts = list[sparse.csr_matrix]
"""For each of the path's parts, `[rows, buckets]`."""

_MOST_BUCKETS = 2**18
_MOST_WEIGHTS = 2**22
_STRENGTH = 0.3


class NgramSVM:
    """It reads only the n-grams that three or more texts have. The rows of all others stay empty."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.buckets = min(_MOST_BUCKETS, _MOST_WEIGHTS // (len(task.labels) + 1))
        self._reader = LinearPath(self.buckets, 0)
        self._batches: list[Counts] = []
        self._labels: list[np.ndarray] = []
        self._texts = np.zeros(self.buckets, np.int64)

    def add(self, rows: NodeRows, labels: np.ndarray, text_counts: np.ndarray | None) -> None:
        """`text_counts` come from a `TextCounter`. Rows that were made from others have none."""
        for batch in packed_words(rows):
            parts = self._ngrams(batch)
            self._batches.append([batch.uses(bags, self.buckets) for bags in parts])
            self._labels.append(labels[batch.numbers])
            if text_counts is not None:
                self._texts += batch.texts_using(parts, self.buckets, text_counts)

    def fit(self) -> None:
        """Fits it anew, to all the rows that were added."""
        self.idf = _inverse_frequencies(self._batches) * (self._texts >= FEWEST_TEXTS)
        features = sparse.vstack([_tf_idf(counts, self.idf) for counts in self._batches], format="csr")
        labels = np.concatenate(self._labels)
        if self.task.class_names:
            self.weights, self.biases = fit_svms(self.task, features, labels, _STRENGTH)
        else:
            self.weights, self.biases = fit_ridge(features, labels, _STRENGTH)

    def margins(self, rows: NodeRows) -> np.ndarray:
        margins = np.empty((len(rows), len(self.biases)), np.float32)
        for batch in packed_words(rows):
            counts = [batch.uses(bags, self.buckets) for bags in self._ngrams(batch)]
            margins[batch.numbers] = _tf_idf(counts, self.idf) @ self.weights + self.biases
        return margins

    def as_path(self, weight: float) -> LinearPath:
        """Its logits are `weight` times the margins, but for the biases, which belong in the head."""
        table = np.column_stack([weight * self.weights * self.idf[:, None], self.idf**2])
        path = LinearPath(*self.weights.shape)
        path.table.copy_(torch.from_numpy(table))
        return path

    def _ngrams(self, batch: PackedWords) -> list[Bags]:
        return self._reader.ngrams(batch.words, batch.positions, batch.exact_match, batch.packing)


def _inverse_frequencies(batches: Sequence[Counts]) -> np.ndarray:
    rows = sum(counts[0].shape[0] for counts in batches)
    frequencies = reduce(add, (reduce(add, counts).getnnz(axis=0) for counts in batches))
    return (1 + np.log((1 + rows) / (1 + frequencies))).astype(np.float32)


def _tf_idf(counts: Counts, idf: np.ndarray) -> sparse.csr_matrix:
    """The features of which the path's logits are a linear function."""
    parts = (sparse.diags((part @ idf**2).clip(min=1) ** -0.5) @ part @ sparse.diags(idf) for part in counts)
    return reduce(add, parts).tocsr()
