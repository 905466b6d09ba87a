"""A linear SVM on the very features that a `LinearPath` computes."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np
import torch
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC, LinearSVR

from ..inference.answers import batches_by_length
from ..models.inputs_packing import Packing
from ..models.inputs_words import Words
from ..models.modeling_base import pack_all
from ..models.modeling_linear_path import LinearPath
from ..models.task import Task
from ..models.text_padding import Rows

_MOST_BUCKETS, _MOST_WEIGHTS = 2**18, 2**22
_SVM_COST = 0.3


class NgramSVM:
    """It is fitted when it is made, to all the rows and labels of `lessons`."""

    def __init__(self, task: Task, lessons: list[tuple[Rows, np.ndarray]]) -> None:
        outputs = len(task.labels)
        self.path = LinearPath(min(_MOST_BUCKETS, _MOST_WEIGHTS // (outputs + 1)), outputs)
        by_kind = zip(*(_count_ngrams(self.path, rows) for rows, _ in lessons), strict=True)
        counts = [sparse.vstack(matrices, format="csr") for matrices in by_kind]
        labels = np.concatenate([labels for _, labels in lessons])
        self.idf = _inverse_frequencies(counts)
        self.weights, self.biases = _fit_svm(_tf_idf(counts, self.idf), labels, task)

    def margins(self, rows: Rows) -> np.ndarray:
        return _tf_idf(_count_ngrams(self.path, rows), self.idf) @ self.weights + self.biases

    def as_path(self, weight: float) -> LinearPath:
        """Its logits are `weight` times the margins, but for the biases, which belong in the head."""
        table = np.column_stack([weight * self.weights * self.idf[:, None], self.idf**2])
        self.path.table.copy_(torch.from_numpy(table))
        return self.path


def _count_ngrams(path: LinearPath, rows: Rows) -> list[sparse.csr_matrix]:
    """For each of the path's parts, `[rows, buckets]`."""
    batches = list(batches_by_length(rows.lengths, 8192))
    parts = zip(*(_count_batch(path, rows.pad(numbers)) for numbers in batches), strict=True)
    return [sparse.vstack(part, format="csr")[np.concatenate(batches).argsort()] for part in parts]


def _count_batch(path: LinearPath, arrays: dict[str, np.ndarray]) -> Iterator[sparse.csr_matrix]:
    batch = {name: torch.from_numpy(field) for name, field in arrays.items()}
    packing = Packing(batch["attention_mask"], batch.get("token_type_ids"))
    names = ("input_ids", "character_ids", "word_positions", "exact_match")
    ids, characters, positions, matches = pack_all(packing, *map(batch.get, names))
    for bags in path.ngrams(Words(ids, characters=characters), positions, matches, packing):
        buckets = bags.rows[bags.used] if bags.rows.ndim == 3 else bags.rows
        owners = (packing.segments // 3).repeat_interleave(bags.used.sum(1) * buckets.shape[1])
        entries = (np.ones(len(owners), np.float32), (owners.numpy(), buckets.flatten().numpy()))
        yield sparse.csr_matrix(entries, shape=(packing.batch, len(path.table)))


def _inverse_frequencies(counts: list[sparse.csr_matrix]) -> np.ndarray:
    """0 for an n-gram that no row has, so that it does not count."""
    rows, frequencies = counts[0].shape[0], reduce(add, counts).getnnz(axis=0)
    return np.where(frequencies > 0, 1 + np.log((1 + rows) / (1 + frequencies)), 0).astype(np.float32)


def _tf_idf(counts: list[sparse.csr_matrix], idf: np.ndarray) -> sparse.csr_matrix:
    """The features of which the path's logits are a linear function."""
    parts = (sparse.diags((part @ idf**2).clip(min=1) ** -0.5) @ part @ sparse.diags(idf) for part in counts)
    return reduce(add, parts).tocsr()


def _fit_svm(features: sparse.csr_matrix, labels: np.ndarray, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """One for each output: weights `[features, outputs]`, and biases."""
    seen = np.flatnonzero(features.getnnz(axis=0))
    weights, biases = np.zeros((features.shape[1], len(task.labels)), np.float32), np.zeros(len(task.labels))
    features = features[:, seen].astype(np.float64)
    for output in range(int(task.is_binary), len(task.labels)):
        targets = labels if task.is_score else labels[:, output] > 0.5 if task.is_multi_label else labels == output
        if (targets == targets[0]).all():
            biases[output] = 0 if task.is_score else 1 if targets[0] else -1
            continue
        svm = (LinearSVR if task.is_score else LinearSVC)(C=_SVM_COST, tol=0.3, dual=True, random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            svm.fit(features, targets)
        weights[seen, output], biases[output] = svm.coef_.ravel(), svm.intercept_[0]
    if task.is_binary:
        weights[:, 0], biases[0] = -weights[:, 1], -biases[1]
    return weights, biases
