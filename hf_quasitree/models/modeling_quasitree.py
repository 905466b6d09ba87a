"""Models over syntax trees: Quasi-TreeLSTM, Tree-LSTM and TBCNN, behind the same classes and heads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.utils import ModelOutput, can_return_tuple

from .configuration_quasitree import QuasiTreeConfig
from .encoder_pooling import count_slots, pool_subtrees
from .encoder_stack import TreeEncoder
from .encoder_text_pooling import EMBEDDING_LENGTH, TextPooling
from .inputs_forest import Forest
from .inputs_tree import TreeInputs
from .inputs_words import Words
from .kernel_backend import require
from .modeling_base import Batch, SentencePreTrainedModel, make_linear_path, pack_all
from .modeling_heads import Head, match, matching_size


@dataclass
class TreeClassifierOutput(ModelOutput):
    """`logits` is `[batch, labels]`. `node_logits`, on request, is `[batch, nodes, labels]` with zeros for padding."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    node_logits: Tensor | None = None


class _Encoded(NamedTuple):
    forest: Forest
    words: Words
    positions: Tensor | None
    exact_match: Tensor | None
    states: Tensor
    texts: Tensor
    """`[batch, texts in a row, channels]`."""
    subtrees: Tensor | None


class QuasiTreeModel(SentencePreTrainedModel):
    """A state for each node, and a vector for each row: the text's, or a pair's matching vector."""

    config_class = QuasiTreeConfig
    _auto_class = "AutoModel"
    _keys_to_ignore_on_load_unexpected = [r"^head\.", r"^linear_path\."]

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        self.inputs = TreeInputs(config)
        self.encoder = TreeEncoder(self.inputs.size, config)
        self.pooling = None
        if config.pooling == "weighted":
            self.pooling = TextPooling(self.inputs.words.size, config.hidden_size, config.sentence_size)
        text_size = self.pooling.size if self.pooling else config.hidden_size * count_slots(config)
        self.pooled_size = matching_size(text_size, config.matching) if config.pairs else text_size
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        parents: Tensor | None = None,
        word_positions: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        exact_match: Tensor | None = None,
        relation_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        vocabulary_id: Tensor | None = None,
        piece_ids: Tensor | None = None,
        character_ids: Tensor | None = None,
    ) -> BaseModelOutputWithPooling:
        """Takes what `QuasiTreeTokenizer` gives: fields of `[batch, nodes]`, padded on the right.

        With weighted pooling, the `pooler_output` of a single text is its sentence embedding, of length 1.
        """
        batch = Batch(
            *(input_ids, inputs_embeds, piece_ids, character_ids, attention_mask),
            *(token_type_ids, exact_match, vocabulary_id, parents, word_positions, relation_ids),
        )
        encoded = self._encode(batch)
        pooled = match(encoded.texts, self.config.matching)
        if self.pooling and not self.config.pairs:
            pooled = pooled[:, : self.config.sentence_size] / EMBEDDING_LENGTH
        return BaseModelOutputWithPooling(last_hidden_state=encoded.forest.unpack(encoded.states), pooler_output=pooled)

    def _encode(self, batch: Batch, *, all_nodes: bool = False) -> _Encoded:
        config, sides = self.config, batch.token_type_ids
        needed = {
            "parents": True,
            "attention_mask": False,
            "word_positions": config.word_window or config.linear_buckets,
            "token_type_ids": config.pairs,
            "exact_match": config.exact_match_size or (config.pairs and config.linear_buckets),
            "relation_ids": config.uses_relations,
        }
        ids = self._read(batch, needed)
        if not config.pairs and sides is not None:
            problem = "This model reads single texts, but token_type_ids marks a pair. Train with pairs=True for those."
            require(sides == 0, problem)
        binary = config.tree == "constituency"
        forest = Forest(batch.parents, batch.attention_mask, sides if config.pairs else None, binary=binary)
        words = Words(forest.pack(ids), *pack_all(forest, batch.piece_ids, batch.character_ids))
        positions, matches, relations = pack_all(forest, batch.word_positions, batch.exact_match, batch.relation_ids)

        vectors, inputs = self.inputs(words, forest, positions, matches, relations)
        states = self.encoder(inputs, forest)
        if config.word_window:
            states = states + inputs.vectors
        if self.pooling:
            texts = self.pooling(vectors, states, forest)
            subtrees = self.pooling(vectors, states, forest, subtrees=True) if all_nodes else None
        else:
            subtrees = pool_subtrees(states, forest, config, positions, all_nodes=all_nodes)
            texts = forest.mean_of_roots(subtrees.index_select(0, forest.roots) if all_nodes else subtrees)
        return _Encoded(forest, words, positions, matches, states, texts, subtrees if all_nodes else None)


class QuasiTreeForSequenceClassification(SentencePreTrainedModel):
    """Classes or a score for each row. For single texts, the same head also classifies every node's phrase."""

    config_class = QuasiTreeConfig
    _auto_class = "AutoModelForSequenceClassification"

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        self.model = QuasiTreeModel(config)
        self.head = Head(self.model.pooled_size, config)
        self.linear_path = make_linear_path(config)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        parents: Tensor | None = None,
        word_positions: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        exact_match: Tensor | None = None,
        relation_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        node_labels: Tensor | None = None,
        output_node_logits: bool = False,
        vocabulary_id: Tensor | None = None,
        piece_ids: Tensor | None = None,
        character_ids: Tensor | None = None,
    ) -> TreeClassifierOutput:
        """Takes what `QuasiTreeTokenizer` gives, and:

        Args:
            labels: Each row's class or score, `[batch]`, or its several labels, `[batch, labels]`.
            node_labels: `[batch, nodes]`: each phrase's class, or -100. The loss is then the mean over those nodes,
                plus `config.text_loss_weight` times the loss on `labels`.
            output_node_logits: Whether to return `node_logits`. The linear path has no part in them.
        """
        batch = Batch(
            *(input_ids, inputs_embeds, piece_ids, character_ids, attention_mask),
            *(token_type_ids, exact_match, vocabulary_id, parents, word_positions, relation_ids),
        )
        all_nodes = output_node_logits or node_labels is not None
        if all_nodes and self.config.pairs:
            raise ValueError("A pair model has no logits or labels for single nodes.")
        are_classes = self.head.task.kind == "classification"
        if node_labels is not None and not (are_classes and parents is not None and node_labels.shape == parents.shape):
            raise ValueError("node_labels must be classes, in the same shape as parents.")
        forest, words, positions, matches, _, texts, subtrees = self.model._encode(batch, all_nodes=all_nodes)
        linear = self.linear_path(words.characters, positions, matches, forest) if self.linear_path else None
        logits, loss = self.head(match(texts, self.config.matching), labels, linear)
        if subtrees is None:
            return TreeClassifierOutput(loss=loss, logits=logits)
        packed_labels = None if node_labels is None else forest.pack(node_labels.masked_fill(~forest.mask, -100))
        node_logits, node_loss = self.head(subtrees, packed_labels)
        if node_loss is not None:
            loss = node_loss if loss is None else node_loss + self.config.text_loss_weight * loss
        return TreeClassifierOutput(
            loss=loss, logits=logits, node_logits=forest.unpack(node_logits) if output_node_logits else None
        )
