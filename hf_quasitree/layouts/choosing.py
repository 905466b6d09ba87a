"""The one place where a forward pass becomes packed or padded. `Packing` and `Forest` describe the arguments."""

from __future__ import annotations

import torch
from torch import Tensor

from ..kernels.backend import is_static
from .forest import Forest
from .packed import Packed, PackedForest
from .packing import Packing
from .padded import Padded, PaddedForest


def make_packing(attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Packing:
    layout = Padded if is_static(attention_mask.device) else Packed
    return layout(attention_mask, token_type_ids)


def make_forest(
    parents: Tensor, attention_mask: Tensor | None = None, token_type_ids: Tensor | None = None, *, binary: bool
) -> Forest:
    layout = PaddedForest if is_static(parents.device) else PackedForest
    mask = torch.ones_like(parents) if attention_mask is None else attention_mask
    return layout(parents, mask, token_type_ids, binary=binary)
