"""For rare classes: weights in the loss, and a metric that notices them."""

from __future__ import annotations

import numpy as np

from ..data.labels import is_imbalanced
from ..models.task import Task


def class_sizes(task: Task, labels: np.ndarray) -> np.ndarray:
    """How many rows have each label."""
    return np.count_nonzero(labels, axis=0) if task.is_multi_label else np.bincount(labels, minlength=len(task.labels))


def class_weights(task: Task, labels: np.ndarray) -> list[float]:
    """By the inverse square root of each class's size, such that the mean weight of the rows' labels is 1."""
    if task.is_score:
        raise ValueError("--class_weights needs classes, and these labels are scores. Leave it out.")
    sizes = class_sizes(task, labels)
    weights = sizes.clip(min=1) ** -0.5
    return (weights / np.average(weights, weights=sizes)).tolist()


def deciding_metric(task: Task, labels: np.ndarray) -> str:
    """The one to judge a model by."""
    if task.is_score:
        return "pearson"
    if task.is_multi_label:
        return "macro_f1"
    if not is_imbalanced(sizes := class_sizes(task, labels)):
        return "accuracy"
    return "f1" if task.is_binary and sizes[1] < sizes[0] else "macro_f1"
