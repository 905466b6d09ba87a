"""The flat view of a batch that models compute on."""

from __future__ import annotations

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor


def drops_padding(device: torch.device) -> bool:
    """On a CPU, padding is arithmetic wasted. Elsewhere, counting the real nodes would make the host wait."""
    return device.type == "cpu"


class Packing:
    """Lays the rows of a batch end to end: `[batch, width, ...]` becomes `[nodes, ...]`.

    Args:
        attention_mask: `[batch, width]`, with padding on the right.
        token_type_ids: The same shape, for rows that are pairs.
    """

    def __init__(self, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> None:
        self.mask = attention_mask.bool()
        self.device = self.mask.device
        self.batch, self.width = self.mask.shape
        self.lengths = self.mask.sum(1)
        self.is_second = torch.zeros_like(self.mask) if token_type_ids is None else token_type_ids.bool() & self.mask
        self.texts_per_row = 1 if token_type_ids is None else 2
        if self.mask.is_cpu:
            self._check()
        self.kept = self.mask.flatten().nonzero()[:, 0] if drops_padding(self.device) else None
        self.is_static = self.kept is None
        self.size = self.mask.numel() if self.kept is None else len(self.kept)

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self.kept is None else flat.index_select(0, self.kept)

    def unpack(self, packed: Tensor) -> Tensor:
        """`[nodes, channels]` back to `[batch, width, channels]`, with zeros for padding."""
        if self.kept is None:
            packed = packed * self.mask.reshape(-1, 1)
        elif self.size < self.mask.numel():
            packed = packed.new_zeros(self.mask.numel(), packed.shape[1]).index_copy_(0, self.kept, packed)
        return packed.reshape(self.batch, self.width, -1)

    @cached_property
    def numbers(self) -> Tensor:
        return torch.arange(self.size, device=self.device)

    @cached_property
    def sides(self) -> Tensor:
        """`[nodes]`: 1 in the second text of a pair."""
        return self.pack(self.is_second).long()

    @cached_property
    def segments(self) -> Tensor:
        """`[nodes]`, ascending. Each row has three segments: its first text, its second, and its padding."""
        rows = torch.arange(self.batch, device=self.device)[:, None]
        return self.pack(3 * rows + self.is_second + 2 * ~self.mask)

    @cached_property
    def segment_starts(self) -> Tensor:
        return torch.searchsorted(self.segments, torch.arange(3 * self.batch, device=self.device))

    @cached_property
    def ranks(self) -> Tensor:
        """`[nodes]`: each node's 0-based place in its text."""
        return self.numbers - self.segment_starts[self.segments]

    def by_text(self, per_segment: Tensor) -> Tensor:
        """`[3 * batch, channels]` to `[batch, texts in a row, channels]`."""
        return per_segment.view(self.batch, 3, -1)[:, : self.texts_per_row]

    def pool(self, states: Tensor, mode: str) -> Tensor:
        """The "max" or "mean" of each text's states: `[batch, texts in a row, channels]`."""
        return self.by_text(F.embedding_bag(self.numbers, full_precision(states), self.segment_starts, mode=mode))

    def sum(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        """The sum of each text's values, each times its entry of `weights`: `[batch, texts in a row, channels]`."""
        return self.pool(values if weights is None else full_precision(values) * weights.view(-1, 1), "sum")

    def _check(self) -> None:
        if not self.mask.numel() or not self.mask[:, 0].all() or (self.mask[:, 1:] > self.mask[:, :-1]).any():
            raise ValueError("Every row of attention_mask must be one or more ones, then zeros. Pad on the right.")
        if self.texts_per_row == 2:
            firsts = self.lengths - self.is_second.sum(1)
            in_order = torch.equal(self.is_second, self.mask & (torch.arange(self.width) >= firsts[:, None]))
            if not (in_order and ((firsts > 0) & (firsts < self.lengths)).all()):
                raise ValueError(
                    "This model compares two texts, so each row of token_type_ids must be zeros, then ones. "
                    "Encode with tokenizer(text, text_pair)."
                )


def neighbours(segments: Tensor, window: int, dilation: int = 1) -> Tensor:
    """`[nodes, window]`: the nodes around each node, and one past the last node for those outside its segment."""
    size, device = len(segments), segments.device
    around = torch.arange(size, device=device)[:, None] + dilation * (torch.arange(window, device=device) - window // 2)
    inside = around.clamp(0, size - 1)
    return around.masked_fill((around != inside) | (segments[inside] != segments[:, None]), size)


def full_precision(tensor: Tensor) -> Tensor:
    """Half precision widened to float32, for sums and losses."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
