"""Our metrics as a module of Hugging Face's `evaluate`. It is a class of ours, so it needs no network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np

from ..tasks.heads import make_task
from .evaluators import evaluator_for


class TaskMetrics(evaluate.Metric):
    """Every metric that suits the task, from each row's logits as `predictions` and its label as `references`.

    Args:
        task: Its kind, as `--task` names it.
        labels: The name of each logit. A score needs none.
    """

    def __init__(self, task: str, labels: Sequence[str] = (), **options: Any) -> None:
        self.task = make_task(task, labels)
        super().__init__(**options)

    def _info(self) -> evaluate.MetricInfo:
        label = datasets.Value(self.task.label_dtype)
        is_list = self.task.decide(np.zeros((1, len(self.task.labels)))).ndim == 2
        columns = {
            "predictions": datasets.Sequence(datasets.Value("float64")),
            "references": datasets.Sequence(label) if is_list else label,
        }
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=datasets.Features(columns))

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        return evaluator_for(self.task).measure(np.array(predictions), np.array(references))
