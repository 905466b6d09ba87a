"""From pooled texts to predictions and losses, for every model."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_base import SentenceModelConfig
from .encoder_layers import Dropout, Linear
from .inputs_packing import full_precision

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
    """A classifier with at most one hidden layer. With one label it gives a score.

    With `score_bins`, the score is the mean of a distribution over 1, 2, ..., learned by KL divergence from the
    distribution on the two nearest integers whose mean is the true score (Tai et al. 2015).
    """

    def __init__(self, input_size: int, config: SentenceModelConfig, *, dropout_decay: float = 1.0) -> None:
        super().__init__()
        self.is_score, self.bins = config.num_labels == 1, config.score_bins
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

    def forward(self, features: Tensor, labels: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """Logits `[rows, labels]`, and the mean loss if there are `labels`. A class of -100 has no loss."""
        logits = full_precision(self.output(self.hidden(self.dropout(features.to(self.output.weight.dtype)))))
        if not self.is_score:
            if labels is None:
                return logits, None
            return logits, F.cross_entropy(logits, labels, reduction="sum") / (labels >= 0).sum().clamp(min=1)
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
