"""From the words' states to the logits of their tags, and of the text's intent."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init

from ..configuration.quasitree import QuasiTreeConfig
from ..kernels.backend import full_precision
from ..kernels.rows import gather_windows
from ..layouts.packing import Packing, neighbours
from ..tasks.tags import Tags
from ..text.padding import IGNORED
from ..text.words import SHAPE_FLAGS
from .basic import Dropout, Linear

_NEVER = -1e6
_BY_WORD_SHARE = 0.1


class TaggingHead(nn.Module):
    """A word's tag follows from the words around it, their shapes, and what the whole text is about.

        z_t = h_t + S shape_t
        tags_t = T gelu(W [z_(t-2); ...; z_(t+2)] + A f + b) + c          intent = I f + d

    `h` are the states and `f` the text's features. `S` starts at zero, so a shape that training never saw adds nothing.
    """

    def __init__(self, text_size: int, config: QuasiTreeConfig) -> None:
        super().__init__()
        self.config = config
        self.shapes = nn.Parameter(torch.zeros(len(SHAPE_FLAGS), config.hidden_size))
        self.around = Linear(config.tagger_window * config.hidden_size, config.tagger_size)
        self.topic = Linear(text_size, config.tagger_size, bias=False)
        self.tags = Linear(config.tagger_size, config.num_labels)
        self.intent = Linear(text_size, len(config.intents)) if config.intents else None
        self.dropout = Dropout(config.output_dropout)

    def reset_parameters(self) -> None:
        init.zeros_(self.shapes)

    def calibrate(self, scale: float = 1.0, offsets: Sequence[float] | None = None, _: None = None) -> None:
        self.config.logit_scale, self.config.logit_offsets = scale, None if offsets is None else list(offsets)

    def forward(
        self, states: Tensor, features: Tensor, shape_ids: Tensor | None, packing: Packing
    ) -> tuple[Tensor, Tensor | None]:
        """`[nodes, tags]`, and any `[batch, intents]`."""
        if shape_ids is not None:
            flags = torch.stack([shape_ids // 2**bit % 2 for bit in range(len(SHAPE_FLAGS))], dim=1)
            states = states + flags.to(states.dtype) @ self.shapes
        features = self.dropout(features.to(self.shapes.dtype))
        windows = gather_windows(self.dropout(states), neighbours(packing.segments, self.config.tagger_window))
        hidden = self.around(windows) + self.topic(features).index_select(0, packing.segments // 3)
        tags = self.tags(self.dropout(F.gelu(hidden, approximate="tanh")))
        return full_precision(tags), None if self.intent is None else full_precision(self.intent(features))


def tagging_loss(logits: Tensor, labels: Tensor, mask: Tensor, tags: Tags) -> Tensor:
    """The mean for a word, from `[batch, words, tags]`. A label of -100 leaves the word's tag open.

    Most of it is the loss of a CRF whose only rule is that tags are valid, so any word of a span may tell its type.
    The rest is each word's own cross-entropy, which keeps its softmax of use as a score.
    """
    labels = labels.masked_fill(~mask, IGNORED)
    is_right = (labels[..., None] == torch.arange(logits.shape[2], device=logits.device)) | (labels < 0)[..., None]
    every, right = _sum_of_paths(torch.stack([logits, logits.masked_fill(~is_right, _NEVER)]), mask, tags)
    by_path = torch.where(right > _NEVER / 2, every - right, 0).sum()  # Labels that are not valid have no path.
    # Flattened, since CUDA has no deterministic kernel for the loss of a batch of sequences.
    by_word = F.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="sum")
    return torch.lerp(by_path, by_word, _BY_WORD_SHARE) / (labels >= 0).sum().clamp(min=1)


def _sum_of_paths(logits: Tensor, mask: Tensor, tags: Tags) -> Tensor:
    """`Tags.best`, with a log-sum-exp in the place of the maximum."""
    openers, (first, *later) = torch.from_numpy(tags.openers).to(logits.device), logits.unbind(-2)
    is_bound = openers >= 0
    sums = first.masked_fill(is_bound, _NEVER)
    for word, is_there in zip(later, mask[:, 1:, None].unbind(1), strict=True):
        before = torch.where(is_bound, sums.logaddexp(sums[..., openers]), sums.logsumexp(-1, keepdim=True))
        sums = torch.where(is_there, before + word, sums)
    return sums.logsumexp(-1)
