"""The head for spans: from the words' states to the logits of their tags, and the loss on those."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init

from ..configuration.quasitree import QuasiTreeConfig
from ..kernels.backend import full_precision
from ..kernels.rows import gather_windows
from ..layouts.packing import Packing, neighbours
from ..tasks.heads import heads_of
from ..tasks.tags import Tags
from ..text.padding import IGNORED
from ..text.words import SHAPE_FLAGS
from .basic import Dropout, Linear

_NEVER = -1e6
_BY_WORD_SHARE = 0.1
_LIFT = 1e-3


class SpanHead(nn.Module):
    """A word's tag follows from the words around it, their shapes, and what the whole text is about.

        z_t = h_t + S shape_t
        tags_t = T gelu(W [z_(t-2); ...; z_(t+2)] + A f + b) + c

    `h` are the states and `f` the text's features. `S` starts at zero, so a shape that training never saw adds nothing.
    """

    def __init__(self, text_size: int, config: QuasiTreeConfig) -> None:
        super().__init__()
        self.config = config
        self.shapes = nn.Parameter(torch.zeros(len(SHAPE_FLAGS), config.hidden_size))
        self.around = Linear(config.tagger_window * config.hidden_size, config.tagger_size)
        self.topic = Linear(text_size, config.tagger_size, bias=False)
        self.tags = Linear(config.tagger_size, config.num_labels)
        self.dropout = Dropout(config.output_dropout)

    def reset_parameters(self) -> None:
        init.zeros_(self.shapes)

    def calibrate(self, scale: float = 1.0, offset: float = 0.0) -> None:
        """Sets the calibration of the spans' scores. With no arguments it removes it."""
        self.config.span_scale = scale
        self.config.span_offset = offset

    def forward(self, states: Tensor, features: Tensor, shape_ids: Tensor | None, packing: Packing) -> Tensor:
        """From packed states and shapes to `[batch, words, tags]`."""
        if shape_ids is not None:
            flags = torch.stack([shape_ids // 2**bit % 2 for bit in range(len(SHAPE_FLAGS))], dim=1)
            states = states + flags.to(states.dtype) @ self.shapes
        topics = self.topic(self.dropout(features.to(self.shapes.dtype)))
        windows = gather_windows(self.dropout(states), neighbours(packing.segments, self.config.tagger_window))
        hidden = self.around(windows) + topics.index_select(0, packing.segments // 3)
        logits = self.tags(self.dropout(F.gelu(hidden, approximate="tanh")))
        return packing.unpack(full_precision(logits))

    def loss(self, logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        if self.training:
            self.calibrate()  # It was fitted to weights that are about to change.
        return tagging_loss(logits, labels, mask, self._tags())

    def lift_valid_tags(self, logits: Tensor, lengths: Tensor) -> Tensor:
        """Raises the logits of the likeliest valid tags above the others, so that an `argmax` finds them."""
        best = self._tags().best(logits.detach().cpu().numpy(), lengths.cpu().numpy())
        valid = torch.from_numpy(best).to(logits.device)
        is_overtaken = F.one_hot(valid, logits.shape[2]).bool() & (logits.argmax(2) != valid)[..., None]
        return torch.where(is_overtaken, logits.amax(2, keepdim=True) + _LIFT, logits)

    def _tags(self) -> Tags:
        spans = heads_of(vars(self.config)).spans
        assert spans is not None
        return spans.tags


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
    openers = torch.from_numpy(tags.openers).to(logits.device)
    needs_opener = openers >= 0
    first, *later = logits.unbind(-2)
    sums = first.masked_fill(needs_opener, _NEVER)
    for word, is_there in zip(later, mask[:, 1:, None].unbind(1), strict=True):
        before = torch.where(needs_opener, sums.logaddexp(sums[..., openers]), sums.logsumexp(-1, keepdim=True))
        sums = torch.where(is_there, before + word, sums)
    return sums.logsumexp(-1)
