"""For rare classes: weights in the loss, a metric that notices them, and a threshold chosen on dev."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ..data.labels import is_imbalanced


def class_weights(labels: np.ndarray, classes: int) -> list[float]:
    """By the inverse square root of each class's size, such that the mean row has weight 1."""
    weights = np.bincount(labels, minlength=classes).clip(min=1) ** -0.5
    return (weights / weights[labels].mean()).tolist()


def deciding_metric(labels: np.ndarray, classes: int) -> str:
    """The one to judge a model by. `classes` is 0 for a score."""
    if not classes:
        return "pearson"
    if not is_imbalanced(sizes := np.bincount(labels, minlength=classes)):
        return "accuracy"
    return "f1" if classes == 2 and sizes[1] < sizes[0] else "macro_f1"


def best_margin(logits: np.ndarray, labels: np.ndarray, metric: str) -> float:
    """How far class 1's logit should pass class 0's, for the best "accuracy", "f1" or "macro_f1"."""
    margins, groups = np.unique(logits[:, 1].astype(float) - logits[:, 0], return_inverse=True)
    if len(margins) == 1:
        return 0.0
    # For a cut above each margin but the last:
    rejected, missed = (np.bincount(groups, labels == c).cumsum()[:-1] for c in (0, 1))
    found, errors = (labels == 1).sum() - missed, (labels == 0).sum() - rejected + missed
    f1, other_f1 = (2 * hits / (2 * hits + errors) for hits in (found, rejected))
    best = {"accuracy": -errors, "f1": f1, "macro_f1": f1 + other_f1}[metric].argmax()
    return float(margins[best : best + 2].mean())


@torch.no_grad()
def move_threshold(model: Any, margin: float) -> None:
    """Into the bias, so that whatever takes the larger logit honours it, the stock pipeline too."""
    model.head.output.bias[1] -= margin
