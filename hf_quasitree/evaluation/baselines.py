"""What a model must beat to be worth having: always the commonest answer, and TF-IDF with a linear SVM."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_union
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from ..models.task import Task
from .calibration import Calibration, fit_calibration
from .imbalance import class_sizes, deciding_metric
from .metrics import measure_decisions
from .rows import Rows

Texts = Sequence[str | Sequence[str]]

MAX_ROWS, MAX_CHARACTERS = 200_000, 16_000_000
MAX_SVMS = 300
_MANY_LABELS = 10


class Baseline:
    """TF-IDF of words, pairs of words and character 2- to 5-grams, with a linear SVM. It is fitted when it is made.

    Args:
        train: A text may be a string, and a pair a tuple. Of a very large set, a random sample is used.
        dev: For choosing the regularisation, and for calibration and thresholds as the model has them. Without it the
            logits are the SVM's margins.
        metric: What those choices aim at. By default, `deciding_metric`.
    """

    def __init__(
        self, task: Task, train: Rows, dev: Rows | None = None, metric: str | None = None, tune_threshold: bool = False
    ) -> None:
        self.task, self.train, self.calibration = task, _sample(train), Calibration()
        options = {"sublinear_tf": True, "dtype": np.float32}
        self._vectorizer = make_union(
            TfidfVectorizer(token_pattern=r"\w+|\S", ngram_range=(1, 2), **options),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **options),
        )
        self.train_features = self.features(self.train.texts, fit=True)
        if dev is None:
            self.strength = _strengths(task)[-1]
            self._model = LinearModel(task, self.train_features, self.train.labels, self.strength)
        else:
            self._choose(dev, metric or deciding_metric(task, self.train.labels), tune_threshold)

    def logits(self, texts: Texts) -> np.ndarray:
        return self.calibration.apply(self.task, self._model.margins(self.features(texts)))

    def features(self, texts: Texts, *, fit: bool = False) -> Any:
        """For two texts a and b: |a - b|, a * b, their cosine and how much each has alone."""
        flat = [text for row in texts for text in ([row] if isinstance(row, str) else row)]
        matrix = normalize(self._vectorizer.fit_transform(flat) if fit else self._vectorizer.transform(flat))
        matrix.sort_indices()  # Or every fit would sort a copy.
        if len(flat) == len(texts):
            return matrix
        a, b = matrix[::2], matrix[1::2]
        alone = [(one - one.multiply(other > 0)).power(2).sum(1) for one, other in ((a, b), (b, a))]
        return sparse.hstack([abs(a - b), a.multiply(b), a.multiply(b).sum(1), *alone], format="csr")

    def _choose(self, dev: Rows, metric: str, tune_threshold: bool) -> None:
        task, features, best = self.task, self.features(dev.texts), -np.inf
        for strength in _strengths(task):
            model = LinearModel(task, self.train_features, self.train.labels, strength)
            margins = model.margins(features)
            calibration = fit_calibration(
                task, margins, dev.labels, threshold_metric=metric if tune_threshold else None
            )
            predicted = task.decide(task.probabilities(calibration.apply(task, margins)))
            if (figure := measure_decisions(task, predicted, dev.labels)[metric]) > best:
                best, self.strength, self._model, self.calibration = figure, strength, model, calibration


class LinearModel:
    """An SVM for each label against the rest, or ridge regression for a score.

    An SVM for each of very many classes would take longer than training our model. Those get the cosine to each
    class's mean row instead.
    """

    def __init__(self, task: Task, features: Any, labels: np.ndarray, strength: float) -> None:
        if task.is_score:
            ridge = Ridge(1 / (2 * strength)).fit(features, labels)
            self.weights, self.biases = ridge.coef_[:, None], np.array([ridge.intercept_])
            return
        if len(task.labels) > MAX_SVMS:
            members = sparse.csr_matrix(labels.T if task.is_multi_label else _one_hot(labels, len(task.labels)).T)
            self.weights, self.biases = normalize(members @ features).T.tocsr(), np.zeros(len(task.labels))
            return
        self.weights = np.zeros((features.shape[1], len(task.labels)), dtype=np.float32)
        sizes = class_sizes(task, labels)
        self.biases = np.where(sizes > 0, 1.0, -1.0)  # These stay for a label that all rows have, or none.
        learnable = np.flatnonzero((sizes > 0) & (sizes < len(labels)))
        if task.is_multi_label:
            for label in learnable:
                self._fit_svms(features, labels[:, label], strength, [label])
        elif len(learnable):
            self._fit_svms(features, labels, strength, learnable)

    def margins(self, features: Any) -> np.ndarray:
        products = features @ self.weights
        return (products.toarray() if sparse.issparse(products) else products) + self.biases

    def _fit_svms(self, features: Any, targets: np.ndarray, strength: float, columns: Any) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            svm = LinearSVC(C=strength, dual=True, tol=0.1, random_state=0).fit(features, targets)
        signs = np.array([-1, 1]) if len(columns) == 2 else 1  # Two classes share one SVM.
        self.weights[:, columns], self.biases[columns] = svm.coef_.T * signs, svm.intercept_ * signs


def linear_method(task: Task) -> str:
    if task.is_score:
        return "ridge regression"
    return "the nearest class mean" if len(task.labels) > MAX_SVMS else "a linear SVM"


def majority_logits(task: Task, labels: np.ndarray, rows: int) -> np.ndarray:
    """The same for every row: the mean score, or how common each label is."""
    if task.is_score:
        return np.full((rows, 1), labels.mean())
    sizes = class_sizes(task, labels) + 0.5
    odds = sizes / (len(labels) + 1 - sizes) if task.is_multi_label else sizes
    return np.broadcast_to(np.log(odds), (rows, len(sizes)))


def _strengths(task: Task) -> tuple[float, ...]:
    """The SVM's values of C to try. Many labels are slow to fit, so they get only the one that usually suits them."""
    if len(task.labels) <= _MANY_LABELS:
        return 0.1, 0.3, 1.0
    return (0.3,) if task.is_multi_label else (1.0,)


def _one_hot(classes: np.ndarray, width: int) -> Any:
    return sparse.identity(width, dtype=np.float32, format="csr")[classes]


def _sample(rows: Rows) -> Rows:
    """All of them, in order, or as many at random as `MAX_ROWS` and `MAX_CHARACTERS` allow."""
    numbers = np.random.default_rng(0).permutation(len(rows.labels))[:MAX_ROWS]
    characters = np.cumsum([sum(map(len, rows.texts[number])) for number in numbers.tolist()])
    return rows.take(np.sort(numbers[: 1 + np.searchsorted(characters, MAX_CHARACTERS)]))
