"""The default flags that depend on the kind of label: which metric chooses the epoch, and what a rare class gets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..data.labels.classes import is_imbalanced
from ..tasks.classes import Classes
from ..tasks.score import Score
from ..tasks.several_labels import SeveralLabels
from ..tasks.task import Task

Flags = dict[str, Any]


def task_defaults(task: Task, class_sizes: Sequence[int], *, is_tiny: bool) -> Flags:
    """With tiny data, dev has too few rows for its accuracy to tell epochs apart, so the loss does that."""
    return task.entry_in(_DEFAULTS)(class_sizes, is_tiny)


def _for_classes(class_sizes: Sequence[int], is_tiny: bool) -> Flags:
    if not is_imbalanced(class_sizes):
        return {"metric_for_best_model": "loss" if is_tiny else "accuracy"}
    is_binary = len(class_sizes) == 2
    is_rare_yes = is_binary and class_sizes[1] < class_sizes[0]
    metric = "average_precision" if is_rare_yes else "macro_f1"
    return {"metric_for_best_model": metric, "class_weights": True, "tune_threshold": is_binary}


def _for_several_labels(class_sizes: Sequence[int], is_tiny: bool) -> Flags:
    return {"metric_for_best_model": "average_precision", "tune_threshold": True}


def _for_a_score(class_sizes: Sequence[int], is_tiny: bool) -> Flags:
    return {"metric_for_best_model": "loss" if is_tiny else "pearson"}


_DEFAULTS: dict[type[Task], Callable[[Sequence[int], bool], Flags]] = {
    Classes: _for_classes,
    SeveralLabels: _for_several_labels,
    Score: _for_a_score,
}
