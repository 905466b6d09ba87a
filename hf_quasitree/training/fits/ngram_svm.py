"""A linear SVM on the very features that a `LinearPath` computes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add

import numpy as np
import torch
from scipy import sparse

from ...layers.linear_path import LinearPath
from ...layers.words import Words
from ...layouts.packed import Packed
from ...models.modeling_base import pack_all
from ...serving.text_model import batches_by_length
from ...tasks.task import Task
from ...text.padding import NodeRows
from ..by_task import coach

Counts = list[sparse.csr_matrix]
"""For each of the path's parts, `[rows, buckets]`."""

_MOST_BUCKETS, _MOST_WEIGHTS = 2**18, 2**22


class NgramSVM:
    def __init__(self, task: Task) -> None:
        self.task, outputs = task, len(task.labels)
        self.path = LinearPath(min(_MOST_BUCKETS, _MOST_WEIGHTS // (outputs + 1)), outputs)
        self._counted: list[tuple[Counts, np.ndarray]] = []

    def learn(self, lessons: list[tuple[NodeRows, np.ndarray]]) -> None:
        """Fits it anew, to these rows and labels and to all earlier ones."""
        for rows, labels in lessons:
            self._counted += [(counts, labels[numbers]) for numbers, counts in _count_ngrams(self.path, rows)]
        batches, all_labels = zip(*self._counted, strict=True)
        self.idf = _inverse_frequencies(batches)
        features = sparse.vstack([_tf_idf(counts, self.idf) for counts in batches], format="csr")
        self.weights, self.biases = coach(self.task).fit_linear(features, np.concatenate(all_labels))

    def margins(self, rows: NodeRows) -> np.ndarray:
        margins = np.empty((len(rows.lengths), len(self.biases)), np.float32)
        for numbers, counts in _count_ngrams(self.path, rows):
            margins[numbers] = _tf_idf(counts, self.idf) @ self.weights + self.biases
        return margins

    def as_path(self, weight: float) -> LinearPath:
        """Its logits are `weight` times the margins, but for the biases, which belong in the head."""
        table = np.column_stack([weight * self.weights * self.idf[:, None], self.idf**2])
        path = LinearPath(*self.weights.shape)  # A new one, since the model takes it to its own device.
        path.table.copy_(torch.from_numpy(table))
        return path


def _count_ngrams(path: LinearPath, rows: NodeRows) -> Iterator[tuple[np.ndarray, Counts]]:
    """By batches, each with its rows' numbers."""
    for numbers in batches_by_length(rows.lengths, 8192):
        yield numbers, list(_count_batch(path, rows.pad(numbers)))


def _count_batch(path: LinearPath, arrays: dict[str, np.ndarray]) -> Iterator[sparse.csr_matrix]:
    batch = {name: torch.from_numpy(field) for name, field in arrays.items()}
    packing = Packed(batch["attention_mask"], batch.get("token_type_ids"))
    names = ("input_ids", "character_ids", "word_positions", "exact_match")
    ids, characters, positions, matches = pack_all(packing, *map(batch.get, names))
    for bags in path.ngrams(Words(ids, characters=characters, bags=packing.bags), positions, matches, packing):
        owners = (packing.segments // 3).repeat_interleave(bags.used.sum(1) * bags.rows.shape[1])
        entries = (np.ones(len(owners), np.float32), (owners.numpy(), bags.rows.flatten().numpy()))
        yield sparse.csr_matrix(entries, shape=(packing.batch, len(path.table)))


def _inverse_frequencies(batches: Sequence[Counts]) -> np.ndarray:
    """0 for an n-gram that no row has, so that it does not count."""
    rows = sum(counts[0].shape[0] for counts in batches)
    frequencies = reduce(add, (reduce(add, counts).getnnz(axis=0) for counts in batches))
    return np.where(frequencies > 0, 1 + np.log((1 + rows) / (1 + frequencies)), 0).astype(np.float32)


def _tf_idf(counts: Counts, idf: np.ndarray) -> sparse.csr_matrix:
    """The features of which the path's logits are a linear function."""
    parts = (sparse.diags((part @ idf**2).clip(min=1) ** -0.5) @ part @ sparse.diags(idf) for part in counts)
    return reduce(add, parts).tocsr()
