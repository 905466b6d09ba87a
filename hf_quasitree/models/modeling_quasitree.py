"""Models over syntax trees: Quasi-TreeLSTM, Tree-LSTM and TBCNN, behind the same classes and heads."""

from __future__ import annotations

import inspect
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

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
from .modeling_base import (
    Batch,
    SentenceClassifier,
    SentencePreTrainedModel,
    make_linear_path,
    pack_all,
    plain_modules,
    unpack_all,
)
from .modeling_heads import Head, match, matching_size
from .modeling_linear_path import LinearPath
from .modeling_one_text import OneText, encode_one_text

_MANY_NODES = 128  # From here on, finding the repeated words of a batch saves more than it costs.
SENTENCE_TRANSFORMERS_FILES = {
    "modules.json": [{"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}],
    "sentence_bert_config.json": {
        "modality_config": {"text": {"method": "forward", "method_output_name": "pooler_output"}},
        "module_output_name": "sentence_embedding",
    },
}


@dataclass
class TreeClassifierOutput(ModelOutput):
    """`logits` is `[batch, labels]`. `node_logits`, on request, is `[batch, nodes, labels]` with zeros for padding."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    node_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class _Encoded(NamedTuple):
    forest: Forest
    words: Words
    positions: Tensor | None
    exact_match: Tensor | None
    layers: list[Tensor]
    """The first layer's input, and the states after each layer."""
    texts: Tensor
    """`[batch, texts in a row, channels]`."""
    subtrees: Tensor | None


class _TreePreTrainedModel(SentencePreTrainedModel):
    config_class = QuasiTreeConfig

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, *args: Any, **kwargs: Any) -> None:
        """Also tells Sentence Transformers to take `pooler_output`. It would otherwise average the nodes' states."""
        super().save_pretrained(save_directory, is_main_process, *args, **kwargs)
        if is_main_process and not self.config.pairs:
            for name, content in SENTENCE_TRANSFORMERS_FILES.items():
                Path(save_directory, name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


class QuasiTreeModel(_TreePreTrainedModel):
    """A state for each node, and a vector for each row: the text's, or a pair's matching vector."""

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
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> BaseModelOutputWithPooling:
        """Takes what `QuasiTreeTokenizer` gives: fields of `[batch, nodes]`, padded on the right.

        With weighted pooling, the `pooler_output` of a single text is its sentence embedding, of length 1.
        `hidden_states` are the first layer's input and the states after each layer. There are no attentions.
        """
        batch = Batch(
            *(input_ids, inputs_embeds, piece_ids, character_ids, attention_mask),
            *(token_type_ids, exact_match, vocabulary_id, parents, word_positions, relation_ids),
        )
        self._check(batch)
        wants_layers, hidden_states = self._wants_hidden_states(output_hidden_states), None
        if not wants_layers and (one := self._encode_one_text(batch)):
            states, pooled = one.states, one.features
        else:
            encoded = self._encode(batch)
            states, pooled = encoded.forest.unpack(encoded.layers[-1]), match(encoded.texts, self.config.matching)
            hidden_states = unpack_all(encoded.forest, encoded.layers) if wants_layers else None
        if self.pooling and not self.config.pairs:
            pooled = pooled[:, : self.config.sentence_size] / EMBEDDING_LENGTH
        return BaseModelOutputWithPooling(last_hidden_state=states, pooler_output=pooled, hidden_states=hidden_states)

    def _check(self, batch: Batch) -> None:
        config = self.config
        needed = {
            "parents": True,
            "attention_mask": False,
            "word_positions": config.word_window or config.linear_buckets,
            "token_type_ids": config.pairs,
            "exact_match": config.exact_match_size or (config.pairs and config.linear_buckets),
            "relation_ids": config.uses_relations,
        }
        self._check_fields(batch, needed)
        if batch.token_type_ids is not None and not config.pairs:
            problem = "This model reads single texts, but token_type_ids marks a pair. Train with pairs=True for those."
            require(batch.token_type_ids == 0, problem)

    def _encode_one_text(self, batch: Batch, linear_path: LinearPath | None = None) -> OneText | None:
        """A shortcut to `_encode`, where one serves."""
        if batch.input_ids is None or (modules := plain_modules(self, batch.input_ids.device)) is None:
            return None
        if linear_path is not None and plain_modules(linear_path, batch.input_ids.device) is None:
            return None
        return encode_one_text(self, modules, batch, linear_path)

    def _encode(self, batch: Batch, *, all_nodes: bool = False) -> _Encoded:
        config = self.config
        sides, binary = batch.token_type_ids if config.pairs else None, config.tree == "constituency"
        forest = Forest(batch.parents, batch.attention_mask, sides, binary=binary)
        words = Words(*pack_all(forest, batch.words, batch.piece_ids, batch.character_ids))
        positions, matches, relations = pack_all(forest, batch.word_positions, batch.exact_match, batch.relation_ids)
        are_open_ids = config.word_inputs == "open" and batch.input_ids is not None
        if are_open_ids and not config.pairs and plain_modules(self, forest.device) and forest.size >= _MANY_NODES:
            words = words.without_repeats()

        vectors, inputs = self.inputs(words, forest, positions, matches, relations)
        layers = [inputs.vectors]
        states = self.encoder(inputs, forest, layers)
        if config.word_window:
            states = states + inputs.vectors
        if self.pooling:
            texts = self.pooling(vectors, states, forest)
            subtrees = self.pooling(vectors, states, forest, subtrees=True) if all_nodes else None
        else:
            subtrees = pool_subtrees(states, forest, config, positions, all_nodes=all_nodes)
            texts = forest.mean_of_roots(subtrees.index_select(0, forest.roots) if all_nodes else subtrees)
        return _Encoded(forest, words, positions, matches, [*layers, states], texts, subtrees if all_nodes else None)


class QuasiTreeForSequenceClassification(_TreePreTrainedModel, SentenceClassifier):
    """Classes or a score for each row. For single texts, the same head also classifies every node's phrase."""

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
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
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
        self.model._check(batch)
        all_nodes = output_node_logits or node_labels is not None
        wants_layers = self._wants_hidden_states(output_hidden_states)
        if not (all_nodes or wants_layers) and (one := self.model._encode_one_text(batch, self.linear_path)):
            logits, loss = self.head(one.features, labels, one.linear_logits)
            return TreeClassifierOutput(loss=loss, logits=logits)
        if all_nodes and self.config.pairs:
            raise ValueError("A pair model has no logits or labels for single nodes.")
        are_classes = self.head.task.kind == "classification"
        if node_labels is not None and not (are_classes and node_labels.shape == batch.parents.shape):
            raise ValueError("node_labels must be classes, in the same shape as parents.")

        forest, words, positions, matches, layers, texts, subtrees = self.model._encode(batch, all_nodes=all_nodes)
        linear = self.linear_path(words, positions, matches, forest) if self.linear_path else None
        logits, loss = self.head(match(texts, self.config.matching), labels, linear)
        node_logits = None
        if subtrees is not None:
            packed_labels = None if node_labels is None else forest.pack(node_labels.masked_fill(~forest.mask, -100))
            by_node, node_loss = self.head(subtrees, packed_labels)
            if node_loss is not None:
                loss = node_loss if loss is None else node_loss + self.config.text_loss_weight * loss
            node_logits = forest.unpack(by_node) if output_node_logits else None
        hidden_states = unpack_all(forest, layers) if wants_layers else None
        return TreeClassifierOutput(loss=loss, logits=logits, node_logits=node_logits, hidden_states=hidden_states)

    forward.__signature__ = inspect.signature(forward)  # A pipeline asks at every call. This saves it a twentieth.
