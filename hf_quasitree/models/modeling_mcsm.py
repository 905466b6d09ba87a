"""MCSM, the multi-convolution self-interaction matching network (Chen, Li, Hong, Zhou and Zhang)."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling, SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .configuration_mcsm import MCSMConfig
from .encoder_layers import Linear
from .encoder_mcsm import Block, Highway
from .inputs_mcsm import WordFeatures
from .inputs_packing import Packing
from .inputs_words import Words
from .modeling_base import Batch, SentenceClassifier, SentencePreTrainedModel, make_linear_path, pack_all, unpack_all
from .modeling_heads import Head, match, matching_size


class _Encoded(NamedTuple):
    packing: Packing
    words: Words
    exact_match: Tensor | None
    layers: list[Tensor]
    """The first block's input, and each block's output."""
    pooled: Tensor


class MCSMModel(SentencePreTrainedModel):
    """A state for each word, and a matching vector for each pair, from the maximum and mean over each question."""

    config_class = MCSMConfig
    _auto_class = "AutoModel"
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
            *(input_ids, inputs_embeds, piece_ids, character_ids, attention_mask),
            *(token_type_ids, exact_match, vocabulary_id),
            phrase_ids=phrase_ids,
        )
        packing, _, _, layers, pooled = self._encode(batch)
        return BaseModelOutputWithPooling(
            last_hidden_state=packing.unpack(layers[-1]),
            pooler_output=pooled,
            hidden_states=unpack_all(packing, layers) if self._wants_hidden_states(output_hidden_states) else None,
        )

    def _encode(self, batch: Batch) -> _Encoded:
        config, mask = self.config, batch.attention_mask
        needed = {
            "attention_mask": False,
            "token_type_ids": True,
            "exact_match": config.exact_match_size or config.linear_buckets,
            "phrase_ids": config.phrase_size,
        }
        self._check_fields(batch, needed)
        ids = batch.words
        packing = Packing(ids.new_ones(ids.shape[:2]) if mask is None else mask, batch.token_type_ids)
        words = Words(packing.pack(ids), *pack_all(packing, batch.piece_ids, batch.character_ids))
        phrases, matches = pack_all(packing, batch.phrase_ids, batch.exact_match)
        layers = [self.highway(self.projection(self.inputs(words, packing, phrases, matches)))]
        for block in self.blocks:
            layers.append(block(layers[-1], packing))
        questions = torch.cat([packing.pool(layers[-1], "max"), packing.pool(layers[-1], "mean")], dim=2)
        return _Encoded(packing, words, matches, layers, match(questions, config.matching))


class MCSMForSequenceClassification(SentenceClassifier):
    """Classes or a score for each pair."""

    config_class = MCSMConfig
    _auto_class = "AutoModelForSequenceClassification"

    def __init__(self, config: MCSMConfig) -> None:
        super().__init__(config)
        self.model = MCSMModel(config)
        self.head = Head(self.model.pooled_size, config, dropout_decay=config.dropout_decay)
        self.linear_path = make_linear_path(config)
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
            *(input_ids, inputs_embeds, piece_ids, character_ids, attention_mask),
            *(token_type_ids, exact_match, vocabulary_id),
            phrase_ids=phrase_ids,
        )
        packing, words, matches, layers, pooled = self.model._encode(batch)
        linear = self.linear_path(words, packing.ranks + 1, matches, packing) if self.linear_path else None
        logits, loss = self.head(pooled, labels, linear)
        hidden_states = unpack_all(packing, layers) if self._wants_hidden_states(output_hidden_states) else None
        return SequenceClassifierOutput(loss=loss, logits=logits, hidden_states=hidden_states)
