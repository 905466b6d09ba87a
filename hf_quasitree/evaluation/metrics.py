"""The figures that judge a model on labelled rows. Each takes a few passes over the scores, however many classes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import stats

from ..data.corpora.sst import LABELS as SST_LABELS
from ..models.task import Task

SHOWN = (
    *("accuracy", "binary_accuracy", "f1", "micro_f1", "macro_f1", "auc", "average_precision", "calibration_error"),
    *("pearson", "spearman", "mse"),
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


def measure(task: Task, logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """All the metrics that suit the task. Sentiment classes also get SST-2's `binary_accuracy`.

    With two classes, F1, precision, recall and average precision are about class 1. Otherwise they are means over the
    labels that occur. With several labels a row, accuracy is the share of rows whose labels are all right.
    """
    if not np.isfinite(logits).all():
        raise ValueError("The model's outputs are NaN or infinite. If it is training, lower --learning_rate.")
    probabilities, labels = task.probabilities(logits), np.asarray(labels)
    results = measure_decisions(task, task.decide(probabilities), labels)
    if task.is_score:
        return results
    results.update(_ranking(task, probabilities, labels))
    results["calibration_error"] = reliability(task, probabilities, labels).error
    if task == Task("classification", SST_LABELS["binary"]):
        results["binary_accuracy"] = results["accuracy"]
    elif task == Task("classification", SST_LABELS["fine"]) and (polar := labels != 2).any():
        is_positive = probabilities[:, 3:].sum(1) > probabilities[:, :2].sum(1)
        results["binary_accuracy"] = float((is_positive == (labels > 2))[polar].mean())
    return results


def measure_decisions(task: Task, predicted: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The metrics that need only what `Task.decide` gives."""
    if task.is_score:
        both_vary = np.ptp(predicted) > 0 and np.ptp(labels) > 0
        return {
            "pearson": float(np.corrcoef(predicted, labels)[0, 1]) if both_vary else 0.0,
            "spearman": float(np.corrcoef(stats.rankdata([predicted, labels], axis=1))[0, 1]) if both_vary else 0.0,
            "mse": float(np.mean((predicted - labels) ** 2)),
        }
    counts = count(task, predicted, labels)
    occurs = counts.true + counts.given > 0
    about = np.array([False, True]) if task.is_binary else occurs
    results = {name: getattr(counts, name)[about].sum() / max(about.sum(), 1) for name in ("f1", "precision", "recall")}
    results["accuracy"] = is_right(predicted, labels).mean()
    results["macro_f1"] = counts.f1.sum() / max(occurs.sum(), 1)
    if task.is_multi_label:
        results["micro_f1"] = 2 * counts.hits.sum() / max(counts.true.sum() + counts.given.sum(), 1)
    return {name: float(value) for name, value in results.items()}


def is_right(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, whether its class, or its whole set of labels, is the true one."""
    return (predicted == labels).reshape(len(labels), -1).all(axis=1)


def count(task: Task, predicted: np.ndarray, labels: np.ndarray) -> Counts:
    if task.is_multi_label:
        return Counts(*(np.count_nonzero(rows, axis=0) for rows in (labels, predicted, labels * predicted)))
    hits = labels[predicted == labels]
    return Counts(*(np.bincount(rows, minlength=len(task.labels)) for rows in (labels, predicted, hits)))


def reliability(task: Task, probabilities: np.ndarray, labels: np.ndarray) -> Reliability:
    """Of each row's best class or, with several labels a row, of every label's score."""
    if task.is_multi_label:
        scores, came_true = probabilities.ravel(), labels.ravel()
    else:
        scores, came_true = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bins = (scores * _BINS).astype(int).clip(max=_BINS - 1)
    sizes = np.bincount(bins)
    used = sizes > 0
    return Reliability(sizes[used], *(np.bincount(bins, values)[used] / sizes[used] for values in (scores, came_true)))


def _ranking(task: Task, probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """AUC and average precision of each label against the rest, as scikit-learn defines them.

    Its functions take milliseconds a label, which with thousands of classes is longer than an epoch.
    """
    aucs, precisions = [], []
    for label in [1] if task.is_binary else range(len(task.labels)):
        scores, has_it = probabilities[:, label], labels[:, label] > 0 if task.is_multi_label else labels == label
        if not has_it.any() or has_it.all():
            continue
        own, others = np.sort(scores[has_it]), np.sort(scores[~has_it])
        others_below, others_not_above = (np.searchsorted(others, own, side) for side in ("left", "right"))
        aucs.append((others_below + others_not_above).mean() / (2 * len(others)))
        hits = len(own) - np.searchsorted(own, own)
        precisions.append((hits / (hits + len(others) - others_below)).mean())
    return {"auc": float(np.mean(aucs)), "average_precision": float(np.mean(precisions))} if aucs else {}
