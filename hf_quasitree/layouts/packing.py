"""The flat view of a batch that models compute on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.edges import computed_once
from .bags import Bags


class Packing(ABC):
    """Lays the rows of a batch end to end: `[batch, width, ...]` becomes `[nodes, ...]`, with or without the padding.

    Args:
        attention_mask: `[batch, width]`, with padding on the right.
        token_type_ids: The same shape, for rows that are pairs.
    """

    bags: ClassVar[type[Bags]]
    size: int
    """The number of nodes."""

    def __init__(self, attention_mask: Tensor, token_type_ids: Tensor | None) -> None:
        self.mask = attention_mask.bool()
        self.device, (self.batch, self.width) = self.mask.device, self.mask.shape
        self.texts_per_row, self._types = 1 if token_type_ids is None else 2, token_type_ids
        self.known: dict[str, Any] = {}

    @abstractmethod
    def pack(self, padded: Tensor) -> Tensor: ...

    @abstractmethod
    def unpack(self, packed: Tensor) -> Tensor:
        """`[nodes, channels]` back to `[batch, width, channels]`, with zeros for padding."""

    @abstractmethod
    def pool(self, states: Tensor, mode: str) -> Tensor:
        """The "max" or "mean" of each text's states: `[batch, texts in a row, channels]`."""

    @abstractmethod
    def sum(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        """The sum of each text's values, each times its entry of `weights`: `[batch, texts in a row, channels]`."""

    @computed_once
    def numbers(self) -> Tensor:
        return torch.arange(self.size, device=self.device)

    @computed_once
    def lengths(self) -> Tensor:
        return self.mask.sum(1)

    @computed_once
    def is_second(self) -> Tensor:
        """`[batch, width]`: true in the second text of a pair."""
        return torch.zeros_like(self.mask) if self._types is None else self._types.bool() & self.mask

    @computed_once
    def sides(self) -> Tensor:
        """`[nodes]`: 1 in the second text of a pair."""
        return self.pack(self.is_second).long()

    @computed_once
    def segments(self) -> Tensor:
        """`[nodes]`, ascending. Each row has three segments: its first text, its second, and its padding."""
        firsts = torch.arange(0, 3 * self.batch, 3, device=self.device)[:, None]
        in_text = firsts if self._types is None else firsts + self.is_second.long()
        return self.pack(torch.where(self.mask, in_text, firsts + 2))

    @computed_once
    def is_last(self) -> Tensor:
        """`[nodes]`: true for the last node of each segment."""
        return F.pad(self.segments[1:] != self.segments[:-1], (0, 1), value=True)

    @computed_once
    def segment_starts(self) -> Tensor:
        return torch.searchsorted(self.segments, torch.arange(3 * self.batch, device=self.device))

    @computed_once
    def ranks(self) -> Tensor:
        """`[nodes]`: each node's 0-based place in its text. That of padding means nothing."""
        places = torch.arange(self.width, device=self.device)
        if self._types is None:
            return self.pack(places.expand(self.batch, -1))
        return self.pack(places - (self.mask & ~self.is_second).sum(1, keepdim=True) * self.is_second)


def neighbours(segments: Tensor, window: int, dilation: int = 1) -> Tensor:
    """`[nodes, window]`: the nodes around each node, and one past the last node for those outside its segment."""
    size, device, reach = segments.shape[0], segments.device, dilation * (window // 2)
    around = torch.arange(size, device=device)[:, None] + torch.arange(0, 2 * reach + 1, dilation, device=device)
    is_inside = F.pad(segments, (reach, reach), value=-1)[around] == segments[:, None]
    return torch.where(is_inside, around - reach, size)
