"""The two parts of a classifier that are fitted in one go: the head's starting point, and the linear path."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC, LinearSVR
from torch import Tensor

from ..models.inputs_ngrams import Bags
from ..models.inputs_packing import Packing
from ..models.modeling_linear_path import LinearPath
from ..models.task import Task

Batches = Iterable[Mapping[str, Tensor]]

_MOST_BUCKETS, _MOST_WEIGHTS = 2**18, 2**22


def new_linear_path(task: Task) -> LinearPath:
    """With as many rows as fit in 16 MB."""
    outputs = len(task.labels)
    return LinearPath(min(_MOST_BUCKETS, _MOST_WEIGHTS // (outputs + 1)), outputs)


def count_ngrams(path: LinearPath, batches: Batches) -> list[sparse.csr_matrix]:
    """For each of the path's two parts, `[rows, buckets]`."""
    return [sparse.vstack(part, format="csr") for part in zip(*(_counts(path, batch) for batch in batches), strict=True)]


def _counts(path: LinearPath, batch: Mapping[str, Tensor]) -> Iterator[sparse.csr_matrix]:
    packing = Packing(batch["attention_mask"], batch.get("token_type_ids"))
    characters, positions = packing.pack(batch["character_ids"]), packing.pack(batch["word_positions"])
    matches = packing.pack(batch["exact_match"]) if "exact_match" in batch else None
    for bags in path.ngrams(characters, positions, matches, packing):
        buckets = bags.rows[bags.used] if bags.rows.ndim == 3 else bags.rows
        rows = (packing.segments // 3).repeat_interleave(bags.used.sum(1) * buckets.shape[1])
        entries = (np.ones(len(rows), np.float32), (rows.numpy(), buckets.flatten().numpy()))
        yield sparse.csr_matrix(entries, shape=(packing.batch, len(path.table)))


def weigh_ngrams(counts: list[sparse.csr_matrix], idf: np.ndarray) -> sparse.csr_matrix:
    """The features of which the path's logits are a linear function."""
    first, second = (sparse.diags((part @ idf**2).clip(min=1) ** -0.5) @ part @ sparse.diags(idf) for part in counts)
    return (first + second).tocsr()


def inverse_frequencies(counts: list[sparse.csr_matrix]) -> np.ndarray:
    """0 for an n-gram that no row has, so that it does not count."""
    rows, frequencies = counts[0].shape[0], (counts[0] + counts[1]).getnnz(axis=0)
    return np.where(frequencies > 0, 1 + np.log((1 + rows) / (1 + frequencies)), 0).astype(np.float32)


def fit_margins(features: sparse.csr_matrix, labels: np.ndarray, task: Task, C=0.3) -> tuple[np.ndarray, np.ndarray]:
    """A linear SVM for each output: weights `[features, outputs]` and biases `[outputs]`."""
    seen = np.flatnonzero(features.getnnz(axis=0))
    weights, biases = np.zeros((features.shape[1], len(task.labels)), np.float32), np.zeros(len(task.labels))
    features = features[:, seen].astype(np.float64)
    for output in range(int(task.is_binary), len(task.labels)):
        targets = labels if task.is_score else labels[:, output] > 0.5 if task.is_multi_label else labels == output
        if (targets == targets[0]).all():
            biases[output] = 0 if task.is_score else 1 if targets[0] else -1
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            svm = (LinearSVR if task.is_score else LinearSVC)(C=C, tol=0.1, dual=True, random_state=0)
            svm.fit(features, targets)
        weights[seen, output], biases[output] = svm.coef_.ravel(), svm.intercept_[0]
    if task.is_binary:
        weights[:, 0], biases[0] = -weights[:, 1], -biases[1]
    return weights, biases
