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
from .inputs_forest import Forest
from .inputs_tree import TreeInputs
from .modeling_base import SentencePreTrainedModel
from .modeling_heads import Head, match, matching_size


@dataclass
class TreeClassifierOutput(ModelOutput):
    """`logits` is `[batch, labels]`. `node_logits`, on request, is `[batch, nodes, labels]` with zeros for padding."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    node_logits: Tensor | None = None


class _Encoded(NamedTuple):
    forest: Forest
    states: Tensor
    pooled: Tensor
    subtrees: Tensor | None


class QuasiTreeModel(SentencePreTrainedModel):
    """A state for each node, and a vector for each row: the mean over its sentences, or a pair's matching vector."""

    config_class = QuasiTreeConfig
    _auto_class = "AutoModel"
    _keys_to_ignore_on_load_unexpected = [r"^head\."]

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        self.inputs = TreeInputs(config)
        self.encoder = TreeEncoder(self.inputs.size, config)
        text_size = config.hidden_size * count_slots(config)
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
    ) -> BaseModelOutputWithPooling:
        """Takes what `QuasiTreeTokenizer` gives: fields of `[batch, nodes]`, padded on the right."""
        self._check_vocabulary(vocabulary_id)
        forest, states, pooled, _ = self._encode(
            input_ids, attention_mask, parents, word_positions, token_type_ids, exact_match, relation_ids, inputs_embeds
        )
        return BaseModelOutputWithPooling(last_hidden_state=forest.unpack(states), pooler_output=pooled)

    def _encode(
        self,
        input_ids: Tensor | None,
        attention_mask: Tensor | None,
        parents: Tensor | None,
        word_positions: Tensor | None,
        token_type_ids: Tensor | None,
        exact_match: Tensor | None,
        relation_ids: Tensor | None,
        inputs_embeds: Tensor | None,
        *,
        all_nodes: bool = False,
    ) -> _Encoded:
        config = self.config
        words = self._check_fields(
            input_ids,
            inputs_embeds,
            parents=(parents, True),
            attention_mask=(attention_mask, False),
            word_positions=(word_positions, False),
            token_type_ids=(token_type_ids, config.pairs),
            exact_match=(exact_match, config.exact_match_size),
            relation_ids=(relation_ids, config.uses_relations),
        )
        assert parents is not None
        if not config.pairs and token_type_ids is not None and token_type_ids.is_cpu and token_type_ids.any():
            raise ValueError(
                "This model reads single texts, but token_type_ids marks a pair. Train with pairs=True for those."
            )
        forest = Forest(
            parents, attention_mask, token_type_ids if config.pairs else None, binary=config.tree == "constituency"
        )
        positions, matches, relations = (
            None if field is None else forest.pack(field) for field in (word_positions, exact_match, relation_ids)
        )
        states = self.encoder(self.inputs(forest.pack(words), forest, matches, relations), forest)
        subtrees = pool_subtrees(states, forest, config, positions, all_nodes=all_nodes)
        texts = forest.mean_of_roots(subtrees.index_select(0, forest.roots) if all_nodes else subtrees)
        return _Encoded(forest, states, match(texts, config.matching), subtrees if all_nodes else None)


class QuasiTreeForSequenceClassification(SentencePreTrainedModel):
    """Classes or a score for each row. For single texts, the same head also classifies every node's phrase."""

    config_class = QuasiTreeConfig
    _auto_class = "AutoModelForSequenceClassification"

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        self.model = QuasiTreeModel(config)
        self.head = Head(self.model.pooled_size, config)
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
    ) -> TreeClassifierOutput:
        """Takes what `QuasiTreeTokenizer` gives, and:

        Args:
            labels: `[batch]`: each row's class or score.
            node_labels: `[batch, nodes]`: each phrase's class, or -100. The loss is then the mean over those nodes,
                plus `config.text_loss_weight` times the loss on `labels`.
            output_node_logits: Whether to return `node_logits`.
        """
        self._check_vocabulary(vocabulary_id)
        all_nodes = output_node_logits or node_labels is not None
        if all_nodes and self.config.pairs:
            raise ValueError("A pair model has no logits or labels for single nodes.")
        if node_labels is not None and (self.head.is_score or parents is None or node_labels.shape != parents.shape):
            raise ValueError("node_labels must be classes, in the same shape as parents.")
        forest, _, pooled, subtrees = self.model._encode(
            *(
                input_ids,
                attention_mask,
                parents,
                word_positions,
                token_type_ids,
                exact_match,
                relation_ids,
                inputs_embeds,
            ),
            all_nodes=all_nodes,
        )
        logits, loss = self.head(pooled, labels)
        if subtrees is None:
            return TreeClassifierOutput(loss=loss, logits=logits)
        packed_labels = None if node_labels is None else forest.pack(node_labels.masked_fill(~forest.mask, -100))
        node_logits, node_loss = self.head(subtrees, packed_labels)
        if node_loss is not None:
            loss = node_loss if loss is None else node_loss + self.config.text_loss_weight * loss
        return TreeClassifierOutput(
            loss=loss, logits=logits, node_logits=forest.unpack(node_logits) if output_node_logits else None
        )
