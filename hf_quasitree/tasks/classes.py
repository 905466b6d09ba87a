"""One class a row."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .task import Answer, Likeliest, Task

LEAST_MARGIN = -4.0
"""Further out, the logits would be too flat for float32 to keep their order."""


class Classes(Task):
    """A row's label is its class's number. An answer is `{"label": ..., "score": ...}`.

    A tagger's intents are classes too. Its rows need not have an intent, and those that lack one have a number below 0.
    """

    kind = "classification"
    problem_type = "single_label_classification"
    label_dtype = "int64"
    has_one_class_a_row = True

    @property
    def is_binary(self) -> bool:
        return len(self.labels) == 2

    def apply_thresholds(self, logits: Any, thresholds: Any, library: ModuleType) -> Any:
        """Thresholds are only for two classes, whose log-odds are the difference of their logits."""
        log_odds = logits - library.flip(logits, (1,))
        return super().apply_thresholds(log_odds, thresholds, library) / 2

    def with_none(self, name: str) -> Classes:
        return Classes(tuple(dict.fromkeys([*self.labels, name])), name)

    def apply_off_topic(self, logits: Any, margins: Any, library: ModuleType) -> Any:
        """With a `none_label`, its logit rises as the margin falls, and passes all others at a margin of 0.

        Without one, all logits shrink toward 0. That lowers the score, and does not change the label.
        """
        margins = margins.clip(min=LEAST_MARGIN)
        if self.none_label is None:
            return logits / (1 + library.exp(-margins))
        none = self.labels.index(self.none_label)
        raised = library.maximum(logits[:, none : none + 1], library.amax(logits, 1)[:, None] - margins)
        return library.concatenate([logits[:, :none], raised, logits[:, none + 1 :]], 1)

    def log_odds(self, logits: np.ndarray, label: int) -> np.ndarray:
        return logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)

    def _from_logits(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=1)

    def answers(self, logits: ArrayLike, min_score: float | None = None) -> list[Answer]:
        """Below `min_score`, the label is None."""
        probabilities = self.probabilities(logits)
        return self._answers(probabilities.argmax(axis=1), probabilities.max(axis=1), min_score)

    def quick_answers(self, logits: np.ndarray, min_score: float | None, likeliest: Likeliest) -> list[Answer]:
        numbers, scores = likeliest(np.ascontiguousarray(logits, np.float32))
        return self._answers(numbers, scores, min_score)

    def _answers(self, numbers: np.ndarray, scores: np.ndarray, min_score: float | None) -> list[Answer]:
        labels = self.labels
        least = min_score or 0.0
        best = zip(numbers.tolist(), scores.tolist(), strict=True)
        return [{"label": labels[number] if score >= least else None, "score": score} for number, score in best]

    def target(self, labels: np.ndarray, output: int) -> np.ndarray:
        return labels == output

    def is_known(self, labels: np.ndarray) -> np.ndarray:
        return labels >= 0

    def class_sizes(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=len(self.labels))

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def names(self, label: Any) -> list[str]:
        return [self.labels[label]]
