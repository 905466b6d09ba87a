"""How much of a text a model cannot read, because its vocabulary has no piece for the script."""

from __future__ import annotations

import torch
from torch import Tensor

from ..layers.words import Words
from ..layouts.packing import Packing
from ..text.special_tokens import UNKNOWN_ID
from ..text.vocabulary import WORD_END, unreadable_margin


def count_characters(words: Words) -> Tensor:
    """`[nodes, 2]`: how many of each word's characters belong to a word with no piece, and how many it has."""
    assert words.characters is not None
    sizes = (words.characters > WORD_END).sum(1).float()
    return torch.stack([sizes * (words.ids == UNKNOWN_ID), sizes], dim=1)


def readable_margins(counts: Tensor, packing: Packing) -> Tensor:
    """`[batch, 1]`: below 0 for a row that has a text which is mostly unreadable."""
    unreadable, every = packing.sum(counts).unbind(-1)
    return unreadable_margin(unreadable / every.clamp(min=1)).amin(1, keepdim=True)
