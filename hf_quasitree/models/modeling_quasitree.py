"""The chain encoder and the tree encoders as Hugging Face models: alone, under a classifier's head, or as a tagger."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.utils import ModelOutput, can_return_tuple

from ..configuration.quasitree import QuasiTreeConfig
from ..encoder_names import CHAIN
from ..kernels.backend import require
from ..layers.chain import ChainEncoder, ChainInputs
from ..layers.head import make_head, match, matching_size
from ..layers.span_head import SpanHead
from ..layers.stack import TreeEncoder
from ..layers.subtree_pooling import SubtreePooling
from ..layers.text_pooling import EMBEDDING_LENGTH, TextPooling
from ..layers.tree_inputs import TreeInputs
from ..layers.tree_layer import NodeFields
from ..layers.words import Words, WordValues
from ..layouts.choosing import make_forest, make_packing
from ..layouts.packing import Packing
from ..migrations import RENAMED_WEIGHTS, upgrade_weight_name
from ..tasks.heads import heads_of
from ..tasks.spans import doubted
from ..text.padding import IGNORED
from .modeling_base import Batch, Encoded, SentenceClassifier, SentencePreTrainedModel, make_linear_path, pack_all
from .one_text import read_one_text, takes_short_cut

_INTENT_WEIGHT = 0.3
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


@dataclass
class TaggerOutput(ModelOutput):
    """`logits` is `[batch, words, tags]`, and `intent_logits` `[batch, intents]`."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    intent_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class _TreePreTrainedModel(SentencePreTrainedModel):
    config_class = QuasiTreeConfig
    _code_file = __file__

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """As for any model. Weights that an earlier format named otherwise get today's names, and are saved so."""
        loaded = super().from_pretrained(*args, **{"key_mapping": RENAMED_WEIGHTS, **kwargs})
        model = loaded[0] if kwargs.get("output_loading_info") else loaded
        model._weight_conversions = []  # Or transformers would rename them back when it saves.
        return loaded

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        """`Trainer` resumes through this method, perhaps from a run of an earlier format."""
        renamed = {upgrade_weight_name(name): weight for name, weight in state_dict.items()}
        return super().load_state_dict(renamed, *args, **kwargs)

    def _add_files(self, folder: Path) -> None:
        """Also tells Sentence Transformers to take `pooler_output`. It would otherwise average the nodes' states."""
        super()._add_files(folder)
        if not self.config.pairs:
            for name, content in SENTENCE_TRANSFORMERS_FILES.items():
                (folder / name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


class QuasiTreeModel(_TreePreTrainedModel):
    """A state for each node, and a vector for each row: the text's, or a pair's matching vector."""

    _keys_to_ignore_on_load_unexpected = [r"^head\.", r"^span_head\.", r"^linear_path\."]
    inputs: ChainInputs | TreeInputs
    encoder: ChainEncoder | TreeEncoder
    pooling: TextPooling | SubtreePooling

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        config.check_combination()  # `from_pretrained` may have assigned fields since the config was made.
        if config.encoder == CHAIN:
            self.inputs = ChainInputs(config)
            self.encoder = ChainEncoder(config)
        else:
            self.inputs = TreeInputs(config)
            self.encoder = TreeEncoder(self.inputs.size, config)
        if config.pooling == "weighted":
            self.pooling = TextPooling(self.inputs.words.size, config.hidden_size, config.sentence_size)
        else:
            self.pooling = SubtreePooling(config)
        self.pooled_size = matching_size(self.pooling.size, config.matching) if config.pairs else self.pooling.size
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
        shape_ids: Tensor | None = None,
    ) -> BaseModelOutputWithPooling:
        """Takes what `QuasiTreeTokenizer` gives: fields of `[batch, nodes]`, padded on the right.

        With weighted pooling, the `pooler_output` of a single text is its sentence embedding, of length 1.
        `hidden_states` are the first layer's input and the states after each layer. There are no attentions.
        `shape_ids` are only for a tagger's head.
        """
        batch = Batch(
            input_ids=input_ids,
            inputs_embeds=inputs_embeds,
            piece_ids=piece_ids,
            character_ids=character_ids,
            attention_mask=attention_mask,
            vocabulary_id=vocabulary_id,
            parents=parents,
            word_positions=word_positions,
            token_type_ids=token_type_ids,
            exact_match=exact_match,
            relation_ids=relation_ids,
        )
        self._check(batch)
        packing = self.pack(batch)
        encoded = self.read_texts(self.read_words(batch.spelling(packing)), batch, packing)
        return BaseModelOutputWithPooling(
            last_hidden_state=packing.unpack(encoded.layers[-1]),
            pooler_output=self.embed(encoded.features),
            hidden_states=self._hidden_states(encoded, packing, output_hidden_states),
        )

    def _check(self, batch: Batch, *, all_nodes: bool = False) -> None:
        config = self.config
        needed = {
            "parents": all_nodes or config.encoder != CHAIN,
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

    def pack(self, batch: Batch, *, all_nodes: bool = False) -> Packing:
        """The batch's layout. The chain encoder needs the trees only to pool each node's phrase."""
        sides = batch.token_type_ids if self.config.pairs else None
        if self.config.encoder != CHAIN or all_nodes:
            return make_forest(batch.parents, batch.attention_mask, sides, binary=self.config.tree == "constituency")
        if batch.attention_mask is None:
            return make_packing(torch.ones_like(batch.piece_ids[..., 0]), sides)
        return make_packing(batch.attention_mask, sides)

    def read_words(self, words: Words) -> WordValues:
        return self.inputs.read_words(words)

    def read_texts(self, words: WordValues, batch: Batch, packing: Packing, *, all_nodes: bool = False) -> Encoded:
        fields = NodeFields(*pack_all(packing, batch.word_positions, batch.exact_match, batch.relation_ids))
        vectors, inputs = self.inputs(words, fields, packing)
        states = self.encoder(inputs, packing)
        texts, subtrees = self.pooling(vectors, states[-1], fields.positions, packing, all_nodes=all_nodes)
        return Encoded([inputs.vectors, *states], texts, match(texts, self.config.matching), subtrees)

    def embed(self, features: Tensor) -> Tensor:
        """The `pooler_output`."""
        has_embedding = isinstance(self.pooling, TextPooling) and not self.config.pairs
        return features[:, : self.config.sentence_size] / EMBEDDING_LENGTH if has_embedding else features

    def word_positions(self, batch: Batch, packing: Packing) -> Tensor:
        return packing.pack(batch.word_positions)


class QuasiTreeForSequenceClassification(_TreePreTrainedModel, SentenceClassifier):
    """Classes, several labels or a score for each row. For single texts, the head also classifies every node's phrase.

    From a tagger's checkpoint, it gives the intents.
    """

    _keys_to_ignore_on_load_unexpected = [r"^span_head\."]

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        if config.tags_words and config.intents and "O" in config.id2label.values():
            config.update(heads_of(vars(config)).task.config_fields())
        config.update({"tags_words": False, "intents": None})
        self.model = QuasiTreeModel(config)
        self.head = make_head(self.model.pooled_size, config)
        self.linear_path = make_linear_path(self.head)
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
        shape_ids: Tensor | None = None,
    ) -> TreeClassifierOutput:
        """Takes what `QuasiTreeTokenizer` gives, and:

        Args:
            labels: Each row's class or score, `[batch]`, or its several labels, `[batch, labels]`.
            node_labels: `[batch, nodes]`: each phrase's class, or -100. The loss is then the mean over those nodes,
                plus `config.text_loss_weight` times the loss on `labels`.
            output_node_logits: Whether to return `node_logits`. The linear path has no part in them.
        """
        batch = Batch(
            input_ids=input_ids,
            inputs_embeds=inputs_embeds,
            piece_ids=piece_ids,
            character_ids=character_ids,
            attention_mask=attention_mask,
            vocabulary_id=vocabulary_id,
            parents=parents,
            word_positions=word_positions,
            token_type_ids=token_type_ids,
            exact_match=exact_match,
            relation_ids=relation_ids,
        )
        all_nodes = output_node_logits or node_labels is not None
        self.model._check(batch, all_nodes=all_nodes)
        if all_nodes and self.config.pairs:
            raise ValueError("A pair model has no logits or labels for single nodes.")
        if node_labels is not None:
            self.head.check_node_labels(node_labels, batch.parents)
        wants_states = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        if not (all_nodes or wants_states) and takes_short_cut(self, batch):
            features, linear_logits = read_one_text(self, batch)
            logits, loss = self.head(features, labels, linear_logits)
            return TreeClassifierOutput(loss=loss, logits=logits)

        packing = self.model.pack(batch, all_nodes=all_nodes)
        words = batch.spelling(packing)
        encoded = self.model.read_texts(self.model.read_words(words), batch, packing, all_nodes=all_nodes)
        linear_logits = self._linear_logits(words, batch, packing)
        readable = self._readable_margins(words, packing)
        logits, loss = self.classify(encoded, linear_logits, readable, batch, packing, labels)

        node_logits = None
        if all_nodes:
            packed_labels = (
                None if node_labels is None else packing.pack(node_labels.masked_fill(~packing.mask, IGNORED))
            )
            by_node, node_loss = self.head(encoded.subtrees, packed_labels)
            if node_loss is not None:
                loss = node_loss if loss is None else node_loss + self.config.text_loss_weight * loss
            node_logits = packing.unpack(by_node) if output_node_logits else None
        hidden_states = self._hidden_states(encoded, packing, output_hidden_states)
        return TreeClassifierOutput(loss=loss, logits=logits, node_logits=node_logits, hidden_states=hidden_states)

    forward.__signature__ = inspect.signature(forward)  # A pipeline asks at every call. This saves it a twentieth.


class QuasiTreeForTokenClassification(_TreePreTrainedModel, SentenceClassifier):
    """A tag for each word and, with `config.intents`, a class for the whole text. It starts from a base."""

    _keys_to_ignore_on_load_unexpected = [r"^head\.", r"^linear_path\."]

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        if config.pooling != "weighted" or config.tree != "dependency" or config.pairs:
            raise ValueError("A tagger needs the shape of a base. Start from one, or from a model that did.")
        config.tags_words = True
        self.model = QuasiTreeModel(config)
        self.span_head = SpanHead(self.model.pooled_size, config)
        if config.intents:
            self.head = make_head(self.model.pooled_size, config)
            self.linear_path = make_linear_path(self.head)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        parents: Tensor | None = None,
        word_positions: Tensor | None = None,
        piece_ids: Tensor | None = None,
        character_ids: Tensor | None = None,
        shape_ids: Tensor | None = None,
        vocabulary_id: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        intent_labels: Tensor | None = None,
        first_piece_ids: Tensor | None = None,
        valid_tags: bool = True,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> TaggerOutput:
        """Takes what `QuasiTreeTokenizer` gives, and:

        Args:
            labels: `[batch, words]`: each word's tag, or -100.
            intent_labels: `[batch]`: each text's intent, or -100. Their loss is added.
            first_piece_ids: What the tokenizer gives a pipeline in place of `input_ids`.
            valid_tags: Outside training, lift the logits of the likeliest valid tags, so that an `argmax` finds them.
        """
        batch = Batch(
            input_ids=input_ids if first_piece_ids is None else first_piece_ids,
            inputs_embeds=inputs_embeds,
            piece_ids=piece_ids,
            character_ids=character_ids,
            attention_mask=attention_mask,
            vocabulary_id=vocabulary_id,
            parents=parents,
            word_positions=word_positions,
        )
        self.model._check(batch)
        packing = self.model.pack(batch)
        words = batch.spelling(packing)
        encoded = self.model.read_texts(self.model.read_words(words), batch, packing)

        (shapes,) = pack_all(packing, shape_ids)
        logits = self.span_head(encoded.layers[-1], encoded.features, shapes, packing)
        losses = [] if labels is None else [self.span_head.loss(logits, labels, packing.mask)]
        readable = self._readable_margins(words, packing)
        if readable is not None:
            logits = doubted(logits, readable[..., None], torch)
        if valid_tags and not self.training:
            logits = self.span_head.lift_valid_tags(logits, packing.lengths)

        intent_logits = None
        if self.config.intents:
            linear_logits = self._linear_logits(words, batch, packing)
            intent_logits, intent_loss = self.classify(encoded, linear_logits, readable, batch, packing, intent_labels)
            if intent_loss is not None:
                losses.append(_INTENT_WEIGHT * intent_loss)
        return TaggerOutput(
            loss=torch.stack(losses).sum() if losses else None,
            logits=logits,
            intent_logits=intent_logits,
            hidden_states=self._hidden_states(encoded, packing, output_hidden_states),
        )
