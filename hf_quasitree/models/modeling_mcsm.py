"""MCSM, the multi-convolution self-interaction matching network (Chen, Li, Hong, Zhou and Zhang)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling, SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .configuration_mcsm import MCSMConfig
from .encoder_layers import Linear
from .encoder_mcsm import Block, Highway, WordFeatures
from .inputs_packing import Packing
from .modeling_base import SentencePreTrainedModel
from .modeling_heads import Head, match, matching_size


class MCSMModel(SentencePreTrainedModel):
    """A state for each word, and a matching vector for each pair, from the maximum and mean over each question."""

    config_class = MCSMConfig
    _auto_class = "AutoModel"
    _keys_to_ignore_on_load_unexpected = [r"^head\."]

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
    ) -> BaseModelOutputWithPooling:
        """Takes what `QuasiTreeTokenizer` gives for a pair. Words are in order, so `word_positions` is unused."""
        self._check_vocabulary(vocabulary_id)
        packing, states, pooled = self._encode(
            input_ids, attention_mask, token_type_ids, exact_match, phrase_ids, inputs_embeds
        )
        return BaseModelOutputWithPooling(last_hidden_state=packing.unpack(states), pooler_output=pooled)

    def _encode(
        self,
        input_ids: Tensor | None,
        attention_mask: Tensor | None,
        token_type_ids: Tensor | None,
        exact_match: Tensor | None,
        phrase_ids: Tensor | None,
        inputs_embeds: Tensor | None,
    ) -> tuple[Packing, Tensor, Tensor]:
        words = self._check_fields(
            input_ids,
            inputs_embeds,
            attention_mask=(attention_mask, False),
            token_type_ids=(token_type_ids, True),
            exact_match=(exact_match, self.config.exact_match_size),
            phrase_ids=(phrase_ids, self.config.phrase_size),
        )
        packing = Packing(words.new_ones(words.shape[:2]) if attention_mask is None else attention_mask, token_type_ids)
        states = self.highway(self.projection(self.inputs(words, packing, phrase_ids, exact_match)))
        for block in self.blocks:
            states = block(states, packing)
        questions = torch.cat([packing.pool(states, "max"), packing.pool(states, "mean")], dim=2)
        return packing, states, match(questions, self.config.matching)


class MCSMForSequenceClassification(SentencePreTrainedModel):
    """Classes or a score for each pair."""

    config_class = MCSMConfig
    _auto_class = "AutoModelForSequenceClassification"

    def __init__(self, config: MCSMConfig) -> None:
        super().__init__(config)
        self.model = MCSMModel(config)
        self.head = Head(self.model.pooled_size, config, dropout_decay=config.dropout_decay)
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
    ) -> SequenceClassifierOutput:
        """Takes what `QuasiTreeTokenizer` gives for a pair, and `labels`, `[batch]`: each pair's class or score."""
        self._check_vocabulary(vocabulary_id)
        *_, pooled = self.model._encode(
            input_ids, attention_mask, token_type_ids, exact_match, phrase_ids, inputs_embeds
        )
        logits, loss = self.head(pooled, labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)
