"""Our metrics as a module of Hugging Face's `evaluate`. It is a class of ours, so it needs no network."""

from __future__ import annotations

from typing import Any

import datasets
import evaluate
import numpy as np

from ..models.task import Task
from .metrics import measure


class TaskMetrics(evaluate.Metric):
    """Every metric that suits the task, from each row's logits as `predictions` and its label as `references`."""

    def __init__(self, task: Task, **options: Any) -> None:
        self.task = task
        super().__init__(**options)

    def _info(self) -> evaluate.MetricInfo:
        label = datasets.Value(self.task.label_dtype)
        columns = {
            "predictions": datasets.Sequence(datasets.Value("float64")),
            "references": datasets.Sequence(label) if self.task.is_multi_label else label,
        }
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=datasets.Features(columns))

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        return measure(self.task, np.array(predictions), np.array(references))
