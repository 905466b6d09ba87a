"""The chain encoder, which is the default model's: one Quasi-TreeLSTM layer over the words, forwards and backwards.

    once a word   x = [sum of its pieces; mean of its character n-grams]                      OpenWords
                  z = norm(W x + MLP(x))                                                      WordProjection
    each word t   i, o, u, f = sigmoid, sigmoid, tanh, sigmoid(W z[t] + U z[t - 1] + b)       ChainEncoder
                  c[t] = i * u + f * c[t - 1]                                                 backwards: t + 1
                  h[t] = 2 * [o * tanh(c) forwards; the same backwards] + z[t] / 2
    once a text   a weighted mean of x and h, and the sentence embedding                      TextPooling

The gates read words and never states, so all matrix products are done once for each distinct word. For a pair, `z` also
gets whether the other text has the word, and a soft alignment with that text. `engine/chain.py` is the compiled twin.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ..configuration.quasitree import QuasiTreeConfig
from ..kernels.backend import require
from ..kernels.dispatch import chain_cell
from ..layouts.packing import Packing
from .alignment import SoftAlignment
from .basic import VECTOR_DEVIATION, Dropout, Embedding, Linear
from .quasi import QuasiTreeLSTM
from .tree_layer import NodeFields, NodeInputs
from .words import OpenWords, WordProjection, Words, WordValues

_NOT_IN_ORDER = (
    "This model reads words in order, and its tokenizer gave them in the order of a tree. Set the tokenizer's parser "
    "to 'chain', or load the model with hf_quasitree.load(checkpoint, parser=...)."
)


class ChainInputs(nn.Module):
    """Gives each word its `x` and its `z`."""

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__()
        self.size = config.hidden_size
        marks_size = config.exact_match_size
        self.words = OpenWords(config)
        self.dropout = Dropout(config.embedding_dropout)
        self.exact_match = Embedding(2, marks_size) if marks_size else None
        self.projection = WordProjection(self.words.size, config.word_mlp_size, self.size)
        self.project_marks = Linear(marks_size, self.size, bias=False) if marks_size else None
        aligned_size = self.words.size + marks_size
        self.alignment = (
            SoftAlignment(aligned_size, self.size, input_deviation=VECTOR_DEVIATION) if config.alignment else None
        )
        self.aligned_dropout = Dropout(config.hidden_dropout)

    def read_words(self, words: Words) -> WordValues:
        rows = None
        if self._may_share_rows(words):
            words, rows = words.distinct()
        vectors = self.dropout(self.words(words))
        return WordValues(vectors, self.projection(vectors), rows=rows)

    def forward(self, words: WordValues, fields: NodeFields, packing: Packing) -> tuple[Tensor, NodeInputs]:
        """Each word's `x`, and the layer's inputs."""
        if fields.positions is not None:
            require((fields.positions == packing.ranks + 1) | (fields.positions == 0), _NOT_IN_ORDER)
        assert words.projections is not None
        vectors = words.by_node(words.vectors)
        projections = words.by_node(words.projections)
        if not (self.exact_match or self.alignment):
            return vectors, NodeInputs(projections, distinct=words.projections, rows=words.rows)

        to_align = vectors
        if self.exact_match and self.project_marks:
            marks = self.exact_match(fields.exact_match)
            projections = projections + self.project_marks(marks)
            to_align = torch.cat([vectors, marks], dim=1)
        if self.alignment:
            projections = projections + self.aligned_dropout(self.alignment(to_align, packing))
        return vectors, NodeInputs(projections)

    def _may_share_rows(self, words: Words) -> bool:
        """Whether to compute a word once, however often the batch has it. It then has one dropout mask throughout.

        A gradient outside training is for attributions, and those need a row for each word of each text.
        """
        is_attributing = torch.is_grad_enabled() and not self.training
        return words.are_worth_sharing(self.size) and not is_attributing


class ChainEncoder(nn.Module):
    """Gives each word its `h`. The weights are those of a dependency tree's layer, whose one child is the neighbour."""

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList([QuasiTreeLSTM(config.hidden_size, config.hidden_size)])

    def forward(self, inputs: NodeInputs, packing: Packing) -> list[Tensor]:
        (layer,) = self.layers
        assert isinstance(layer, QuasiTreeLSTM)
        distinct = inputs.vectors if inputs.distinct is None else inputs.distinct
        products = [matrix(distinct) for matrix in layer.matrices()]
        outputs = chain_cell(products, inputs.rows, packing.is_last, packing.width)
        return [with_projections(outputs, inputs.vectors)]


def with_projections(outputs: Tensor, projections: Tensor) -> Tensor:
    """A layer's outputs lie within 1 and projections are normalised, so with these factors they weigh about alike."""
    return 2 * outputs + projections / 2
