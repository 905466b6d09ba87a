"""How each kind of label for a whole text is measured and calibrated. `spans.py` does that for spans."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..data.labels.classes import is_imbalanced
from ..tasks.classes import Classes
from ..tasks.score import Score
from ..tasks.several_labels import SeveralLabels
from ..tasks.task import Task
from .abstaining import Coverage, coverage
from .calibration import Calibration, best_threshold, fit_logistic, fit_scale
from .linear_models import MAX_SVMS, LinearModel, fit_means, fit_ridge, fit_svms
from .metrics import Counts, Reliability, correlations, is_right, polarity, ranking, reliability

_MANY_LABELS = 10
_GUESS = 0.002


@dataclass(frozen=True)
class Evaluator(ABC):
    """`evaluator_for` gives the one for a task. `predicted` is always what `Task.decide` gave."""

    task: Task
    noun: ClassVar[tuple[str, str] | None] = None
    """What a report calls one of the task's labels, and several."""
    usual_strength: ClassVar[float] = 1.0

    def measure(self, logits: ArrayLike, labels: ArrayLike) -> dict[str, float]:
        """All the metrics that suit the task."""
        if not np.isfinite(logits).all():
            raise ValueError("The model's outputs are NaN or infinite. If it is training, lower --learning_rate.")
        probabilities = self.task.probabilities(logits)
        labels = np.asarray(labels)
        return self.measure_decisions(self.task.decide(probabilities), labels) | self._of_scores(probabilities, labels)

    @abstractmethod
    def measure_decisions(self, predicted: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        """The metrics that need no scores."""

    def _of_scores(self, probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        return {}

    def agree(self, predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For each row, whether the two say the same."""
        return is_right(predicted, labels)

    @abstractmethod
    def deciding_metric(self, labels: np.ndarray) -> str:
        """The one to judge a model of these training labels by."""

    def metric_titles(self) -> dict[str, str]:
        """Those that a report words differently for this task."""
        return {}

    def class_weights(self, labels: np.ndarray) -> list[float]:
        raise ValueError("--class_weights needs classes, and these labels are scores. Leave it out.")

    def check_thresholds(self) -> None:
        raise ValueError("--tune_threshold is for two classes, or for several labels a row. Leave it out.")

    def calibration(
        self, logits: np.ndarray, labels: np.ndarray, *, calibrate: bool = True, threshold_metric: str | None = None
    ) -> Calibration:
        """From an uncalibrated model's logits on held-out rows.

        Args:
            calibrate: Fit the scale and, where thresholds will make the decisions, the offsets. One scale cannot change
                which class wins, and a few dozen rows are enough to fit it.
            threshold_metric: Choose thresholds for the best "accuracy", "f1" or "macro_f1" of two classes. With several
                labels a row, any value chooses each label's threshold for its own F1.
        """
        return Calibration()

    def coverage(self, probabilities: np.ndarray, labels: np.ndarray) -> Coverage | None:
        """What `--min_score` would do."""
        return None

    def doubts(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For each row, how strongly the probabilities speak against its own label."""
        return abs(probabilities - labels.reshape(probabilities.shape)).max(axis=1)

    def confidences(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """What a report ranks the errors by."""
        return self.doubts(probabilities, labels)

    @abstractmethod
    def majority(self, labels: np.ndarray) -> np.ndarray:
        """The logits of a model that reads nothing."""

    @property
    @abstractmethod
    def linear_method(self) -> str:
        """How the TF-IDF baseline decides, in words."""

    def fit_linear(self, features: sparse.csr_matrix, labels: np.ndarray, strength: float) -> LinearModel:
        return fit_ridge(features, labels, strength)

    @property
    def strengths(self) -> tuple[float, ...]:
        """Those worth trying for `fit_linear`. Many labels are slow to fit, so they get only the usual one."""
        return (0.1, 0.3, 1.0) if len(self.task.labels) <= _MANY_LABELS else (self.usual_strength,)


class LabelEvaluator(Evaluator):
    """With two classes, F1, precision, recall and average precision are about class 1. Otherwise they are means over
    the labels that occur. Accuracy is the share of rows whose labels are all right."""

    @abstractmethod
    def count(self, predicted: np.ndarray, labels: np.ndarray) -> Counts: ...

    @abstractmethod
    def reliability(self, probabilities: np.ndarray, labels: np.ndarray) -> Reliability: ...

    def measure_decisions(self, predicted: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        counts = self.count(predicted, labels)
        occurs = counts.true + counts.given > 0
        about = np.array([False, True]) if self.task.is_binary else occurs
        means = {
            name: getattr(counts, name)[about].sum() / max(about.sum(), 1) for name in ("f1", "precision", "recall")
        }
        means.update(accuracy=is_right(predicted, labels).mean(), macro_f1=counts.f1.sum() / max(occurs.sum(), 1))
        return {name: float(value) for name, value in (means | self._of_counts(counts)).items()}

    def _of_counts(self, counts: Counts) -> dict[str, float]:
        return {}

    def _of_scores(self, probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        error = self.reliability(probabilities, labels).error
        return {**ranking(self.task, probabilities, labels), "calibration_error": error}

    def class_weights(self, labels: np.ndarray) -> list[float]:
        """By the inverse square root of each class's size, such that the mean weight of the rows' labels is 1."""
        sizes = self.task.class_sizes(labels)
        weights = sizes.clip(min=1) ** -0.5
        return (weights / np.average(weights, weights=sizes)).tolist()

    @property
    def linear_method(self) -> str:
        return "the nearest class mean" if len(self.task.labels) > MAX_SVMS else "a linear SVM"

    def fit_linear(self, features: sparse.csr_matrix, labels: np.ndarray, strength: float) -> LinearModel:
        if len(self.task.labels) > MAX_SVMS:
            return fit_means(self.task, features, labels)
        return fit_svms(self.task, features, labels, strength)


class _Classes(LabelEvaluator):
    noun = ("class", "classes")

    def count(self, predicted: np.ndarray, labels: np.ndarray) -> Counts:
        return Counts(*map(self.task.class_sizes, (labels, predicted, labels[predicted == labels])))

    def reliability(self, probabilities: np.ndarray, labels: np.ndarray) -> Reliability:
        return reliability(probabilities.max(axis=1), probabilities.argmax(axis=1) == labels)

    def coverage(self, probabilities: np.ndarray, labels: np.ndarray) -> Coverage:
        return coverage(probabilities.max(axis=1), probabilities.argmax(axis=1) == labels, "rows")

    def _of_scores(self, probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        return super()._of_scores(probabilities, labels) | polarity(self.task, probabilities, labels)

    def deciding_metric(self, labels: np.ndarray) -> str:
        sizes = self.task.class_sizes(labels).tolist()
        if not is_imbalanced(sizes):
            return "accuracy"
        return "f1" if self.task.is_binary and sizes[1] < sizes[0] else "macro_f1"

    def metric_titles(self) -> dict[str, str]:
        return {"f1": f"F1 of “{self.task.labels[1]}”"} if self.task.is_binary else {}

    def check_thresholds(self) -> None:
        if not self.task.is_binary:
            super().check_thresholds()

    def calibration(
        self, logits: np.ndarray, labels: np.ndarray, *, calibrate: bool = True, threshold_metric: str | None = None
    ) -> Calibration:
        logits = np.asarray(logits, dtype=np.float64)
        found = Calibration()
        if not threshold_metric:
            return Calibration(fit_scale(logits, labels)) if calibrate else found
        self.check_thresholds()
        if calibrate:
            scale, offsets, _ = fit_logistic(logits[:, 1:] - logits[:, :1], labels[:, None])
            found = Calibration(scale, [0.0, *(offsets or ())])
        scores = self.task.probabilities(found.apply(self.task, logits))
        threshold = best_threshold(scores[:, 1], labels, threshold_metric, are_calibrated=calibrate)
        return found._replace(thresholds=[1 - threshold, threshold])

    def doubts(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """By the ratio of the chances. `_GUESS` is added to both, so that two slim chances count for less."""
        return 1 - (probabilities[np.arange(len(labels)), labels] + _GUESS) / (probabilities.max(axis=1) + _GUESS)

    def confidences(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return probabilities.max(axis=1)

    def majority(self, labels: np.ndarray) -> np.ndarray:
        return np.log(self.task.class_sizes(labels) + 0.5)


class _SeveralLabels(LabelEvaluator):
    noun = ("label", "labels")
    usual_strength = 0.3

    def count(self, predicted: np.ndarray, labels: np.ndarray) -> Counts:
        return Counts(*map(self.task.class_sizes, (labels, predicted, labels * predicted)))

    def reliability(self, probabilities: np.ndarray, labels: np.ndarray) -> Reliability:
        return reliability(probabilities.ravel(), labels.ravel())

    def coverage(self, probabilities: np.ndarray, labels: np.ndarray) -> Coverage:
        given = self.task.decide(probabilities)
        return coverage(probabilities[given], labels[given] > 0, "labels")

    def _of_counts(self, counts: Counts) -> dict[str, float]:
        return {"micro_f1": 2 * counts.hits.sum() / max(counts.true.sum() + counts.given.sum(), 1)}

    def deciding_metric(self, labels: np.ndarray) -> str:
        return "macro_f1"

    def metric_titles(self) -> dict[str, str]:
        return {"accuracy": "Rows with every label right"}

    def check_thresholds(self) -> None:
        """Each label can have one."""

    def calibration(
        self, logits: np.ndarray, labels: np.ndarray, *, calibrate: bool = True, threshold_metric: str | None = None
    ) -> Calibration:
        logits = np.asarray(logits, dtype=np.float64)
        found = fit_logistic(logits, labels) if calibrate else Calibration()
        if not threshold_metric:
            return found
        columns = zip(self.task.probabilities(found.apply(self.task, logits)).T, labels.T, strict=True)
        return found._replace(thresholds=[best_threshold(*each, "f1", are_calibrated=calibrate) for each in columns])

    def majority(self, labels: np.ndarray) -> np.ndarray:
        sizes = self.task.class_sizes(labels) + 0.5
        return np.log(sizes / (len(labels) + 1 - sizes))


class _Score(Evaluator):
    linear_method = "ridge regression"

    def measure_decisions(self, predicted: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        return {**correlations(predicted, labels), "mse": float(np.mean((predicted - labels) ** 2))}

    def agree(self, predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Within half a standard deviation of the labels."""
        return abs(predicted - labels) <= labels.std() / 2

    def deciding_metric(self, labels: np.ndarray) -> str:
        return "pearson"

    def majority(self, labels: np.ndarray) -> np.ndarray:
        return labels.mean(keepdims=True)


_EVALUATORS: dict[type[Task], type[Evaluator]] = {Classes: _Classes, SeveralLabels: _SeveralLabels, Score: _Score}


def evaluator_for(task: Task) -> Evaluator:
    return task.entry_in(_EVALUATORS)(task)
