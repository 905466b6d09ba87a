"""What training does differently for each kind of label: its defaults, the linear path, and learning from a teacher."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch.nn.functional as F
from scipy import sparse
from scipy.special import expit, logsumexp, softmax
from torch import Tensor

from ..data.labels.classes import is_imbalanced
from ..data.raw_corpus import Outline
from ..distillation.label_matching import Groups, match_labels
from ..evaluation.linear_models import LinearModel, fit_ridge, fit_svms
from ..fitting.spans import TaggingTrainer
from ..loop.trainer import QuasiTreeTrainer
from ..papers.recipes import Recipe
from ..tasks.classes import Classes
from ..tasks.score import Score
from ..tasks.several_labels import SeveralLabels
from ..tasks.spans import Spans
from ..tasks.task import Task
from ..text.padding import IGNORED

_TEMPERATURE = 2.0
_LINEAR_STRENGTH = 0.3


@dataclass(frozen=True)
class Coach(ABC):
    """`coach` gives the one for a task. `logits` are always a teacher's, and `groups` the labels that it shares."""

    task: Task
    linear_weight: ClassVar[float] = 1.2
    """What the linear path's margins are usually worth beside the network's logits."""
    nearest_mean_scale: ClassVar[float] = 0.0
    """What turns the cosines to the classes' mean embeddings into logits. 0 where they say nothing of the label."""
    teacher_metric: ClassVar[str] = "accuracy"
    trainer: ClassVar[type[QuasiTreeTrainer]] = QuasiTreeTrainer
    refused_flags: ClassVar[tuple[str, ...]] = ()
    cross_validates: ClassVar[bool] = True
    learns_quickly: ClassVar[bool] = False
    """Whether fewer and larger steps do as well, once there is much text."""

    def from_a_base(self, recipe: Recipe, outline: Outline) -> Recipe:
        """With any changes to the usual one."""
        return recipe

    @abstractmethod
    def flags(self, class_sizes: Sequence[int], *, is_tiny: bool) -> dict[str, Any]:
        """The defaults for a user's data. A tiny dev split has too few steps of accuracy to tell epochs apart."""

    def config_fields(self, labels: np.ndarray) -> dict[str, Any]:
        """Those that follow from the training labels."""
        return self.task.config_fields()

    def fit_linear(self, features: sparse.csr_matrix, labels: np.ndarray) -> LinearModel:
        """For the linear path."""
        return fit_svms(self.task, features, labels, _LINEAR_STRENGTH)

    def match(self, teacher: Task, given: Sequence[str] | None) -> Any:
        """The `groups`, or None where the teacher's answers can stand in for labels."""
        return None

    def targets(self, groups: Any, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """What to learn for each row of `logits`, of which only the first have `labels`."""
        raise NotImplementedError

    def teacher_figure(self, groups: Any, logits: np.ndarray, labels: np.ndarray) -> float:
        """Its `teacher_metric`."""
        raise NotImplementedError


class LabelCoach(Coach):
    def match(self, teacher: Task, given: Sequence[str] | None) -> Groups:
        return match_labels(self.task.labels, teacher.labels, given)

    def targets(self, groups: Groups, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The true label, or -100, and then the teacher's probability of each group."""
        true = np.full((len(logits), labels[0].size), IGNORED)
        true[: len(labels)] = labels.reshape(len(labels), -1)
        return np.hstack([true, self._probabilities(groups, logits)])

    def _probabilities(self, groups: Groups, logits: np.ndarray) -> np.ndarray:
        return self._soften(np.stack([logsumexp(logits[:, members], axis=1) for members in groups.teachers], axis=1))

    @abstractmethod
    def _soften(self, logits: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def as_labels(self, true: Tensor) -> Tensor:
        """From the first columns of `targets` to what the model takes."""

    @abstractmethod
    def divergence(self, own_logits: Tensor, taught: Tensor) -> Tensor:
        """From the teacher's probabilities, which are the other columns of `targets`."""


class _Classes(LabelCoach):
    nearest_mean_scale, learns_quickly = 15.0, True

    def flags(self, class_sizes: Sequence[int], *, is_tiny: bool) -> dict[str, Any]:
        if not is_imbalanced(class_sizes):
            return {"metric_for_best_model": "loss" if is_tiny else "accuracy"}
        is_rare_yes = self.task.is_binary and class_sizes[1] < class_sizes[0]
        metric = "average_precision" if is_rare_yes else "macro_f1"
        return {"metric_for_best_model": metric, "class_weights": True, "tune_threshold": self.task.is_binary}

    def teacher_figure(self, groups: Groups, logits: np.ndarray, labels: np.ndarray) -> float:
        is_right = groups.ours[self._probabilities(groups, logits).argmax(axis=1), labels]
        is_shared = groups.ours[:, labels].any(axis=0)
        return is_right.sum() / max(is_shared.sum(), 1)

    def _soften(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits / _TEMPERATURE, axis=1)

    def as_labels(self, true: Tensor) -> Tensor:
        return true[:, 0].long()

    def divergence(self, own_logits: Tensor, taught: Tensor) -> Tensor:
        softened = (own_logits / _TEMPERATURE).log_softmax(dim=1)
        return _TEMPERATURE**2 * F.kl_div(softened, taught, reduction="batchmean")


class _SeveralLabels(LabelCoach):
    def flags(self, class_sizes: Sequence[int], *, is_tiny: bool) -> dict[str, Any]:
        return {"metric_for_best_model": "average_precision", "tune_threshold": True}

    def teacher_figure(self, groups: Groups, logits: np.ndarray, labels: np.ndarray) -> float:
        return ((self._probabilities(groups, logits) > 0.5) == (labels @ groups.ours.T > 0)).all(axis=1).mean()

    def _soften(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits)

    def as_labels(self, true: Tensor) -> Tensor:
        return true

    def divergence(self, own_logits: Tensor, taught: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(own_logits, taught)


class _Score(Coach):
    linear_weight, teacher_metric = 0.3, "pearson"

    def flags(self, class_sizes: Sequence[int], *, is_tiny: bool) -> dict[str, Any]:
        return {"metric_for_best_model": "loss" if is_tiny else "pearson"}

    def config_fields(self, labels: np.ndarray) -> dict[str, Any]:
        spread = {"score_mean": float(labels.mean()), "score_deviation": float(labels.std()) or 1.0}
        return super().config_fields(labels) | spread

    def fit_linear(self, features: sparse.csr_matrix, labels: np.ndarray) -> LinearModel:
        return fit_ridge(features, labels, _LINEAR_STRENGTH)

    def targets(self, groups: None, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The true score, or else the teacher's. Its scale may be another, such as 0 to 1 for 1 to 5."""
        line = np.polyfit(logits[: len(labels), 0], labels, 1)
        return np.append(labels, np.polyval(line, logits[len(labels) :, 0]))

    def teacher_figure(self, groups: None, logits: np.ndarray, labels: np.ndarray) -> float:
        return np.corrcoef(logits[:, 0], labels)[0, 1]


class _Spans(Coach):
    trainer, cross_validates = TaggingTrainer, False
    refused_flags = (
        *("text_noise", "linear_path", "streaming", "teacher", "unlabelled", "labels", "class_weights"),
        *("tune_threshold", "parser", "torch_compile", "label_smoothing_factor"),
    )

    def flags(self, class_sizes: Sequence[int], *, is_tiny: bool) -> dict[str, Any]:
        return {"metric_for_best_model": "f1"}

    def from_a_base(self, recipe: Recipe, outline: Outline) -> Recipe:
        """Few spans are soon learned by heart, so they get more noise and fewer steps."""
        spans = sum(outline.class_sizes)
        noise = 1 if spans < 5000 else 0.4
        config = {"unknown_word_rate": 0.05 * noise, "embedding_dropout": 0.15 * noise, "output_dropout": 0.2}
        epochs = min(max(round((16_000 + 4.5 * min(spans, 50_000)) / outline.rows), 2), 40)
        flags = {"text_noise": False, "linear_path": False, "num_train_epochs": epochs, "eval_strategy": "no"}
        flags |= {"learning_rate": 4e-3, "embedding_learning_rate": 2e-3, "save_strategy": "steps", "save_steps": 1000}
        if recipe.flags["load_best_model_at_end"]:
            flags |= {"eval_strategy": "epoch", "save_strategy": "epoch"}
        return Recipe(recipe.config | config, recipe.flags | flags)


_COACHES: dict[type[Task], type[Coach]] = {
    Classes: _Classes,
    SeveralLabels: _SeveralLabels,
    Score: _Score,
    Spans: _Spans,
}


def coach(task: Task) -> Coach:
    return _COACHES[type(task)](task)
