"""The flat view of a batch that models compute on."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .kernel_backend import is_static, without_autocast
from .kernel_edges import computed_once


class Packing:
    """Lays the rows of a batch end to end: `[batch, width, ...]` becomes `[nodes, ...]`.

    On a CPU padding is arithmetic wasted, so it is dropped. A static backend keeps it, since counting the real nodes
    would make the host wait.

    Args:
        attention_mask: `[batch, width]`, with padding on the right.
        token_type_ids: The same shape, for rows that are pairs.
    """

    def __init__(self, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> None:
        self.mask = attention_mask.bool()
        self.device, (self.batch, self.width) = self.mask.device, self.mask.shape
        self.is_static = is_static(self.device)
        self.texts_per_row, self._types = 1 if token_type_ids is None else 2, token_type_ids
        self.known: dict[str, Any] = {}
        self._kept = None if self.is_static else self._find_real_nodes()
        self.size = self.batch * self.width if self._kept is None else len(self._kept)

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self._kept is None else flat.index_select(0, self._kept)

    def unpack(self, packed: Tensor) -> Tensor:
        """`[nodes, channels]` back to `[batch, width, channels]`, with zeros for padding."""
        if self.is_static:
            packed = packed * self.mask.reshape(-1, 1)
        elif self._kept is not None:
            packed = packed.new_zeros(self.mask.numel(), packed.shape[1]).index_copy_(0, self._kept, packed)
        return packed.reshape(self.batch, self.width, packed.shape[1])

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
    def segment_starts(self) -> Tensor:
        return torch.searchsorted(self.segments, torch.arange(3 * self.batch, device=self.device))

    @computed_once
    def ranks(self) -> Tensor:
        """`[nodes]`: each node's 0-based place in its text. That of padding means nothing."""
        places = torch.arange(self.width, device=self.device)
        if self._types is None:
            return self.pack(places.expand(self.batch, -1))
        return self.pack(places - (self.mask & ~self.is_second).sum(1, keepdim=True) * self.is_second)

    def by_text(self, per_segment: Tensor) -> Tensor:
        """`[3 * batch, channels]` to `[batch, texts in a row, channels]`."""
        return per_segment.view(self.batch, 3, -1)[:, : self.texts_per_row]

    def pool(self, states: Tensor, mode: str) -> Tensor:
        """The "max", "mean" or "sum" of each text's states: `[batch, texts in a row, channels]`."""
        states = full_precision(states)
        if not self.is_static:
            return self.by_text(F.embedding_bag(self.numbers, states, self.segment_starts, mode=mode))
        if mode == "max":
            rows = states.reshape(-1, 1, self.width, states.shape[1])
            return torch.where(self._members[..., None], rows, -torch.inf).amax(2)
        return self.sum(states) if mode == "sum" else self.sum(states) / self._members.sum(2, keepdim=True)

    def sum(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        """The sum of each text's values, each times its entry of `weights`: `[batch, texts in a row, channels]`."""
        values = full_precision(values)
        if not self.is_static:
            factors = None if weights is None else weights.flatten().to(values.dtype)
            sums = F.embedding_bag(self.numbers, values, self.segment_starts, mode="sum", per_sample_weights=factors)
            return self.by_text(sums)
        shares = self._members.to(values.dtype)
        if weights is not None:
            shares = shares * weights.view(-1, 1, self.width)
        with without_autocast(self.device):
            return shares @ values.reshape(-1, self.width, values.shape[1])

    @computed_once
    def _members(self) -> Tensor:
        """`[batch, texts in a row, width]`: which nodes belong to each text."""
        if self._types is None:
            return self.mask[:, None]
        return torch.stack([self.mask & ~self.is_second, self.is_second], dim=1)

    def _find_real_nodes(self) -> Tensor | None:
        """Checks the masks, in NumPy, whose calls cost less. Returns None if nothing is padding."""
        mask = self.mask.numpy()
        is_full = mask.all()
        if not mask.size or not (is_full or (mask[:, 0].all() and (mask[:, 1:] <= mask[:, :-1]).all())):
            raise ValueError("Every row of attention_mask must be one or more ones, then zeros. Pad on the right.")
        if self.texts_per_row == 2:
            is_second, lengths = self.is_second.numpy(), mask.sum(1)
            firsts = lengths - is_second.sum(1)
            in_order = np.array_equal(is_second, mask & (np.arange(self.width) >= firsts[:, None]))
            if not (in_order and ((firsts > 0) & (firsts < lengths)).all()):
                raise ValueError(
                    "This model compares two texts, so each row of token_type_ids must be zeros, then ones. "
                    "Encode with tokenizer(text, text_pair)."
                )
        return None if is_full else torch.from_numpy(np.flatnonzero(mask))


def neighbours(segments: Tensor, window: int, dilation: int = 1) -> Tensor:
    """`[nodes, window]`: the nodes around each node, and one past the last node for those outside its segment."""
    size, device, reach = segments.shape[0], segments.device, dilation * (window // 2)
    around = torch.arange(size, device=device)[:, None] + torch.arange(0, 2 * reach + 1, dilation, device=device)
    is_inside = F.pad(segments, (reach, reach), value=-1)[around] == segments[:, None]
    return torch.where(is_inside, around - reach, size)


def full_precision(tensor: Tensor) -> Tensor:
    """Half precision widened to float32, for sums and losses."""
    return tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()
