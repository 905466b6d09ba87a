"""A table of vectors in 4 bits a number. It holds the pieces of many languages in the room that floats need for one."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from transformers import initialization as init

from .basic import Embedding

MIDDLE = 7.5
"""The code that would stand for 0."""
_STEPS = (0.3, 0.335, 0.37, 0.41, 0.46, 0.55)
"""Gaps between levels, in a row's standard deviations. Normal numbers round best with 0.335, and outliers need more."""
_VECTORS_AT_ONCE = 512


class QuantizedEmbedding(nn.Module):
    """Piece `n` is `scales[n] * (codes[row_of[n]] - 7.5)`, so pieces that mean the same can share a row of codes.

    A byte's low bits are for the row's first half, and its high bits for the second. The table is not trained. A model
    learns what its words mean for a task in their n-grams, and in the layers that read them.
    """

    codes: Tensor
    row_of: Tensor
    scales: Tensor

    def __init__(self, num_embeddings: int, embedding_dim: int, rows: int) -> None:
        super().__init__()
        if embedding_dim % 2:
            raise ValueError(f"embedding_size is {embedding_dim}; with table_bits=4 it must be even.")
        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.register_buffer("codes", torch.empty(rows, embedding_dim // 2, dtype=torch.uint8))
        self.register_buffer("row_of", torch.empty(num_embeddings, dtype=torch.int32))
        self.register_buffer("scales", torch.empty(num_embeddings))
        self.reset_parameters()

    @classmethod
    @torch.no_grad()
    def of(cls, vectors: Tensor, rows: int) -> QuantizedEmbedding:
        """The first `rows` vectors get a row each, with the gap between levels that rounds it best.

        Each later one shares the row that points most nearly its way.
        """
        own = vectors[:rows]
        deviations = own.square().mean(1).sqrt()
        errors = torch.stack([_rounded(own, step * deviations)[1] for step in _STEPS])
        codes, _ = _rounded(own, torch.tensor(_STEPS)[errors.argmin(0)] * deviations)
        levels = codes - MIDDLE
        directions = nn.functional.normalize(levels)
        shared = [(some @ directions.T).argmax(1) for some in vectors[rows:].split(_VECTORS_AT_ONCE)]

        table = cls(len(vectors), vectors.shape[1], rows)
        low, high = codes.to(torch.uint8).chunk(2, dim=1)
        table.codes.copy_(low + 16 * high)
        table.row_of.copy_(torch.cat([torch.arange(rows), *shared]))
        levels = levels[table.row_of]
        table.scales.copy_((vectors * levels).sum(1) / levels.square().sum(1))
        return table

    def reset_parameters(self) -> None:
        init.zeros_(self.codes)
        init.zeros_(self.row_of)
        init.zeros_(self.scales)

    def forward(self, ids: Tensor) -> Tensor:
        return self.rows(ids)

    def rows(self, ids: Tensor) -> Tensor:
        """What calling the module gives, but unseen by any hook on it."""
        both = nn.functional.embedding(self.row_of[ids], self.codes).to(self.scales.dtype)
        high = (both / 16).floor()
        return (torch.cat([both - 16 * high, high], dim=-1) - MIDDLE) * self.scales[ids][..., None]

    def in_floats(self) -> Embedding:
        """The same vectors, in a table that can train and grow."""
        return Embedding.from_pretrained(self.rows(torch.arange(self.num_embeddings, device=self.codes.device)), False)


def _rounded(vectors: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
    """The nearest codes, and each row's distance from what they stand for."""
    codes = (vectors / scales[:, None].clamp(min=1e-12) + MIDDLE).round().clamp(0, 15)
    return codes, ((codes - MIDDLE) * scales[:, None] - vectors).norm(dim=1)
