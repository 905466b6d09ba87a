"""The figures that judge a model on labelled rows. Each takes a few passes over the scores, however many classes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import stats

from ..data.labels.sst import LABELS as SST_LABELS
from ..tasks.task import Task

SHOWN = (
    *("accuracy", "binary_accuracy", "f1", "micro_f1", "macro_f1", "auc", "average_precision", "calibration_error"),
    *("intent_accuracy", "intent_macro_f1", "intent_calibration_error", "pearson", "spearman", "mse"),
)
LOWER_IS_BETTER = ("calibration_error", "mse")
_BINS = 10


class Counts(NamedTuple):
    """For each label: the rows that have it, the rows that were given it, and the rows for which both hold."""

    true: np.ndarray
    given: np.ndarray
    hits: np.ndarray

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.given.clip(min=1)

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.true.clip(min=1)

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hits / (self.true + self.given).clip(min=1)


class Reliability(NamedTuple):
    """For each tenth of the range of scores that holds any: how many, their mean, and the share that came true."""

    sizes: np.ndarray
    scores: np.ndarray
    accuracies: np.ndarray

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(np.average(abs(self.scores - self.accuracies), weights=self.sizes))


def is_right(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, whether its class, or its whole set of labels, is the true one."""
    return (predicted == labels).reshape(len(labels), -1).all(axis=1)


def correlations(predicted: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    both_vary = np.ptp(predicted) > 0 and np.ptp(scores) > 0
    return {
        "pearson": float(np.corrcoef(predicted, scores)[0, 1]) if both_vary else 0.0,
        "spearman": float(np.corrcoef(stats.rankdata([predicted, scores], axis=1))[0, 1]) if both_vary else 0.0,
    }


def reliability(scores: np.ndarray, came_true: np.ndarray) -> Reliability:
    bins = (scores * _BINS).astype(int).clip(max=_BINS - 1)
    sizes = np.bincount(bins)
    used = sizes > 0
    return Reliability(sizes[used], *(np.bincount(bins, values)[used] / sizes[used] for values in (scores, came_true)))


def polarity(task: Task, probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """SST-2's accuracy, for sentiment classes."""
    if task.labels == SST_LABELS["binary"]:
        return {"binary_accuracy": float((probabilities.argmax(1) == labels).mean())}
    if task.labels == SST_LABELS["fine"] and (polar := labels != 2).any():
        is_positive = probabilities[:, 3:].sum(1) > probabilities[:, :2].sum(1)
        return {"binary_accuracy": float((is_positive == (labels > 2))[polar].mean())}
    return {}


def ranking(task: Task, probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """AUC and average precision of each label against the rest, as scikit-learn defines them.

    Its functions take milliseconds a label, which with thousands of classes is longer than an epoch.
    """
    aucs, precisions = [], []
    for label in [1] if task.is_binary else range(len(task.labels)):
        scores, has_it = probabilities[:, label], task.target(labels, label)
        if not has_it.any() or has_it.all():
            continue
        own, others = np.sort(scores[has_it]), np.sort(scores[~has_it])
        others_below, others_not_above = (np.searchsorted(others, own, side) for side in ("left", "right"))
        aucs.append((others_below + others_not_above).mean() / (2 * len(others)))
        hits = len(own) - np.searchsorted(own, own)
        precisions.append((hits / (hits + len(others) - others_below)).mean())
    return {"auc": float(np.mean(aucs)), "average_precision": float(np.mean(precisions))} if aucs else {}
