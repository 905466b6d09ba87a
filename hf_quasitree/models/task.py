"""What a model predicts, and how its logits become probabilities and answers.

It needs only NumPy and none of our other files, because an exported model carries a copy.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Kind = Literal["classification", "multi_label", "regression"]

_PROBLEM_TYPES = {
    "classification": "single_label_classification",
    "multi_label": "multi_label_classification",
    "regression": "regression",
}


@dataclass(frozen=True)
class Task:
    """One class a row, any number of labels a row, or a score.

    | kind           | A row's label              | Loss                 | Answer                             |
    |----------------|----------------------------|----------------------|------------------------------------|
    | classification | its class's number         | cross-entropy        | {"label": ..., "score": ...}       |
    | multi_label    | 0.0 or 1.0 for each label  | binary cross-entropy | {"labels": [...], "scores": [...]} |
    | regression     | a number                   | squared error, or KL | {"label": "score", "score": ...}   |

    `Head` computes the loss, and has already built any calibration and thresholds into the logits that are read here.
    """

    kind: Kind
    labels: tuple[str, ...] = ("score",)
    """The name of each logit."""

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Task:
        """From the contents of a `config.json`, or `vars(model.config)`."""
        names = {int(number): name for number, name in (config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}).items()}
        labels = tuple(names[number] for number in range(len(names)))
        if config.get("problem_type") == _PROBLEM_TYPES["multi_label"]:
            return cls("multi_label", labels)
        return cls("regression" if len(labels) == 1 else "classification", labels)

    def config_fields(self) -> dict[str, Any]:
        """The arguments that give a config this task."""
        return {
            "problem_type": _PROBLEM_TYPES[self.kind],
            "id2label": dict(enumerate(self.labels)),
            "label2id": {name: number for number, name in enumerate(self.labels)},
        }

    @property
    def is_score(self) -> bool:
        return self.kind == "regression"

    @property
    def is_multi_label(self) -> bool:
        return self.kind == "multi_label"

    @property
    def is_binary(self) -> bool:
        return self.kind == "classification" and len(self.labels) == 2

    @property
    def label_dtype(self) -> str:
        return "int64" if self.kind == "classification" else "float32"

    def multi_hot(self, numbers: Iterable[int]) -> list[float]:
        """The label of a row that has the labels with these numbers."""
        present = set(numbers)
        return [float(number in present) for number in range(len(self.labels))]

    def probabilities(self, logits: Any) -> np.ndarray:
        """`[rows, labels]`, as the stock pipeline gives them. A score is left as it is."""
        logits = np.asarray(logits, dtype=np.float64).reshape(-1, len(self.labels))
        if self.is_score:
            return logits
        if self.is_multi_label:
            return np.exp(-np.logaddexp(0, -logits))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The predictions, in the form of the labels."""
        if self.is_score:
            return probabilities[:, 0]
        return probabilities > 0.5 if self.is_multi_label else probabilities.argmax(axis=1)

    def answers(self, logits: Any, min_score: float | None = None) -> list[dict[str, Any]]:
        """One for each row. Below `min_score` a class becomes None, and one of several labels is left out."""
        self.check_min_score(min_score)
        probabilities, least = self.probabilities(logits), min_score or 0.0
        if self.is_multi_label:
            given = self.decide(probabilities) & (probabilities >= least)
            return [self._several(row, np.flatnonzero(kept)) for row, kept in zip(probabilities, given, strict=True)]
        best = zip(probabilities.argmax(axis=1).tolist(), probabilities.max(axis=1).tolist(), strict=True)
        return [
            {"label": self.labels[number] if self.is_score or score >= least else None, "score": score}
            for number, score in best
        ]

    def check_min_score(self, min_score: float | None) -> None:
        if min_score is None:
            return
        if self.is_score:
            raise ValueError("min_score is for models that give labels, and this one gives a number. Leave it out.")
        if not 0 <= min_score <= 1:
            raise ValueError(f"min_score is {min_score:g}; it must be from 0 to 1, such as 0.9.")

    def _several(self, scores: np.ndarray, numbers: np.ndarray) -> dict[str, Any]:
        numbers = numbers[np.argsort(-scores[numbers], kind="stable")]
        return {"labels": [self.labels[number] for number in numbers], "scores": scores[numbers].tolist()}
