"""The heads for whole texts, which give classes, several labels or a score. `span_head.py` has the one for spans."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..configuration.base import SentenceModelConfig
from ..kernels.backend import full_precision
from ..tasks.classes import Classes
from ..tasks.heads import heads_of
from ..tasks.score import Score
from ..tasks.several_labels import SeveralLabels
from ..tasks.task import Task
from .basic import Dropout, Linear
from .text_pooling import EMBEDDING_LENGTH

_MATCHINGS = {
    "absolute": lambda a, b: (a, b, (a - b).abs(), a * b),
    "signed": lambda a, b: (a, b, a - b, a * b),
    "symmetric": lambda a, b: (a + b, (a - b).abs(), a * b),
    "distance": lambda a, b: (a * b, (a - b).abs()),
    "product": lambda a, b: (a * b,),
}


def match(texts: Tensor, matching: str) -> Tensor:
    """`[batch, texts in a row, channels]` to one vector per row: the text itself, or a pair's matching vector."""
    return texts[:, 0] if texts.shape[1] == 1 else torch.cat(_MATCHINGS[matching](*texts.unbind(1)), dim=1)


def matching_size(size: int, matching: str) -> int:
    return size * len(_MATCHINGS[matching](*torch.zeros(2, device="cpu")))


class Head(nn.Module):
    """A classifier with at most one hidden layer. `make_head` gives the one for a config's task.

    Attributes:
        class_weights: `[labels]`, or None. In training, the weight of each class's rows, or of each label's presence.
    """

    offsets: Tensor | None
    thresholds: Tensor | None
    centres: Tensor | None

    def __init__(self, input_size: int, task: Task, config: SentenceModelConfig, *, dropout_decay: float) -> None:
        super().__init__()
        self.config = config
        self.task = task
        hidden_size = config.classifier_hidden_size
        activation = nn.ReLU() if config.classifier_activation == "relu" else nn.Sigmoid()
        self.dropout = Dropout(config.output_dropout, decay=dropout_decay)
        self.hidden = nn.Sequential(Linear(input_size, hidden_size), activation) if hidden_size else nn.Identity()
        self.output = Linear(hidden_size or input_size, config.score_bins or len(task.labels))
        self.class_weights: Tensor | None = None
        self.register_buffer("centres", torch.zeros(config.centres, config.sentence_size) if config.centres else None)
        self.register_buffer("offsets", None, persistent=False)
        self.register_buffer("thresholds", None, persistent=False)
        if any(values and len(values) != len(task.labels) for values in (config.logit_offsets, config.thresholds)):
            self.calibrate()  # The checkpoint is being loaded with other labels, for fine-tuning.
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Reads the calibration from the config. transformers calls this again after loading the weights."""
        config = self.config
        device = self.output.weight.device
        self.scale = config.logit_scale
        self.offsets = torch.tensor(config.logit_offsets, device=device) if config.logit_offsets else None
        self.thresholds = torch.tensor(config.thresholds, device=device).logit() if config.thresholds else None
        self.is_calibrated = bool(self.scale != 1 or config.logit_offsets or config.thresholds or config.familiar_width)

    def calibrate(
        self,
        scale: float = 1.0,
        offsets: Sequence[float] | None = None,
        thresholds: Sequence[float] | None = None,
        familiar_from: float = 0.0,
        familiar_width: float = 0.0,
    ) -> None:
        """Sets the config's `CALIBRATION_FIELDS`. With no arguments it removes them."""
        self.config.logit_scale = scale
        self.config.familiar_from = familiar_from
        self.config.familiar_width = familiar_width
        self.config.logit_offsets = None if offsets is None else list(offsets)
        self.config.thresholds = None if thresholds is None else list(thresholds)
        self.reset_parameters()

    def forward(
        self, features: Tensor, labels: Tensor | None = None, extra_logits: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Logits `[rows, labels]`, and the mean loss if there are `labels`.

        Args:
            features: `[rows, input_size]`.
            labels: As the task describes them, where -100 has no loss. Classes may also be given as probabilities.
            extra_logits: `[rows, score_bins or labels]`, added to the classifier's own before anything else.
        """
        hidden = self.hidden(self.dropout(features.to(self.output.weight.dtype)))
        outputs = full_precision(self.output(hidden))
        if extra_logits is not None:
            outputs = outputs + extra_logits
        logits, loss = self._answer(outputs, labels)
        if self.centres is not None and self.config.familiar_width:
            logits = self.task.apply_off_topic(logits, self._off_topic_margins(features, self.centres), torch)
        return logits, loss

    def _off_topic_margins(self, features: Tensor, centres: Tensor) -> Tensor:
        """`[rows, 1]`: below 0 for a text whose embedding is far from all the centres of the training texts."""
        embeddings = full_precision(features[:, : centres.shape[1]]) / EMBEDDING_LENGTH
        nearness = full_precision(F.linear(embeddings, full_precision(centres))).amax(1, keepdim=True)
        return (nearness - self.config.familiar_from) / self.config.familiar_width

    def total_loss(self, outputs: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """The sum over the rows. `labels` are `standardised`."""
        raise NotImplementedError

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Labels or logits, on the scale of the last layer's outputs."""
        return values

    def check_node_labels(self, node_labels: Tensor, parents: Tensor) -> None:
        raise ValueError("node_labels must be classes, in the same shape as parents.")

    def _answer(self, logits: Tensor, labels: Tensor | None) -> tuple[Tensor, Tensor | None]:
        if self.is_calibrated and self.training and labels is not None:
            self.calibrate()  # It was fitted to weights that are about to change, whichever loop is training them.
        if self.is_calibrated:
            logits = logits * self.scale if self.offsets is None else logits * self.scale + self.offsets
        loss = None
        if labels is not None:
            weights = self.class_weights.to(logits) if self.training and self.class_weights is not None else None
            loss = self.total_loss(logits, labels, weights) / self._known(labels).sum().clamp(min=1)
        if self.thresholds is not None:
            logits = self.task.apply_thresholds(logits, self.thresholds, torch)
        return logits, loss

    def _known(self, labels: Tensor) -> Tensor:
        """True for each term of the loss."""
        return labels >= 0


class ClassHead(Head):
    """Cross-entropy."""

    def total_loss(self, outputs: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        return F.cross_entropy(outputs, labels.clamp(min=0) if labels.ndim == 2 else labels, weights, reduction="sum")

    def check_node_labels(self, node_labels: Tensor, parents: Tensor) -> None:
        if node_labels.shape != parents.shape:
            super().check_node_labels(node_labels, parents)

    def _known(self, labels: Tensor) -> Tensor:
        return (labels[:, 0] if labels.ndim == 2 else labels) >= 0


class SeveralLabelsHead(Head):
    """Binary cross-entropy."""

    def total_loss(self, outputs: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        if labels.shape != outputs.shape:
            raise ValueError(
                f"labels has shape {list(labels.shape)}. This model takes several labels a row, so it must be "
                f"{list(outputs.shape)}, with 1 for each label that a row has and 0 for the others."
            )
        targets, known = labels.to(outputs.dtype), self._known(labels).to(outputs.dtype)
        return F.binary_cross_entropy_with_logits(outputs, targets, known, pos_weight=weights, reduction="sum")


class ScoreHead(Head):
    """The squared error, in standard deviations from the mean score.

    With `score_bins`, a score is instead the mean of a distribution over 1, 2, ..., learned by KL divergence from the
    distribution on the two nearest integers whose mean is the true score (Tai et al. 2015).
    """

    def total_loss(self, outputs: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        return F.mse_loss(outputs, labels.to(outputs.dtype).view(-1, 1), reduction="sum")

    def standardised(self, values: Any) -> Any:
        return (values - self.config.score_mean) / self.config.score_deviation

    def _answer(self, logits: Tensor, labels: Tensor | None) -> tuple[Tensor, Tensor | None]:
        config = self.config
        if not config.score_bins:
            loss = None if labels is None else self.total_loss(logits, self.standardised(labels)) / logits.shape[0]
            return config.score_mean + config.score_deviation * logits, loss
        values = torch.arange(1, config.score_bins + 1, dtype=logits.dtype, device=logits.device)
        scores = (logits.softmax(1) * values).sum(1, keepdim=True)
        if labels is None:
            return scores, None
        nearest = (1 - (labels.to(logits.dtype).view(-1, 1) - values).abs()).clamp(min=0)
        return scores, F.kl_div(logits.log_softmax(1), nearest, reduction="batchmean")


_HEADS: dict[type[Task], type[Head]] = {Classes: ClassHead, SeveralLabels: SeveralLabelsHead, Score: ScoreHead}


def make_head(input_size: int, config: SentenceModelConfig, *, dropout_decay: float = 1.0) -> Head:
    if config.score_bins and config.num_labels != 1:
        raise ValueError(
            f"score_bins is for a score, but num_labels is {config.num_labels}. Set one to 0 or the other to 1."
        )
    task = heads_of(vars(config)).task
    return task.entry_in(_HEADS)(input_size, task, config, dropout_decay=dropout_decay)
