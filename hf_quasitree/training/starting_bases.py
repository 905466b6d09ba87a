"""The two things that the default run can start from. Each gives the run its vocabulary and its first weights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from transformers import PreTrainedModel

from ..data.prepared_corpus import PreparedCorpus
from ..encoder_names import has_sentence_embedding
from ..fitting.head_weights import start_head
from ..layers.basic import Embedding
from ..models.modeling_quasitree import QuasiTreeModel
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..packaged import packaged_checkpoint
from ..planning.plan import Plan
from ..serving.with_torch import TorchModel
from ..text.special_tokens import PAD_ID
from .fine_tuning import copy_checkpoint, copy_encoder


@dataclass(frozen=True)
class PackagedBase:
    """The base that comes with the package."""

    plan: Plan

    @cached_property
    def tokenizer(self) -> QuasiTreeTokenizer:
        return QuasiTreeTokenizer.from_pretrained(packaged_checkpoint("base"))

    @property
    def parser(self) -> str:
        return self.plan.data.parser or "builtin"

    def config_fields(self, tokenizer: QuasiTreeTokenizer) -> dict[str, Any]:
        """The fields that the model needs in order to take these weights."""
        base = QuasiTreeModel.config_class.from_pretrained(packaged_checkpoint("base"))
        fields = {"word_inputs": "open", "embedding_size": base.embedding_size}
        if has_sentence_embedding(self.plan.config):
            fields["sentence_size"] = base.sentence_size
        if not self._has_the_pieces_of(tokenizer):
            return fields | {"table_bits": 32, "table_rows": 0}
        return fields | {"table_bits": base.table_bits, "table_rows": base.table_rows}

    def load_weights(self, model: PreTrainedModel, prepared: PreparedCorpus) -> None:
        """A model with no sentence embedding, such as MCSM, takes only the base's word inputs."""
        base = QuasiTreeModel.from_pretrained(packaged_checkpoint("base"))
        if not self._has_the_pieces_of(prepared.tokenizer):
            base.set_input_embeddings(self._table_for(prepared.tokenizer, base))
            base.config.table_bits = 32
        copy_encoder(model, base, only_words=not has_sentence_embedding(vars(model.config)))
        start_head(TorchModel(model.eval(), prepared.tokenizer), prepared)

    def _has_the_pieces_of(self, tokenizer: QuasiTreeTokenizer) -> bool:
        """It lacks those of data that was prepared, or of a run that was begun, with the base of an earlier release."""
        ours = self.tokenizer._vocabulary.ids
        return tokenizer._vocabulary.ids == ours

    def _table_for(self, tokenizer: QuasiTreeTokenizer, base: QuasiTreeModel) -> Embedding:
        """For each of the tokenizer's pieces, the sum of the base's own pieces that spell it."""
        tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
        own = tokenizer._vocabulary.ids
        spelled = [self.tokenizer._vocabulary.pieces(token) if token in own else [PAD_ID] for token in tokens]
        pieces = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, spelled)), batch_first=True)
        return Embedding.from_pretrained(base.get_input_embeddings()(pieces).sum(1))


@dataclass(frozen=True)
class OwnCheckpoint:
    """What `--model_name_or_path` names: a base of the user's own, or a trained model that began from a base."""

    plan: Plan
    checkpoint: TorchModel

    @property
    def tokenizer(self) -> QuasiTreeTokenizer:
        return self.checkpoint.tokenizer

    @property
    def parser(self) -> Any:
        return self.plan.data.parser or self.tokenizer._parser

    def config_fields(self, tokenizer: QuasiTreeTokenizer) -> dict[str, Any]:
        return {}  # The plan has the checkpoint's fields already.

    def load_weights(self, model: PreTrainedModel, prepared: PreparedCorpus) -> None:
        if self.checkpoint.is_base:
            copy_encoder(model, self.checkpoint.model)
            start_head(TorchModel(model.eval(), prepared.tokenizer), prepared)
        else:
            copy_checkpoint(model, prepared.tokenizer, self.checkpoint)


def choose_base(plan: Plan) -> PackagedBase | OwnCheckpoint:
    return OwnCheckpoint(plan, plan.checkpoint) if plan.checkpoint else PackagedBase(plan)
