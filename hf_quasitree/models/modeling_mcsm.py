"""MCSM, the multi-convolution self-interaction matching network (Chen, Li, Hong, Zhou and Zhang)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling, SequenceClassifierOutput
from transformers.utils import can_return_tuple

from ..configuration.mcsm import MCSMConfig
from ..layers.basic import Linear
from ..layers.head import make_head, match, matching_size
from ..layers.mcsm_blocks import Block, Highway
from ..layers.mcsm_inputs import WordFeatures
from ..layers.words import Words, WordValues
from ..layouts.choosing import make_packing
from ..layouts.packing import Packing
from .modeling_base import (
    Batch,
    Encoded,
    SentenceClassifier,
    SentencePreTrainedModel,
    make_linear_path,
    pack_all,
)


class MCSMModel(SentencePreTrainedModel):
    """A state for each word, and a matching vector for each pair, from the maximum and mean over each question."""

    config_class = MCSMConfig
    _code_file = __file__
    _keys_to_ignore_on_load_unexpected = [r"^head\.", r"^linear_path\."]

    def __init__(self, config: MCSMConfig) -> None:
        super().__init__(config)
        self.inputs = WordFeatures(config)
        size = config.hidden_size or self.inputs.size
        self.projection = Linear(self.inputs.size, size) if config.hidden_size else nn.Identity()
        self.highway = Highway(size)
        self.blocks = nn.ModuleList(Block(size, config) for _ in range(config.num_hidden_layers))
        self.pooled_size = matching_size(2 * size, config.matching)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_positions: Tensor | None = None,
        exact_match: Tensor | None = None,
        phrase_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        vocabulary_id: Tensor | None = None,
        piece_ids: Tensor | None = None,
        character_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> BaseModelOutputWithPooling:
        """Takes what `QuasiTreeTokenizer` gives for a pair. Words are in order, so `word_positions` is unused."""
        batch = Batch(
            input_ids=input_ids,
            inputs_embeds=inputs_embeds,
            piece_ids=piece_ids,
            character_ids=character_ids,
            attention_mask=attention_mask,
            vocabulary_id=vocabulary_id,
            token_type_ids=token_type_ids,
            exact_match=exact_match,
            phrase_ids=phrase_ids,
        )
        self._check(batch)
        packing = self.pack(batch)
        encoded = self.read_texts(self.read_words(batch.spelling(packing)), batch, packing)
        return BaseModelOutputWithPooling(
            last_hidden_state=packing.unpack(encoded.layers[-1]),
            pooler_output=encoded.features,
            hidden_states=self._hidden_states(encoded, packing, output_hidden_states),
        )

    def _check(self, batch: Batch) -> None:
        config = self.config
        needed = {
            "attention_mask": False,
            "token_type_ids": True,
            "exact_match": config.exact_match_size or config.linear_buckets,
            "phrase_ids": config.phrase_size,
        }
        self._check_fields(batch, needed)

    def pack(self, batch: Batch) -> Packing:
        mask, sides = batch.attention_mask, batch.token_type_ids
        return make_packing(torch.ones_like(sides) if mask is None else mask, sides)

    def read_words(self, words: Words) -> WordValues:
        return WordValues(self.inputs.words(words))

    def read_texts(self, words: WordValues, batch: Batch, packing: Packing) -> Encoded:
        phrases, matches = pack_all(packing, batch.phrase_ids, batch.exact_match)
        layers = [self.highway(self.projection(self.inputs(words.vectors, packing, phrases, matches)))]
        for block in self.blocks:
            layers.append(block(layers[-1], packing))
        questions = torch.cat([packing.pool(layers[-1], "max"), packing.pool(layers[-1], "mean")], dim=2)
        return Encoded(layers, questions, match(questions, self.config.matching))

    def embed(self, features: Tensor) -> Tensor:
        return features

    def word_positions(self, batch: Batch, packing: Packing) -> Tensor:
        return packing.ranks + 1


class MCSMForSequenceClassification(SentenceClassifier):
    """Classes or a score for each pair."""

    config_class = MCSMConfig
    _code_file = __file__

    def __init__(self, config: MCSMConfig) -> None:
        super().__init__(config)
        self.model = MCSMModel(config)
        self.head = make_head(self.model.pooled_size, config, dropout_decay=config.dropout_decay)
        self.linear_path = make_linear_path(self.head)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_positions: Tensor | None = None,
        exact_match: Tensor | None = None,
        phrase_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        vocabulary_id: Tensor | None = None,
        piece_ids: Tensor | None = None,
        character_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> SequenceClassifierOutput:
        """Takes what `QuasiTreeTokenizer` gives for a pair, and `labels`, `[batch]`: each pair's class or score."""
        batch = Batch(
            input_ids=input_ids,
            inputs_embeds=inputs_embeds,
            piece_ids=piece_ids,
            character_ids=character_ids,
            attention_mask=attention_mask,
            vocabulary_id=vocabulary_id,
            token_type_ids=token_type_ids,
            exact_match=exact_match,
            phrase_ids=phrase_ids,
        )
        self.model._check(batch)
        packing = self.model.pack(batch)
        words = batch.spelling(packing)
        encoded = self.model.read_texts(self.model.read_words(words), batch, packing)
        linear_logits = self._linear_logits(words, batch, packing)
        readable = self._readable_margins(words, packing)
        logits, loss = self.classify(encoded, linear_logits, readable, batch, packing, labels)
        hidden_states = self._hidden_states(encoded, packing, output_hidden_states)
        return SequenceClassifierOutput(loss=loss, logits=logits, hidden_states=hidden_states)
