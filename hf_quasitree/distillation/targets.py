"""What a model learns from a classifier's answers, for each kind of label, and the trainer that adds that loss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit, logsumexp, softmax
from torch import Tensor, nn

from ..loop.trainer import QuasiTreeTrainer
from ..tasks.classes import Classes
from ..tasks.heads import heads_of
from ..tasks.score import Score
from ..tasks.several_labels import SeveralLabels
from ..tasks.task import Task
from ..text.padding import IGNORED
from .label_matching import match_labels
from .teachers import ClassifierTeacher

_TEMPERATURE = 2.0
_MAX_LABELLED_WEIGHT = 10.0


class Targets(ABC):
    """Makes training targets from a teacher's logits. `targets_for` gives the one for a task.

    Args:
        task: The data's.
        teacher: The teacher's.
        given: The value of `--teacher_labels`.
    """

    metric: ClassVar[str]

    @abstractmethod
    def __init__(self, task: Task, teacher: Task, given: Sequence[str] | None) -> None: ...

    @abstractmethod
    def make(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """What to learn for each row of `logits`. Only the first rows have `labels`."""

    @abstractmethod
    def teachers_figure(self, logits: np.ndarray, labels: np.ndarray) -> float:
        """The teacher's own `metric` on labelled rows."""


class ScoreTargets(Targets):
    """The teacher's scores stand in for labels, so the usual loss serves."""

    metric = "pearson"

    def __init__(self, task: Task, teacher: Task, given: Sequence[str] | None) -> None:
        """Scores have no labels to match."""

    def make(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The true score, or else the teacher's. Its scale may be another, such as 0 to 1 for 1 to 5."""
        line = np.polyfit(logits[: len(labels), 0], labels, 1)
        return np.append(labels, np.polyval(line, logits[len(labels) :, 0]))

    def teachers_figure(self, logits: np.ndarray, labels: np.ndarray) -> float:
        return np.corrcoef(logits[:, 0], labels)[0, 1]


class SoftTargets(Targets):
    """The teacher's probabilities for the `groups` of labels that it shares with the data, beside the true labels."""

    metric = "accuracy"

    def __init__(self, task: Task, teacher: Task, given: Sequence[str] | None) -> None:
        self.groups = match_labels(task.labels, teacher.labels, given)

    def make(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The true label, or -100, and then the teacher's probability of each group."""
        true = np.full((len(logits), labels[0].size), IGNORED)
        true[: len(labels)] = labels.reshape(len(labels), -1)
        return np.hstack([true, self._probabilities(logits)])

    def _probabilities(self, logits: np.ndarray) -> np.ndarray:
        by_group = [logsumexp(logits[:, members], axis=1) for members in self.groups.teachers]
        return self._soften(np.stack(by_group, axis=1))

    @abstractmethod
    def _soften(self, logits: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def as_labels(self, true: Tensor) -> Tensor:
        """From the first columns of the targets to the `labels` that the model takes."""

    @abstractmethod
    def divergence(self, own_logits: Tensor, taught: Tensor) -> Tensor:
        """How far the model is from the teacher's probabilities, which are the other columns."""


class _Classes(SoftTargets):
    def teachers_figure(self, logits: np.ndarray, labels: np.ndarray) -> float:
        is_right = self.groups.ours[self._probabilities(logits).argmax(axis=1), labels]
        is_shared = self.groups.ours[:, labels].any(axis=0)
        return is_right.sum() / max(is_shared.sum(), 1)

    def _soften(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits / _TEMPERATURE, axis=1)

    def as_labels(self, true: Tensor) -> Tensor:
        return true[:, 0].long()

    def divergence(self, own_logits: Tensor, taught: Tensor) -> Tensor:
        softened = (own_logits / _TEMPERATURE).log_softmax(dim=1)
        return _TEMPERATURE**2 * F.kl_div(softened, taught, reduction="batchmean")


class _SeveralLabels(SoftTargets):
    def teachers_figure(self, logits: np.ndarray, labels: np.ndarray) -> float:
        return ((self._probabilities(logits) > 0.5) == (labels @ self.groups.ours.T > 0)).all(axis=1).mean()

    def _soften(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits)

    def as_labels(self, true: Tensor) -> Tensor:
        return true

    def divergence(self, own_logits: Tensor, taught: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(own_logits, taught)


_TARGETS: dict[type[Task], type[Targets]] = {Classes: _Classes, SeveralLabels: _SeveralLabels, Score: ScoreTargets}


def task_of_teacher(teacher: ClassifierTeacher) -> Task:
    if not any(name.endswith("ForSequenceClassification") for name in teacher.config.architectures or ()):
        raise ValueError(f"--teacher {teacher.name} is not a classifier. Name one, or use `hf-quasitree distill`.")
    return heads_of(vars(teacher.config)).task


def targets_for(task: Task, teacher: ClassifierTeacher, given: Sequence[str] | None) -> Targets:
    theirs = task_of_teacher(teacher)
    if theirs.kind != task.kind:
        raise ValueError(f"The teacher is for {theirs.kind}, and the data for {task.kind}. Choose another --teacher.")
    return task.entry_in(_TARGETS)(task, theirs, given)


class SoftTargetTrainer(QuasiTreeTrainer):
    """Adds the divergence from the teacher's answers on every row to the loss on the labelled ones.

    The divergence is over groups of labels, so a teacher of polarity says nothing of how positive a text is. Over an
    epoch the two losses weigh the same, unless the `labelled_share` is so small that this would make steps erratic.
    """

    def __init__(self, *args: Any, targets: SoftTargets, labelled_share: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.targets = targets
        self.members = torch.from_numpy(targets.groups.ours).to(self.args.device)
        self.labelled_weight = min(1 / labelled_share, _MAX_LABELLED_WEIGHT)

    def _mean_loss(self, model: nn.Module, inputs: dict[str, Any]) -> Tensor:
        true, taught = inputs["labels"].tensor_split([-len(self.members)], dim=1)
        output = model(**{**inputs, "labels": self.targets.as_labels(true)})
        logits = output.logits[:, None].masked_fill(~self.members, -torch.inf).logsumexp(dim=2)
        divergence = self.targets.divergence(logits, taught.clamp(min=0))
        return divergence + self.labelled_weight * (true[:, 0] != IGNORED).float().mean() * output.loss

    def _count_labels(self, batch: dict[str, Tensor]) -> Tensor:
        return super()._count_labels({"labels": batch["labels"]})
