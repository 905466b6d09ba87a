"""Nodes with no padding between them. On a CPU, padding is arithmetic wasted."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.backend import full_precision
from ..kernels.edges import computed_once
from .bags import PackedBags
from .forest import Forest, Subtrees
from .packing import Packing

_SMALL_PRODUCT = 2**20


class Packed(Packing):
    bags = PackedBags

    def __init__(self, attention_mask: Tensor, token_type_ids: Tensor | None) -> None:
        super().__init__(attention_mask, token_type_ids)
        self._kept = self._find_real_nodes()
        self.size = self.batch * self.width if self._kept is None else len(self._kept)

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self._kept is None else flat.index_select(0, self._kept)

    def unpack(self, packed: Tensor) -> Tensor:
        if self._kept is not None:
            packed = packed.new_zeros(self.mask.numel(), packed.shape[1]).index_copy_(0, self._kept, packed)
        return packed.reshape(self.batch, self.width, packed.shape[1])

    def pool(self, states: Tensor, mode: str) -> Tensor:
        return self._by_text(F.embedding_bag(self.numbers, full_precision(states), self.segment_starts, mode=mode))

    def sum(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        values = full_precision(values)
        factors = None if weights is None else weights.flatten().to(values.dtype)
        sums = F.embedding_bag(self.numbers, values, self.segment_starts, mode="sum", per_sample_weights=factors)
        return self._by_text(sums)

    def _by_text(self, per_segment: Tensor) -> Tensor:
        return per_segment.view(self.batch, 3, -1)[:, : self.texts_per_row]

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


class PackedForest(Forest, Packed):
    @computed_once
    def heads(self) -> Tensor:
        return self.parents.unique()

    @computed_once
    def roots(self) -> Tensor:
        return self.is_root.nonzero()[:, 0]

    def places(self, chosen: Tensor, nodes: Tensor) -> Tensor:
        return torch.searchsorted(chosen, nodes)

    def at_roots(self, states: Tensor) -> Tensor:
        return states.index_select(0, self.roots)

    def add_to_heads(self, states: Tensor, by_head: Tensor) -> Tensor:
        return states.index_add_(0, self.heads, by_head)

    def mean_of_roots(self, at_roots: Tensor) -> Tensor:
        if len(at_roots) == self.batch * self.texts_per_row:  # One sentence each.
            return full_precision(at_roots).view(self.batch, self.texts_per_row, -1)
        starts = torch.searchsorted(self.roots, self.segment_starts)
        numbers = self.numbers[: len(at_roots)]
        return self._by_text(F.embedding_bag(numbers, full_precision(at_roots), starts, mode="mean"))

    def all_subtrees(self) -> Subtrees:
        tops = members = self.numbers
        found = [(tops, members, torch.zeros_like(tops))]
        while len(climbing := (~self.is_root[tops]).nonzero()[:, 0]):
            children, members = tops[climbing], members[climbing]
            tops = self.parents[children]
            found.append((tops, members, self.child_sides[children]))
        return Subtrees(*map(torch.cat, zip(*found, strict=True)))

    def is_worth_picking(self, multiplications: int) -> bool:
        return multiplications >= _SMALL_PRODUCT
