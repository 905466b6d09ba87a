"""A kind of label for a whole text, and how its logits become probabilities and answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike

Answer = dict[str, Any]
"""What `predict` gives for one text."""
Likeliest = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""A compiled function from logits to each row's best class and its probability."""
Entry = TypeVar("Entry")

_STEEPNESS = 50.0


@dataclass(frozen=True)
class Task(ABC):
    """What the head for whole texts predicts. The logits that it reads have any calibration and thresholds built in.

    Wherever a method takes `labels`, that is an array with each row's label, in the form that the subclass describes.
    """

    labels: tuple[str, ...]
    """The name of each logit."""
    none_label: str | None = None
    """The label for texts that fit no other."""

    kind: ClassVar[str]
    """The name that `--task` gives this kind of label."""
    problem_type: ClassVar[str]
    """The name that transformers gives it."""
    label_dtype: ClassVar[str] = "float32"
    answer_fields: ClassVar[tuple[str, ...]] = ("label", "score")
    has_one_class_a_row: ClassVar[bool] = False
    """Whether the rows fall into classes. Only then does a class's mean embedding say anything of the label."""

    @property
    def class_names(self) -> tuple[str, ...]:
        """The labels that a row can have. A score has none."""
        return self.labels

    @property
    def is_binary(self) -> bool:
        """Whether the two logits answer one question with no or yes."""
        return False

    def entry_in(self, table: Mapping[Any, Entry]) -> Entry:
        """The entry for this class in a table by kind of label. A kind with no entry gets its parent class's."""
        return next(table[kind] for kind in type(self).__mro__ if kind in table)

    def config_fields(self) -> dict[str, Any]:
        """The arguments that give a config this task."""
        return {"problem_type": self.problem_type, "none_label": self.none_label, **label_fields(self.labels)}

    def fields_from_labels(self, labels: np.ndarray) -> dict[str, Any]:
        """Any config fields that follow from the training rows' labels."""
        return {}

    def with_none(self, name: str) -> Task:
        raise ValueError("--none_label is for single texts with one class each. Leave it out.")

    def apply_off_topic(self, logits: Any, margins: Any, library: ModuleType) -> Any:
        """The logits, changed for the texts that are unlike all training texts.

        `margins` is `[rows, 1]`, and is below 0 for such a text. `library` is NumPy for arrays, and torch for tensors.
        """
        return logits

    def scale_and_offsets(self, config: Mapping[str, Any]) -> tuple[float, Any]:
        """The factor and the offsets that turn the last layer's outputs into logits, from a `config.json`."""
        return config.get("logit_scale", 1.0), config.get("logit_offsets") or 0.0

    def apply_thresholds(self, logits: Any, thresholds: Any, library: ModuleType) -> Any:
        """Logits that pass 0 where the given ones pass `thresholds`, and are otherwise changed as little as possible.

        Subtracting the thresholds would spoil every calibrated score. Here only the scores between a label's threshold
        and one half move, to just beyond one half. The map is continuous and keeps the order of the scores.
        """
        margin = logits - thresholds
        flat = margin / _STEEPNESS
        steep = margin * _STEEPNESS
        lowest = library.minimum(flat, steep)
        highest = library.maximum(flat, steep)
        return library.minimum(library.maximum(logits, lowest), highest)

    def probabilities(self, logits: ArrayLike) -> np.ndarray:
        """`[rows, labels]`, as the stock pipeline gives them."""
        return self._from_logits(np.asarray(logits, dtype=np.float64).reshape(-1, len(self.labels)))

    def log_odds(self, logits: np.ndarray, label: int) -> np.ndarray:
        """Each row's evidence for a label. Unlike the probability, it still moves when the model is sure."""
        return logits[:, label]

    def given(self, answer: Answer) -> list[str]:
        """The labels that an answer gives."""
        return [] if answer["label"] is None else [answer["label"]]

    def keeps(self, answer: Answer, labels: Collection[str], min_score: float | None) -> bool:
        """Whether a filter for these labels lets through a row whose answer was made with this `min_score`."""
        return any(label in labels for label in self.given(answer))

    def quick_answers(self, logits: np.ndarray, min_score: float | None, likeliest: Likeliest) -> list[Answer]:
        """The same as `answers`, for the engine, which lends its compiled softmax."""
        return self.answers(logits, min_score)

    def only(self, output: int) -> Any:
        """The label of a row that has just this one of `class_names`."""
        return output

    def _from_logits(self, logits: np.ndarray) -> np.ndarray:
        return logits

    @abstractmethod
    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The predictions, in the form of the labels."""

    @abstractmethod
    def answers(self, logits: ArrayLike, min_score: float | None = None) -> list[Answer]:
        """What `predict` gives for each row."""

    def target(self, labels: np.ndarray, output: int) -> np.ndarray:
        """`[rows]`: what a perfect model's `probabilities` would be in one column."""
        return labels

    def is_known(self, labels: np.ndarray) -> np.ndarray:
        """`[rows]`: whether each row has a label that this task can learn from."""
        return np.ones(len(labels), bool)

    @abstractmethod
    def class_sizes(self, labels: np.ndarray) -> np.ndarray:
        """How many rows have each of `class_names`."""

    @abstractmethod
    def strata(self, labels: np.ndarray) -> np.ndarray:
        """`[rows]`: a group for each row. Every split gets the same share of each group."""

    @abstractmethod
    def names(self, label: Any) -> list[str]:
        """One row's label, written out."""


def label_fields(names: tuple[str, ...]) -> dict[str, Any]:
    """The two config fields in which transformers keeps the names of a model's logits."""
    return {"id2label": dict(enumerate(names)), "label2id": {name: number for number, name in enumerate(names)}}
