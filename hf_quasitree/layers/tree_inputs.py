"""Each tree node's input vector."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from transformers import initialization as init

from ..configuration.quasitree import QuasiTreeConfig
from ..kernels.rows import replace_rows
from ..layouts.forest import Forest
from .alignment import SoftAlignment
from .basic import VECTOR_DEVIATION, Dropout, Embedding, Linear
from .tree_layer import NodeFields, NodeInputs
from .words import WordContext, WordProjection, Words, WordValues, make_words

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

    With `word_mlp_size`, `word_window` or `alignment`, what the layers read is the sum of those views: the word's
    projection, the word in its context, and the word compared with the other text.
    """

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__()
        self.words = make_words(config)
        self.dropout = Dropout(0 if config.shared_dropout else config.embedding_dropout)
        self.row_dropout = Dropout(config.embedding_dropout) if config.shared_dropout else None
        self.inner = InnerNodes(self.words.size, config.inner_nodes) if config.tree == "constituency" else None
        self.exact_match = Embedding(2, config.exact_match_size) if config.exact_match_size else None
        self.relations = (
            Embedding(_RELATION_ROWS, config.relation_embedding_size) if config.relation_embedding_size else None
        )
        hidden = config.hidden_size
        mlp_size = config.word_mlp_size
        marks_size = config.exact_match_size + config.relation_embedding_size
        size = self.words.size + marks_size
        self.projection = WordProjection(self.words.size, mlp_size, hidden) if mlp_size else None
        self.project_marks = Linear(marks_size, hidden, bias=False) if mlp_size and marks_size else None
        self.context = WordContext(size, hidden, config.word_window) if config.word_window else None
        self.alignment = SoftAlignment(size, hidden, input_deviation=VECTOR_DEVIATION) if config.alignment else None
        self.aligned_dropout = Dropout(config.hidden_dropout)
        self.hidden_size = hidden
        self.size = hidden if mlp_size or config.word_window or config.alignment else size

    def read_words(self, words: Words) -> WordValues:
        vectors = self.dropout(self.words(words))
        are_whole_words = words.pieces is None and not words.ids.is_floating_point()
        projections = self.projection(vectors) if self.projection else None
        return WordValues(vectors, projections, words.ids if are_whole_words else None)

    def forward(self, words: WordValues, fields: NodeFields, forest: Forest) -> tuple[Tensor, NodeInputs]:
        """Each node's word vector, and the first layer's inputs."""
        is_word = forest.child_counts == 0 if self.inner else torch.ones_like(forest.is_root)
        own = words.vectors
        if self.row_dropout and self.training:
            masks = self.row_dropout(own.new_ones(forest.batch, own.shape[1]))
            own = own * masks[forest.segments // 3]
        if self.inner:
            own = self.inner(own, is_word[:, None], forest)

        marks = []
        if self.exact_match is not None and fields.exact_match is not None:
            marks.append(self.exact_match(fields.exact_match * is_word))
        if self.relations is not None and fields.relations is not None:
            marks.append(self.relations(fields.relations * (fields.relations < _RELATION_ROWS)))
        vectors = torch.cat([own, *marks], dim=1) if marks else own

        views = [] if words.projections is None else [words.projections]
        if self.project_marks is not None:
            views.append(self.project_marks(torch.cat(marks, dim=1)))
        if self.context is not None:
            views.append(self.context(vectors, forest, fields.positions))
        if self.alignment is not None:
            aligned = self.alignment(vectors, forest, forest.unpack(is_word[:, None])[..., 0])
            views.append(self.aligned_dropout(aligned))
        if views:
            return own, NodeInputs(sum(views[1:], views[0]), fields.relations)
        if words.ids is None or not forest.is_worth_picking(vectors.numel() * self.hidden_size):
            return own, NodeInputs(vectors, fields.relations)
        return own, NodeInputs(vectors, fields.relations, self._kinds(words.ids, is_word, forest))

    def _kinds(self, input_ids: Tensor, is_word: Tensor, forest: Forest) -> Tensor | None:
        """Words repeat only with no dropout and no gradient, so that attributions by embedding hooks stay right."""
        words_repeat = not (self.training or torch.is_grad_enabled() or self.exact_match or self.relations)
        inner_repeat = self.inner is not None and self.inner.way in ("learned", "zero")
        if not (words_repeat or inner_repeat):
            return None
        unlike = -2 - forest.numbers
        return torch.where(is_word, input_ids if words_repeat else unlike, -1 if inner_repeat else unlike)
