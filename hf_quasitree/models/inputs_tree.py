"""Each tree node's input vector."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from transformers import initialization as init

from .configuration_quasitree import QuasiTreeConfig
from .encoder_alignment import SoftAlignment
from .encoder_base import NodeInputs
from .encoder_layers import VECTOR_DEVIATION, Dropout, Embedding, replace_rows
from .inputs_forest import Forest
from .inputs_words import WordContext, Words, make_words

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

    def forward(self, vectors: Tensor, is_word: Tensor, forest: Forest) -> Tensor:
        if self.way == "learned":
            return replace_rows(vectors, ~is_word[:, 0], self.vectors)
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
    """`[word; exact match; relation]` for each packed node, as far as the config asks.

    With `word_window` or `alignment`, what the layers read is the word in its context, or compared with the other
    text, or the sum of the two.
    """

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__()
        self.words = make_words(config)
        self.dropout = Dropout(config.embedding_dropout)
        self.inner = InnerNodes(self.words.size, config.inner_nodes) if config.tree == "constituency" else None
        self.exact_match = Embedding(2, config.exact_match_size) if config.exact_match_size else None
        self.relations = (
            Embedding(_RELATION_ROWS, config.relation_embedding_size) if config.relation_embedding_size else None
        )
        size, hidden = self.words.size + config.exact_match_size + config.relation_embedding_size, config.hidden_size
        self.context = WordContext(size, hidden, config.word_window) if config.word_window else None
        self.alignment = SoftAlignment(size, hidden, input_deviation=VECTOR_DEVIATION) if config.alignment else None
        self.aligned_dropout = Dropout(config.hidden_dropout)
        self.size = hidden if config.word_window or config.alignment else size

    def forward(
        self,
        words: Words,
        forest: Forest,
        positions: Tensor | None,
        exact_match: Tensor | None,
        relations: Tensor | None,
    ) -> tuple[Tensor, NodeInputs]:
        """Each node's word vector, and the first layer's inputs."""
        is_word = forest.child_counts == 0 if self.inner else torch.ones_like(forest.is_root)
        by_word = self.words(words)
        own = self.dropout(words.by_node(by_word))
        if self.inner is not None:
            own = self.inner(own, is_word[:, None], forest)
        features = [own]
        if self.exact_match is not None and exact_match is not None:
            features.append(self.exact_match(exact_match * is_word))
        if self.relations is not None and relations is not None:
            features.append(self.relations(relations * (relations < _RELATION_ROWS)))
        vectors = torch.cat(features, dim=1) if len(features) > 1 else own
        views = []
        if self.context is not None and words.rows is not None and self.inner is None and len(features) == 1:
            views.append(self.context(by_word, forest, positions, words.rows))
        elif self.context is not None:
            views.append(self.context(vectors, forest, positions))
        if self.alignment is not None:
            aligned = self.alignment(vectors, forest, forest.unpack(is_word[:, None])[..., 0])
            views.append(self.aligned_dropout(aligned))
        if views:
            return own, NodeInputs(sum(views[1:], views[0]), relations)
        if words.ids.is_floating_point() or forest.is_static or words.pieces is not None:
            return own, NodeInputs(vectors, relations)
        return own, NodeInputs(vectors, relations, *self._repeats(words.ids, is_word, forest))

    def _repeats(self, input_ids: Tensor, is_word: Tensor, forest: Forest) -> tuple[Tensor | None, Tensor | None]:
        """`NodeInputs.kinds` and `words`.

        Words repeat only with no dropout and no gradient, so that attributions by embedding hooks stay right.
        """
        words_repeat = not (self.training or torch.is_grad_enabled() or self.exact_match or self.relations)
        inner_repeat = self.inner is not None and self.inner.way in ("learned", "zero")
        if words_repeat and (inner_repeat or self.inner is None):
            return torch.where(is_word, input_ids, -1), input_ids
        if not (words_repeat or inner_repeat):
            return None, None
        unlike = -2 - forest.numbers
        return torch.where(is_word, input_ids if words_repeat else unlike, -1 if inner_repeat else unlike), None
