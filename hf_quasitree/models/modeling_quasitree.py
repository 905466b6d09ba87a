"""Models over syntax trees: Quasi-TreeLSTM, Tree-LSTM and TBCNN, behind the same classes and heads."""

from __future__ import annotations

import inspect
import json
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.utils import ModelOutput, can_return_tuple

from ..configuration.quasitree import QuasiTreeConfig
from ..kernels.backend import require
from ..layers.head import make_head, match, matching_size
from ..layers.stack import make_encoder
from ..layers.subtree_pooling import count_slots, pool_subtrees
from ..layers.tagging import TaggingHead, tagging_loss
from ..layers.text_pooling import EMBEDDING_LENGTH, TextPooling
from ..layers.tree_inputs import TreeInputs
from ..layers.words import Words, WordValues
from ..layouts.choosing import make_forest
from ..layouts.forest import Forest
from ..tasks.tags import Tags
from .modeling_base import (
    Batch,
    Encoded,
    SentenceClassifier,
    SentencePreTrainedModel,
    make_linear_path,
    pack_all,
    unpack_all,
)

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

    def _add_files(self, folder: Path) -> None:
        """Also tells Sentence Transformers to take `pooler_output`. It would otherwise average the nodes' states."""
        super()._add_files(folder)
        if not self.config.pairs:
            for name, content in SENTENCE_TRANSFORMERS_FILES.items():
                (folder / name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


class QuasiTreeModel(_TreePreTrainedModel):
    """A state for each node, and a vector for each row: the text's, or a pair's matching vector."""

    _keys_to_ignore_on_load_unexpected = [r"^head\.", r"^linear_path\."]

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        self.inputs = TreeInputs(config)
        self.encoder = make_encoder(self.inputs.size, config)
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
        shape_ids: Tensor | None = None,
    ) -> BaseModelOutputWithPooling:
        """Takes what `QuasiTreeTokenizer` gives: fields of `[batch, nodes]`, padded on the right.

        With weighted pooling, the `pooler_output` of a single text is its sentence embedding, of length 1.
        `hidden_states` are the first layer's input and the states after each layer. There are no attentions.
        `shape_ids` are only for a tagger's head.
        """
        batch = Batch(
            *(input_ids, inputs_embeds, piece_ids, character_ids, attention_mask),
            *(token_type_ids, exact_match, vocabulary_id, parents, word_positions, relation_ids),
        )
        self._check(batch)
        forest = self.pack(batch)
        layers, features, *_ = self.read_texts(
            self.inputs.read_each_word_once(batch.spelling(forest), forest), batch, forest
        )
        return BaseModelOutputWithPooling(
            last_hidden_state=forest.unpack(layers[-1]),
            pooler_output=self.embed(features),
            hidden_states=unpack_all(forest, layers) if self._wants_hidden_states(output_hidden_states) else None,
        )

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

    def pack(self, batch: Batch) -> Forest:
        sides = batch.token_type_ids if self.config.pairs else None
        return make_forest(batch.parents, batch.attention_mask, sides, binary=self.config.tree == "constituency")

    def read_words(self, words: Words) -> WordValues:
        return self.inputs.read_words(words)

    def read_texts(self, words: WordValues, batch: Batch, forest: Forest, *, all_nodes: bool = False) -> Encoded:
        config = self.config
        positions, matches, relations = pack_all(forest, batch.word_positions, batch.exact_match, batch.relation_ids)
        vectors, inputs = self.inputs(words, forest, positions, matches, relations)
        *earlier, states = self.encoder(inputs, forest)
        if config.word_mlp_size:  # States lie within 1 and projections are normalised, so these weigh about alike.
            states = 2 * states + inputs.vectors / 2
        elif config.word_window:
            states = states + inputs.vectors
        if self.pooling:
            texts = self.pooling(vectors, states, forest)
            subtrees = self.pooling(vectors, states, forest, subtrees=True) if all_nodes else None
        else:
            subtrees = pool_subtrees(states, forest, config, positions, all_nodes=all_nodes)
            texts = forest.mean_of_roots(forest.at_roots(subtrees) if all_nodes else subtrees)
        return Encoded(
            [inputs.vectors, *earlier, states], match(texts, config.matching), subtrees if all_nodes else None, texts
        )

    def embed(self, features: Tensor) -> Tensor:
        """The `pooler_output`."""
        has_embedding = self.pooling and not self.config.pairs
        return features[:, : self.config.sentence_size] / EMBEDDING_LENGTH if has_embedding else features

    def word_positions(self, batch: Batch, forest: Forest) -> Tensor:
        return forest.pack(batch.word_positions)


class QuasiTreeForSequenceClassification(_TreePreTrainedModel, SentenceClassifier):
    """Classes or a score for each row. For single texts, the same head also classifies every node's phrase."""

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        config.tags_words = False
        self.model = QuasiTreeModel(config)
        self.head = make_head(self.model.pooled_size, config)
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
        forest, all_nodes = self.model.pack(batch), output_node_logits or node_labels is not None
        if all_nodes and self.config.pairs:
            raise ValueError("A pair model has no logits or labels for single nodes.")
        if node_labels is not None:
            self.head.check_node_labels(node_labels, batch.parents)

        words = batch.spelling(forest)
        values = self.model.inputs.read_each_word_once(words, forest)
        layers, features, subtrees, texts = self.model.read_texts(values, batch, forest, all_nodes=all_nodes)
        logits, loss = self.head(features, labels, self._linear_logits(words, batch, forest))
        logits, node_logits = self._for_copies(logits, texts, batch, forest), None
        if subtrees is not None:
            packed_labels = None if node_labels is None else forest.pack(node_labels.masked_fill(~forest.mask, -100))
            by_node, node_loss = self.head(subtrees, packed_labels)
            if node_loss is not None:
                loss = node_loss if loss is None else node_loss + self.config.text_loss_weight * loss
            node_logits = forest.unpack(by_node) if output_node_logits else None
        hidden_states = unpack_all(forest, layers) if self._wants_hidden_states(output_hidden_states) else None
        return TreeClassifierOutput(loss=loss, logits=logits, node_logits=node_logits, hidden_states=hidden_states)

    forward.__signature__ = inspect.signature(forward)  # A pipeline asks at every call. This saves it a twentieth.


class QuasiTreeForTokenClassification(_TreePreTrainedModel):
    """A tag for each word and, with `config.intents`, a class for the whole text. It starts from a base."""

    _keys_to_ignore_on_load_unexpected = [r"^head\.(output|centres)", r"^linear_path\."]

    def __init__(self, config: QuasiTreeConfig) -> None:
        super().__init__(config)
        if config.pooling != "weighted" or config.tree != "dependency" or config.pairs:
            raise ValueError("A tagger needs the shape of a base. Start from one, or from a model that did.")
        config.tags_words = True
        self.model = QuasiTreeModel(config)
        self.head = TaggingHead(self.model.pooled_size, config)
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
        ids = input_ids if first_piece_ids is None else first_piece_ids
        batch = Batch(
            *(ids, inputs_embeds, piece_ids, character_ids, attention_mask),
            *(None, None, vocabulary_id, parents, word_positions),
        )
        self.model._check(batch)
        forest = self.model.pack(batch)
        layers, features, *_ = self.model.read_texts(
            self.model.inputs.read_each_word_once(batch.spelling(forest), forest), batch, forest
        )
        by_word, intent_logits = self.head(layers[-1], features, *pack_all(forest, shape_ids), forest)
        logits, losses = forest.unpack(by_word), []
        if labels is not None:
            losses.append(tagging_loss(logits, labels, forest.mask, self._tags()))
        if intent_labels is not None and intent_logits is not None:
            entropy = F.cross_entropy(intent_logits, intent_labels, reduction="sum")
            losses.append(_INTENT_WEIGHT * entropy / (intent_labels >= 0).sum().clamp(min=1))
        return TaggerOutput(
            loss=torch.stack(losses).sum() if losses else None,
            logits=self._lift_valid_tags(logits, forest.lengths) if valid_tags and not self.training else logits,
            intent_logits=intent_logits,
            hidden_states=unpack_all(forest, layers) if self._wants_hidden_states(output_hidden_states) else None,
        )

    def _tags(self) -> Tags:
        return Tags.of([self.config.id2label[number] for number in range(self.config.num_labels)])

    def _lift_valid_tags(self, logits: Tensor, lengths: Tensor) -> Tensor:
        best = torch.from_numpy(self._tags().best(logits.detach().cpu().numpy(), lengths.cpu().numpy())).to(
            logits.device
        )
        lift = logits.amax(2, keepdim=True) + 1e-3
        is_overtaken = F.one_hot(best, logits.shape[2]).bool() & (logits.argmax(2) != best)[..., None]
        return torch.where(is_overtaken, lift, logits)
