"""Each tree node's input vector."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from transformers import initialization as init

from .configuration_quasitree import QuasiTreeConfig
from .forest import Forest
from .layers import VECTOR_DEVIATION, Dropout, Embedding, WordEmbeddings

_RELATION_ROWS = 64
_RANDOM_ROWS = 256


class InnerNodes(nn.Module):
    """Fills in the constituency nodes that have no word. `QuasiTreeConfig.inner_nodes` lists the ways."""

    def __init__(self, size: int, way: str) -> None:
        super().__init__()
        self.way = way
        if way == "learned":
            self.vectors = nn.Parameter(torch.empty(1, size))
        elif way == "random":
            self.register_buffer("vectors", torch.empty(_RANDOM_ROWS, size))

    def reset_parameters(self) -> None:
        if self.way in ("learned", "random"):
            init.normal_(self.vectors, std=VECTOR_DEVIATION)

    def forward(self, vectors: Tensor, forest: Forest) -> Tensor:
        is_word = forest.child_counts[:, None] == 0
        if self.way == "learned":
            return torch.where(is_word, vectors, self.vectors)
        if self.way == "random":  # In evaluation a node's place picks its vector, so a text always gets one answer.
            drawn = (
                torch.randn_like(vectors) * VECTOR_DEVIATION
                if self.training
                else self.vectors[forest.ranks % _RANDOM_ROWS]
            )
            return torch.where(is_word, vectors, drawn)
        words = vectors * is_word
        return words if self.way == "zero" else forest.scan(words) / forest.scan(is_word.float()).to(words.dtype)


class TreeInputs(nn.Module):
    """`[word; exact match; relation]` for each packed node, as far as the config asks for them."""

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__()
        size = config.embedding_size
        self.size = size + config.exact_match_size + config.relation_embedding_size
        self.words = WordEmbeddings(
            config.vocab_size, size, frozen=config.freeze_embeddings, unknown_rate=config.unknown_word_rate
        )
        self.dropout = Dropout(config.embedding_dropout)
        self.inner = InnerNodes(size, config.inner_nodes) if config.tree == "constituency" else None
        self.exact_match = Embedding(2, config.exact_match_size) if config.exact_match_size else None
        self.relations = (
            Embedding(_RELATION_ROWS, config.relation_embedding_size) if config.relation_embedding_size else None
        )

    def forward(self, words: Tensor, forest: Forest, exact_match: Tensor | None, relations: Tensor | None) -> Tensor:
        """`words` is ids `[nodes]`, or vectors `[nodes, size]`, which are taken as given for inner nodes too."""
        vectors = self.dropout(words if words.is_floating_point() else self.words(words))
        features = [self.inner(vectors, forest) if self.inner and not words.is_floating_point() else vectors]
        if self.exact_match is not None:
            features.append(self.exact_match(exact_match))
        if self.relations is not None and relations is not None:
            features.append(self.relations(relations * (relations < _RELATION_ROWS)))
        return torch.cat(features, dim=1) if len(features) > 1 else features[0]
