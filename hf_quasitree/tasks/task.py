"""What a model predicts, and how its logits become probabilities and answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..text.padding import NodeRows

Answer = dict[str, Any]
_STEEPNESS = 50.0


@dataclass(frozen=True)
class Task(ABC):
    """A kind of label. The logits that it reads already have any calibration and thresholds built in.

    Wherever a method takes `labels`, that is an array with each row's label, in the form that the subclass describes.
    """

    labels: tuple[str, ...]
    """The name of each logit."""
    none_label: str | None = None
    """The one for texts that fit no other."""

    kind: ClassVar[str]
    """As `--task` names it."""
    problem_type: ClassVar[str | None]
    """As transformers names it."""
    label_dtype: ClassVar[str] = "float32"
    reads_places: ClassVar[bool] = False
    """Whether its rows need each word's place in the text, and its shape."""

    @property
    def answer_fields(self) -> tuple[str, ...]:
        return ("label", "score")

    @property
    def class_names(self) -> tuple[str, ...]:
        """The labels that a row can have."""
        return self.labels

    @property
    def is_binary(self) -> bool:
        """Whether the two logits answer one question with no or yes."""
        return False

    def config_fields(self) -> dict[str, Any]:
        """The arguments that give a config this task."""
        return {
            "problem_type": self.problem_type,
            "none_label": self.none_label,
            "id2label": dict(enumerate(self.labels)),
            "label2id": {name: number for number, name in enumerate(self.labels)},
        }

    def with_none(self, name: str) -> Task:
        raise ValueError("--none_label is for single texts with one class each. Leave it out.")

    def doubt(self, logits: Any, margins: Any, library: ModuleType) -> Any:
        """The logits, given how far each text lies inside what was trained on, `[rows, 1]`. Below 0 it is outside."""
        return logits

    def scale_and_offsets(self, config: Mapping[str, Any]) -> tuple[float, Any]:
        """What turns the last layer's outputs into logits, from the contents of a `config.json`."""
        return config.get("logit_scale", 1.0), config.get("logit_offsets") or 0.0

    def apply_thresholds(self, logits: Any, thresholds: Any, library: ModuleType) -> Any:
        """Logits that pass 0 where the given ones pass `thresholds`, and are otherwise changed as little as possible.

        Subtracting the thresholds would spoil every calibrated score. Here only the scores between a label's threshold
        and one half move, to just beyond one half. The map is continuous and keeps the order of the scores.
        `library` is NumPy for arrays, and torch for tensors.
        """
        margin = logits - thresholds
        flat, steep = margin / _STEEPNESS, margin * _STEEPNESS
        lowest, highest = library.minimum(flat, steep), library.maximum(flat, steep)
        return library.minimum(library.maximum(logits, lowest), highest)

    def collect(self, outputs: Mapping[str, np.ndarray], rows: NodeRows, numbers: np.ndarray) -> np.ndarray:
        """The logits of the `rows` with these `numbers`, from a model's outputs for them."""
        return outputs["logits"]

    def require_logits(self, use: str) -> None:  # noqa: B027
        """Raises unless a row has one logit for each label."""

    def probabilities(self, logits: ArrayLike) -> np.ndarray:
        """`[rows, labels]`, as the stock pipeline gives them."""
        return self._from_logits(np.asarray(logits, dtype=np.float64).reshape(-1, len(self.labels)))

    def figures(self, logits: np.ndarray) -> np.ndarray:
        """`[rows, any number]`, by which two ways of running a model are compared."""
        return self.probabilities(logits)

    def marked(self, text: str, answer: Answer) -> str:
        """The text, as a terminal shows it beside its answer."""
        return text

    def to_column(self, labels: np.ndarray) -> np.ndarray:
        """As Arrow can store them. `from_column` is the reverse."""
        return labels

    def from_column(self, column: Any) -> np.ndarray:
        return np.asarray(column)

    def log_odds(self, logits: np.ndarray, label: int) -> np.ndarray:
        """Each row's evidence for a label. Unlike the probability, it still moves when the model is sure."""
        return logits[:, label]

    def check_min_score(self, min_score: float | None) -> None:
        if min_score is not None and not 0 <= min_score <= 1:
            raise ValueError(f"min_score is {min_score:g}; it must be from 0 to 1, such as 0.9.")

    def check_filter(self, labels: Sequence[str] | None, min_score: float | None) -> None:
        """Those are the arguments of `keeps`."""
        if unknown := [name for name in labels or () if name not in self.answer_labels]:
            raise ValueError(f'The model has no label "{unknown[0]}". Choose from {", ".join(self.answer_labels)}.')
        if not labels or self.class_names:  # A filter may ask for any score.
            self.check_min_score(min_score)

    @property
    def answer_labels(self) -> tuple[str, ...]:
        """Those that `given` can find."""
        return self.labels

    def given(self, answer: Answer) -> list[str]:
        return [answer["label"]] if answer["label"] is not None else []

    def keeps(self, answer: Answer, labels: Collection[str], min_score: float | None) -> bool:
        """Whether a filter for these labels lets through a row whose answer was made with this `min_score`."""
        return any(label in labels for label in self.given(answer))

    def quick_answers(self, logits: np.ndarray, min_score: float | None, likeliest: Callable[..., Any]) -> list[Answer]:
        """`answers`, with the help of a compiled function from logits to each row's best class and its probability."""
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

    @abstractmethod
    def class_sizes(self, labels: np.ndarray) -> np.ndarray:
        """How many rows have each of `class_names`."""

    @abstractmethod
    def strata(self, labels: np.ndarray) -> np.ndarray:
        """`[rows]`: a group for each row. Every split gets the same share of each group."""

    @abstractmethod
    def names(self, label: Any) -> list[str]:
        """One row's label, written out."""
