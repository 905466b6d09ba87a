"""The three things that the default run can start from. Each gives the run its vocabulary and its first weights."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from transformers import PreTrainedModel

from ..data.prepared_corpus import PreparedCorpus
from ..data.rare_words import texts_to_learn
from ..data.raw_corpus import RawCorpus
from ..distillation.bases import BASE, base_tokenizer, quick_base
from ..distillation.pieces import count_words
from ..distillation.teachers import EncoderTeacher
from ..encoder_names import has_sentence_embedding
from ..fitting.head_weights import start_head
from ..fitting.rows import some_rows
from ..models.modeling_quasitree import QuasiTreeModel
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..packaged import packaged_checkpoint
from ..planning.arguments import PIECES
from ..planning.plan import Plan
from ..serving.with_torch import TorchModel
from ..text.parser import Parser
from ..text.tree import TreeKind
from .fine_tuning import copy_checkpoint, copy_encoder

logger = logging.getLogger(__name__)

_QUICK_PIECES = 16_000


@dataclass(frozen=True)
class PackagedBase:
    """The English base that comes with the package."""

    plan: Plan

    def tokenizer(self, corpus: RawCorpus, *, pairs: bool) -> QuasiTreeTokenizer:
        pieces = QuasiTreeTokenizer.from_pretrained(packaged_checkpoint("base"))
        return _tokenizer_like(pieces, self.plan.data.tree, self.plan.data.parser or "builtin", pairs)

    def config_fields(self, tokenizer: QuasiTreeTokenizer) -> dict[str, Any]:
        """The fields that the model needs in order to take these weights."""
        return {"word_inputs": "open", "embedding_size": BASE["embedding_size"]}

    def load_weights(self, model: PreTrainedModel, prepared: PreparedCorpus) -> None:
        _start_from_base(model, QuasiTreeModel.from_pretrained(packaged_checkpoint("base")), prepared)


@dataclass(frozen=True)
class QuickBase:
    """A base that the run first distils from a sentence encoder, on the training texts. It serves other languages."""

    plan: Plan
    encoder: str

    @cached_property
    def teacher(self) -> EncoderTeacher:
        return EncoderTeacher(self.encoder, device=self.plan.training.device, bf16=self.plan.training.bf16)

    def tokenizer(self, corpus: RawCorpus, *, pairs: bool) -> QuasiTreeTokenizer:
        data = self.plan.data
        words = count_words(corpus.store.all_texts(corpus.splits["train"]), keep_rare_words=data.keep_rare_words)
        language = data.language or "en"
        pieces = base_tokenizer(self.teacher, words, self.plan.training, language=language, pieces=_QUICK_PIECES)
        return _tokenizer_like(pieces, data.tree, data.parser or "builtin", pairs)

    def config_fields(self, tokenizer: QuasiTreeTokenizer) -> dict[str, Any]:
        width = self.teacher.config.hidden_size
        fields = {"word_inputs": "open", "embedding_size": min(width, BASE["embedding_size"])}
        if tokenizer.tree:  # MCSM reads no trees, and has no sentence embedding.
            fields["sentence_size"] = width
        return fields

    def load_weights(self, model: PreTrainedModel, prepared: PreparedCorpus) -> None:
        logger.info(f"Learning this language's words from {self.teacher.name}.")
        tokenizer = _tokenizer_like(prepared.tokenizer, "dependency", "chain", pairs=False)
        texts = [text for row in texts_to_learn(some_rows(prepared.splits["train"])) for text in row]
        keep_rare_words = self.plan.data.keep_rare_words
        base = quick_base(self.teacher, tokenizer, texts, self.plan.training, keep_rare_words=keep_rare_words)
        _start_from_base(model, base, prepared)


@dataclass(frozen=True)
class OwnCheckpoint:
    """What `--model_name_or_path` names: a base of the user's own, or a trained model that began from a base."""

    plan: Plan
    checkpoint: TorchModel

    def tokenizer(self, corpus: RawCorpus, *, pairs: bool) -> QuasiTreeTokenizer:
        own = self.checkpoint.tokenizer
        pairs = pairs if self.checkpoint.is_base else own.pairs
        return _tokenizer_like(own, self.plan.data.tree, self.plan.data.parser or own._parser, pairs)

    def config_fields(self, tokenizer: QuasiTreeTokenizer) -> dict[str, Any]:
        return {}  # The plan has the checkpoint's fields already.

    def load_weights(self, model: PreTrainedModel, prepared: PreparedCorpus) -> None:
        if self.checkpoint.is_base:
            copy_encoder(model, self.checkpoint.model)
            start_head(TorchModel(model.eval(), prepared.tokenizer), prepared)
        else:
            copy_checkpoint(model, prepared.tokenizer, self.checkpoint)


def choose_base(plan: Plan) -> PackagedBase | QuickBase | OwnCheckpoint:
    if plan.checkpoint:
        return OwnCheckpoint(plan, plan.checkpoint)
    if plan.vectors == "base":
        return PackagedBase(plan)
    return QuickBase(plan, str(plan.vectors).removeprefix(PIECES))


def _start_from_base(model: PreTrainedModel, base: QuasiTreeModel, prepared: PreparedCorpus) -> None:
    """Copies the base's weights into `model` and, if it can, starts the head from a regression on its embeddings.

    A model with no sentence embedding, such as MCSM, takes only the base's word inputs.
    """
    copy_encoder(model, base, only_words=not has_sentence_embedding(vars(model.config)))
    start_head(TorchModel(model.eval(), prepared.tokenizer), prepared)


def _tokenizer_like(
    source: QuasiTreeTokenizer, tree: TreeKind | None, parser: str | Parser, pairs: bool
) -> QuasiTreeTokenizer:
    """A new tokenizer with the vocabulary and the language of `source`."""
    return QuasiTreeTokenizer(
        source.get_vocab(), tree=tree, parser=parser, language=source.language, pairs=pairs, open_words=True
    )
