"""Any number of labels a row."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .task import Answer, Task

_UNSURE = -0.5  # As a logit.


class SeveralLabels(Task):
    """A row's label has 0.0 or 1.0 for each label. An answer is `{"labels": [...], "scores": [...]}`, best first."""

    kind = "multi_label"
    problem_type = "multi_label_classification"
    answer_fields = ("labels", "scores")

    def only(self, output: int) -> list[float]:
        return [float(number == output) for number in range(len(self.labels))]

    def apply_off_topic(self, logits: Any, margins: Any, library: ModuleType) -> Any:
        """An off-topic text gets no label, and is not sure to lack any."""
        return library.where(margins < 0, logits * 0 + _UNSURE, logits)

    def _from_logits(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities > 0.5

    def answers(self, logits: ArrayLike, min_score: float | None = None) -> list[Answer]:
        """Below `min_score`, a label is left out."""
        probabilities = self.probabilities(logits)
        given = self.decide(probabilities) & (probabilities >= (min_score or 0.0))
        return [self._answer(row, np.flatnonzero(kept)) for row, kept in zip(probabilities, given, strict=True)]

    def _answer(self, scores: np.ndarray, numbers: np.ndarray) -> Answer:
        numbers = numbers[np.argsort(-scores[numbers], kind="stable")]
        return {"labels": [self.labels[number] for number in numbers], "scores": scores[numbers].tolist()}

    def given(self, answer: Answer) -> list[str]:
        return answer["labels"]

    def target(self, labels: np.ndarray, output: int) -> np.ndarray:
        return labels[:, output] > 0.5

    def class_sizes(self, labels: np.ndarray) -> np.ndarray:
        return np.count_nonzero(labels, axis=0)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """A row's rarest label. The rows with no label are a group too."""
        rarest = np.full(len(labels), len(self.labels))
        for label in np.argsort(self.class_sizes(labels), kind="stable")[::-1]:
            rarest[self.target(labels, label)] = label
        return rarest

    def names(self, label: Any) -> list[str]:
        return [self.labels[number] for number in np.flatnonzero(label)]
