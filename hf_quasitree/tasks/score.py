"""A number for each row."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .task import Answer, Task

_STRATA = 5


@dataclass(frozen=True)
class Score(Task):
    """The one logit is the score, and also its "probability". An answer is `{"label": "score", "score": 3.2}`."""

    labels: tuple[str, ...] = ("score",)
    kind = "regression"
    problem_type = "regression"
    label_dtype = "float64"

    @property
    def class_names(self) -> tuple[str, ...]:
        return ()

    def fields_from_labels(self, labels: np.ndarray) -> dict[str, Any]:
        return {"score_mean": float(labels.mean()), "score_deviation": float(labels.std()) or 1.0}

    def scale_and_offsets(self, config: Mapping[str, Any]) -> tuple[float, Any]:
        return config["score_deviation"], config["score_mean"]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[:, 0]

    def answers(self, logits: ArrayLike, min_score: float | None = None) -> list[Answer]:
        return [{"label": self.labels[0], "score": score} for score in self.probabilities(logits)[:, 0].tolist()]

    def keeps(self, answer: Answer, labels: Collection[str], min_score: float | None) -> bool:
        return min_score is None or answer["score"] >= min_score

    def class_sizes(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros(0, int)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """The fifth of the scores that a row is in."""
        ranks = labels.argsort(kind="stable").argsort()
        return ranks * _STRATA // len(labels)

    def names(self, label: Any) -> list[str]:
        return [f"{label:.4g}"]
