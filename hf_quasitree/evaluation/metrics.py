"""Metrics as `evaluate` modules. They are classes of ours, so they need no network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np
from scipy import special, stats
from sklearn import metrics

from ..data.corpora.sst import LABELS as SST_LABELS

SHOWN = ("accuracy", "binary_accuracy", "f1", "macro_f1", "auc", "average_precision", "pearson", "spearman", "mse")


class ClassificationMetrics(evaluate.Metric):
    """Accuracy, F1, precision, recall, macro-F1, AUC and average precision, from each example's class probabilities.

    With two classes, F1, precision, recall and average precision are for class 1. With more they are macro averages,
    of one class against the rest. AUC and average precision are left out where only one class occurs.
    """

    def _info(self) -> evaluate.MetricInfo:
        return _describe(self, datasets.Sequence(datasets.Value("float64")), datasets.Value("int64"))

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        probabilities, references = np.array(predictions), np.array(references)
        classes, chosen = probabilities.shape[1], probabilities.argmax(1)
        average = "binary" if classes == 2 else "macro"
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            references, chosen, average=average, zero_division=0
        )
        results = {"accuracy": (chosen == references).mean(), "f1": f1, "precision": precision, "recall": recall}
        results["macro_f1"] = metrics.f1_score(references, chosen, average="macro", zero_division=0)
        if len(present := np.unique(references)) > 1:
            for name, score in (("auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)):
                results[name] = np.mean([score(references == c, probabilities[:, c]) for c in present[classes == 2 :]])
        return {name: float(value) for name, value in results.items()}


class ScoreMetrics(evaluate.Metric):
    """Pearson's and Spearman's correlations, which are 0 where either side is constant, and the mean squared error."""

    def _info(self) -> evaluate.MetricInfo:
        return _describe(self, datasets.Value("float64"), datasets.Value("float64"))

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        both_vary = np.ptp(predictions) > 0 and np.ptp(references) > 0
        return {
            "pearson": float(stats.pearsonr(predictions, references)[0]) if both_vary else 0.0,
            "spearman": float(stats.spearmanr(predictions, references)[0]) if both_vary else 0.0,
            "mse": float(metrics.mean_squared_error(references, predictions)),
        }


def score_logits(logits: np.ndarray, labels: np.ndarray, label_names: Sequence[str]) -> dict[str, float]:
    """All the metrics that suit these labels. Sentiment classes also get SST-2's `binary_accuracy`."""
    if not np.isfinite(logits).all():
        raise ValueError("The model's outputs are NaN or infinite. If it is training, lower --learning_rate.")
    if logits.shape[1] == 1:
        return ScoreMetrics(keep_in_memory=True).compute(predictions=logits[:, 0], references=labels)
    probabilities = special.softmax(logits.astype(np.float64), axis=1)
    results = ClassificationMetrics(keep_in_memory=True).compute(predictions=probabilities, references=labels)
    if tuple(label_names) == SST_LABELS["binary"]:
        results["binary_accuracy"] = results["accuracy"]
    elif tuple(label_names) == SST_LABELS["fine"] and (polar := labels != 2).any():
        is_positive = probabilities[:, 3:].sum(1) > probabilities[:, :2].sum(1)
        results["binary_accuracy"] = float((is_positive == (labels > 2))[polar].mean())
    return results


def _describe(metric: evaluate.Metric, predictions: Any, references: Any) -> evaluate.MetricInfo:
    features = datasets.Features({"predictions": predictions, "references": references})
    return evaluate.MetricInfo(description=metric.__doc__, citation="", features=features)
