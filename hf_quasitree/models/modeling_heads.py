"""From pooled texts to predictions and losses, for every model."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_base import SentenceModelConfig
from .encoder_layers import Dropout, Linear
from .inputs_packing import full_precision
from .task import Task

_MATCHINGS = {
    "absolute": lambda a, b: (a, b, (a - b).abs(), a * b),
    "signed": lambda a, b: (a, b, a - b, a * b),
    "symmetric": lambda a, b: (a + b, (a - b).abs(), a * b),
    "distance": lambda a, b: (a * b, (a - b).abs()),
    "product": lambda a, b: (a * b,),
}
_STEEPNESS = 50.0


def match(texts: Tensor, matching: str) -> Tensor:
    """`[batch, texts in a row, channels]` to one vector per row: the text itself, or a pair's matching vector."""
    return texts[:, 0] if texts.shape[1] == 1 else torch.cat(_MATCHINGS[matching](*texts.unbind(1)), dim=1)


def matching_size(size: int, matching: str) -> int:
    return size * len(_MATCHINGS[matching](*torch.zeros(2, device="cpu")))


def apply_thresholds(task: Task, logits: Tensor, thresholds: Tensor) -> Tensor:
    """Logits whose plain reading, those above 0 or the larger of two, honours `thresholds`, which are log-odds."""
    if task.is_multi_label:
        return move_thresholds(logits, thresholds)
    return move_thresholds(logits - logits.flip(1), thresholds) / 2


def move_thresholds(log_odds: Tensor, thresholds: Tensor) -> Tensor:
    """Log-odds that pass 0 where the given ones pass `thresholds`, and are otherwise changed as little as possible.

    Subtracting the thresholds would spoil every calibrated score. Here only the scores between a label's threshold and
    one half move, to just beyond one half. The map is continuous and keeps the order of the scores.
    """
    margin = log_odds - thresholds
    flat, steep = margin / _STEEPNESS, margin * _STEEPNESS
    return log_odds.maximum(flat.minimum(steep)).minimum(flat.maximum(steep))


class Head(nn.Module):
    """A classifier with at most one hidden layer. It gives the logits and the loss of the config's `Task`.

    With `score_bins`, a score is the mean of a distribution over 1, 2, ..., learned by KL divergence from the
    distribution on the two nearest integers whose mean is the true score (Tai et al. 2015).

    Attributes:
        class_weights: `[labels]`, or None. In training, the weight of each class's rows, or of each label's presence.
    """

    offsets: Tensor | None
    thresholds: Tensor | None

    def __init__(self, input_size: int, config: SentenceModelConfig, *, dropout_decay: float = 1.0) -> None:
        super().__init__()
        self.config, self.task = config, Task.from_config(vars(config))
        self.is_score, self.bins = self.task.is_score, config.score_bins
        if self.bins and not self.is_score:
            raise ValueError(
                f"score_bins is for a score, but num_labels is {config.num_labels}. Set one to 0 or the other to 1."
            )
        self.mean, self.deviation = config.score_mean, config.score_deviation
        hidden_size = config.classifier_hidden_size
        activation = nn.ReLU() if config.classifier_activation == "relu" else nn.Sigmoid()
        self.dropout = Dropout(config.output_dropout, decay=dropout_decay)
        self.hidden = nn.Sequential(Linear(input_size, hidden_size), activation) if hidden_size else nn.Identity()
        self.output = Linear(hidden_size or input_size, self.bins or config.num_labels)
        self.class_weights: Tensor | None = None
        self.register_buffer("offsets", None, persistent=False)
        self.register_buffer("thresholds", None, persistent=False)
        if any(values and len(values) != config.num_labels for values in (config.logit_offsets, config.thresholds)):
            self.calibrate()  # The checkpoint is being loaded with other labels, for fine-tuning.
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Reads the calibration from the config. transformers calls this again after loading the weights."""
        config, device = self.config, self.output.weight.device
        self.scale = config.logit_scale
        self.offsets = torch.tensor(config.logit_offsets, device=device) if config.logit_offsets else None
        self.thresholds = torch.tensor(config.thresholds, device=device).logit() if config.thresholds else None
        self.is_calibrated = bool(self.scale != 1 or config.logit_offsets or config.thresholds)

    def calibrate(
        self, scale: float = 1.0, offsets: Sequence[float] | None = None, thresholds: Sequence[float] | None = None
    ) -> None:
        """Sets the config's `logit_scale`, `logit_offsets` and `thresholds`. With no arguments it removes them."""
        self.config.logit_scale = scale
        self.config.logit_offsets = None if offsets is None else list(offsets)
        self.config.thresholds = None if thresholds is None else list(thresholds)
        self.reset_parameters()

    def forward(
        self, features: Tensor, labels: Tensor | None = None, extra_logits: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Logits `[rows, labels]`, and the mean loss if there are `labels`.

        Args:
            features: `[rows, input_size]`.
            labels: As `Task` describes them, where -100 has no loss. Classes may also be given as probabilities.
            extra_logits: `[rows, score_bins or labels]`, added to the classifier's own before anything else.
        """
        logits = full_precision(self.output(self.hidden(self.dropout(features.to(self.output.weight.dtype)))))
        if extra_logits is not None:
            logits = logits + extra_logits
        if self.is_score:
            return self._score(logits, labels)
        if self.is_calibrated and self.training and labels is not None:
            self.calibrate()  # It was fitted to weights that are about to change, whichever loop is training them.
        if self.is_calibrated:
            logits = logits * self.scale if self.offsets is None else logits * self.scale + self.offsets
        loss = None if labels is None else self._loss(logits, labels)
        return logits if self.thresholds is None else apply_thresholds(self.task, logits, self.thresholds), loss

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        weights = self.class_weights.to(logits) if self.training and self.class_weights is not None else None
        known = labels >= 0
        if self.task.is_multi_label:
            if labels.shape != logits.shape:
                raise ValueError(
                    f"labels has shape {list(labels.shape)}. This model takes several labels a row, so it must be "
                    f"{list(logits.shape)}, with 1 for each label that a row has and 0 for the others."
                )
            total = F.binary_cross_entropy_with_logits(
                logits, labels.to(logits.dtype), known.to(logits.dtype), pos_weight=weights, reduction="sum"
            )
        elif labels.ndim == 2:
            total, known = F.cross_entropy(logits, labels * known, weights, reduction="sum"), known[:, 0]
        else:
            total = F.cross_entropy(logits, labels, weights, reduction="sum")
        return total / known.sum().clamp(min=1)

    def _score(self, logits: Tensor, labels: Tensor | None) -> tuple[Tensor, Tensor | None]:
        targets = None if labels is None else labels.to(logits.dtype).view(-1, 1)
        if not self.bins:
            loss = None if targets is None else F.mse_loss(logits, (targets - self.mean) / self.deviation)
            return self.mean + self.deviation * logits, loss
        values = torch.arange(1, self.bins + 1, dtype=logits.dtype, device=logits.device)
        scores = (logits.softmax(1) * values).sum(1, keepdim=True)
        if targets is None:
            return scores, None
        return scores, F.kl_div(
            logits.log_softmax(1), (1 - (targets - values).abs()).clamp(min=0), reduction="batchmean"
        )
