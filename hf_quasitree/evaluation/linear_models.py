"""The linear models of the TF-IDF baseline and of the linear path."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from ..engine.jit.decorators import kernel
from ..tasks.task import Task

MAX_SVMS = 300
"""An SVM for each of more classes would take longer than training our model."""
_TOLERANCE = 0.1
_ROWS_TO_VISIT, _FEWEST_PASSES, _MOST_PASSES = 500_000, 5, 100  # Many rows need few passes to settle the weights.


class LinearModel(NamedTuple):
    weights: np.ndarray | sparse.csr_matrix
    biases: np.ndarray

    def margins(self, features: sparse.csr_matrix) -> np.ndarray:
        products = features @ self.weights
        return (products.toarray() if sparse.issparse(products) else products) + self.biases


def fit_ridge(features: sparse.csr_matrix, scores: np.ndarray, strength: float) -> LinearModel:
    ridge = Ridge(1 / (2 * strength)).fit(features, scores)
    return LinearModel(ridge.coef_[:, None], np.array([ridge.intercept_]))


def fit_means(task: Task, features: sparse.csr_matrix, labels: np.ndarray) -> LinearModel:
    """The cosine to each class's mean row."""
    members = [sparse.csr_matrix(task.target(labels, label), dtype=np.float32) for label in range(len(task.labels))]
    return LinearModel(normalize(sparse.vstack(members) @ features).T.tocsr(), np.zeros(len(task.labels)))


def fit_svms(task: Task, features: sparse.csr_matrix, labels: np.ndarray, strength: float) -> LinearModel:
    """scikit-learn's `LinearSVC` for each label against the rest, but with one pass over the rows for all of them."""
    has_label = np.column_stack([task.target(labels, label) for label in range(len(task.labels))])
    weights, duals = np.zeros((features.shape[1], len(task.labels)), np.float32), np.zeros(has_label.shape, np.float32)
    biases = np.subtract(has_label.all(0), ~has_label.any(0), dtype=np.float32)  # Such labels need nothing more.
    rows = features.data.astype(np.float32, copy=False), features.indices, features.indptr
    passes = np.clip(_ROWS_TO_VISIT // len(labels), _FEWEST_PASSES, _MOST_PASSES)
    for order in map(np.random.default_rng(0).permutation, [len(labels)] * passes):
        if _descend(*rows, order, has_label, 1 / (2 * strength), weights, biases, duals) < _TOLERANCE:
            break
    return LinearModel(weights, biases)


@kernel
def _descend(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    has_label: np.ndarray,
    slack: float,
    weights: np.ndarray,
    biases: np.ndarray,
    duals: np.ndarray,
) -> float:
    """A pass of dual coordinate descent on the squared hinge loss (Hsieh et al. 2008). Returns its steepest slope."""
    steepest = 0.0
    for row in order:
        margins, curvature = biases.copy(), 1 + slack
        for at in range(starts[row], starts[row + 1]):
            column, value = columns[at], values[at]
            curvature += value * value
            for label in range(len(biases)):
                margins[label] += value * weights[column, label]
        for label, margin in enumerate(margins):
            sign, dual = 2 * has_label[row, label] - 1, duals[row, label]
            step = max((1 - sign * margin - slack * dual) / curvature, -dual)
            if step != 0:
                duals[row, label] += step
                biases[label] += sign * step
                for at in range(starts[row], starts[row + 1]):
                    weights[columns[at], label] += sign * step * values[at]
                steepest = max(steepest, abs(step) * curvature)
    return steepest
