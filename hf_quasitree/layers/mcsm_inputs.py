"""Each word's input vector in MCSM."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from transformers import initialization as init

from ..configuration.mcsm import MCSMConfig
from ..kernels.backend import autocast_input
from ..layouts.packing import Packing
from .basic import Dropout, Embedding
from .words import make_words


class Positions(nn.Embedding):
    """A trained table that starts as sinusoids of base 10,000. Row 0 is the first word, at position 1."""

    def reset_parameters(self) -> None:
        channels = torch.arange(self.embedding_dim)
        angles = torch.arange(1, self.num_embeddings + 1)[:, None] / 10_000 ** (channels // 2 * 2 / self.embedding_dim)
        init.copy_(self.weight, torch.where(channels % 2 == 0, angles.sin(), angles.cos()))


class WordFeatures(nn.Module):
    """`E = [word; phrase; exact match; position]`, as far as the config asks for them."""

    def __init__(self, config: MCSMConfig) -> None:
        super().__init__()
        self.words = make_words(config)
        self.size = self.words.size + config.phrase_size + config.exact_match_size + config.position_size
        self.phrase = Embedding(2, config.phrase_size) if config.phrase_size else None
        self.exact_match = Embedding(2, config.exact_match_size) if config.exact_match_size else None
        self.positions = (
            Positions(config.max_position_embeddings, config.position_size) if config.position_size else None
        )
        self.dropout = Dropout(config.embedding_dropout, decay=config.dropout_decay)

    def forward(
        self, vectors: Tensor, packing: Packing, phrase_ids: Tensor | None, exact_match: Tensor | None
    ) -> Tensor:
        """From what `words` gave, and packed fields, to `[nodes, size]`."""
        features = [vectors]
        for table, field in ((self.phrase, phrase_ids), (self.exact_match, exact_match)):
            if table is not None and field is not None:
                features.append(table(field))
        if self.positions is not None:
            features.append(self.positions(packing.ranks.clamp(max=self.positions.num_embeddings - 1)))
        return self.dropout(torch.cat(list(map(autocast_input, features)), dim=1))
