"""What a run starts from: word vectors, the packaged base, a teacher's pieces, or a checkpoint."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from transformers import TrainingArguments

from ..configuration.base import CALIBRATION_FIELDS, own_fields
from ..data.arguments import DataArguments
from ..data.prepared_corpus import PreparedCorpus
from ..data.rare_words import texts_to_learn
from ..distillation.bases import BASE, base_tokenizer, quick_base
from ..distillation.pieces import count_words
from ..distillation.teachers import EncoderTeacher
from ..fitting.linear_path import some_rows, start_head
from ..models.modeling_base import SentenceClassifier
from ..models.modeling_quasitree import QuasiTreeModel
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..packaged import packaged_checkpoint
from ..papers.recipes import PIECES
from ..papers.vectors import narrow
from ..serving.with_torch import TorchModel
from ..text.parser import Parser
from ..text.tree import TreeKind
from .fine_tuning import copy_what_fits, load_checkpoint, load_encoder

logger = logging.getLogger(__name__)

Texts = Callable[[], Iterable[str]]
"""Gives the training texts, as often as it is called."""

_QUICK_PIECES = 16_000
_FITTED_ANEW = (
    "format_version",
    "score_mean",
    "score_deviation",
    "score_bins",
    "linear_buckets",
    "centres",
    "tags_words",
    "intents",
    "none_label",
    "same_label",
    "reranking",
    *CALIBRATION_FIELDS,
)
_LEFT_TO_THE_TASK = (
    *("pairs", "alignment", "exact_match_size", "matching", "classifier_hidden_size", "text_loss_weight"),
    *("unknown_word_rate", "embedding_dropout", "hidden_dropout", "output_dropout"),
)


class Start(ABC):
    """It gives a run its tokenizer and its first weights."""

    @property
    def open_words(self) -> bool:
        """Whether the model reads any word, by its pieces."""
        return True

    @property
    def earlier_tokenizer(self) -> QuasiTreeTokenizer | None:
        """One whose words, relations and parser are kept."""
        return None

    def fields(self, *, reads_trees: bool) -> dict[str, Any]:
        """The config fields that follow from it."""
        return {"word_inputs": "open", "embedding_size": BASE["embedding_size"]}

    def tokenizer(self, texts: Texts, data: DataArguments, *, pairs: bool) -> QuasiTreeTokenizer:
        """With `open_words`. Otherwise the words are counted as the data is prepared."""
        source = self._pieces(texts, data)
        return _open_tokenizer(source, data.tree, data.parser or "builtin", pairs)

    def _pieces(self, texts: Texts, data: DataArguments) -> QuasiTreeTokenizer:
        return QuasiTreeTokenizer.from_pretrained(packaged_checkpoint("base"))

    @abstractmethod
    def load_weights(self, model: SentenceClassifier, prepared: PreparedCorpus) -> None: ...


class FromVectors(Start):
    """Those that `--vectors` names, which come with the prepared data."""

    open_words = False

    def fields(self, *, reads_trees: bool) -> dict[str, Any]:
        return {}

    @torch.no_grad()
    def load_weights(self, model: SentenceClassifier, prepared: PreparedCorpus) -> None:
        """A narrower table gets the vectors' principal components."""
        if prepared.vectors is None:
            return
        table, vectors = model.get_input_embeddings().weight, torch.from_numpy(prepared.vectors)
        if table.shape[1] > vectors.shape[1]:
            raise ValueError(
                f"embedding_size is {table.shape[1]}, but the vectors are {vectors.shape[1]} wide. Lower it."
            )
        table.copy_(narrow(vectors, table.shape[1]))


class FromBase(Start):
    """The packaged one. A model of another shape takes only its words."""

    def load_weights(self, model: SentenceClassifier, prepared: PreparedCorpus) -> None:
        has_its_shape = getattr(model.config, "pooling", None) == BASE["pooling"]
        load_encoder(model, self._base(prepared), only_words=not has_its_shape)
        start_head(model, prepared)

    def _base(self, prepared: PreparedCorpus) -> QuasiTreeModel:
        return QuasiTreeModel.from_pretrained(packaged_checkpoint("base"))


@dataclass(frozen=True)
class FromPieces(FromBase):
    """A base that is first learned from a sentence encoder, on the training texts."""

    encoder: str
    training: TrainingArguments
    keep_rare_words: bool

    @cached_property
    def teacher(self) -> EncoderTeacher:
        return EncoderTeacher(self.encoder, device=self.training.device, bf16=self.training.bf16)

    def fields(self, *, reads_trees: bool) -> dict[str, Any]:
        width = self.teacher.config.hidden_size
        fields = {"word_inputs": "open", "embedding_size": min(width, BASE["embedding_size"])}
        return fields | ({"sentence_size": width} if reads_trees else {})

    def _pieces(self, texts: Texts, data: DataArguments) -> QuasiTreeTokenizer:
        words = count_words(texts(), keep_rare_words=self.keep_rare_words)
        return base_tokenizer(self.teacher, words, self.training, language=data.language or "en", pieces=_QUICK_PIECES)

    def _base(self, prepared: PreparedCorpus) -> QuasiTreeModel:
        tokenizer = _open_tokenizer(prepared.tokenizer, "dependency", "chain", pairs=False)
        logger.info(f"Learning this language's words from {self.teacher.name}.")
        texts = [text for row in texts_to_learn(some_rows(prepared.splits["train"])) for text in row]
        return quick_base(self.teacher, tokenizer, texts, self.training, keep_rare_words=self.keep_rare_words)


@dataclass(frozen=True)
class FromCheckpoint(Start):
    """A classifier, or a base of the user's own, which leaves open what depends on the task."""

    checkpoint: TorchModel

    @property
    def open_words(self) -> bool:
        return self.checkpoint.tokenizer.open_words

    @property
    def earlier_tokenizer(self) -> QuasiTreeTokenizer:
        return self.checkpoint.tokenizer

    def fields(self, *, reads_trees: bool) -> dict[str, Any]:
        return {}

    def config(self) -> dict[str, Any]:
        """Its own fields, which take the place of the recipe's."""
        config = self.checkpoint.model.config
        left_out = _FITTED_ANEW + (_LEFT_TO_THE_TASK if self.checkpoint.is_base else ())
        return {name: getattr(config, name) for name in own_fields(config) if name not in left_out}

    def flags(self, given: dict[str, Any]) -> dict[str, Any]:
        """Those that follow from it. Raises if one of those that were `given` says otherwise."""
        config, tokenizer = self.checkpoint.model.config, self.checkpoint.tokenizer
        fixed = {"model": config.encoder if tokenizer.tree else "mcsm", "tree": tokenizer.tree, "vectors": None}
        if changed := [name for name, value in fixed.items() if given.get(name, value) != value]:
            raise ValueError(
                f"--{changed[0]} cannot change in fine-tuning: --model_name_or_path decides it. Leave it out."
            )
        reading = {"language": tokenizer.language, "do_lower_case": tokenizer.do_lower_case, "parser": None}
        return fixed | reading | {"reparse": tokenizer.parser == "chain"}

    def tokenizer(self, texts: Texts, data: DataArguments, *, pairs: bool) -> QuasiTreeTokenizer:
        source = self.checkpoint.tokenizer
        pairs = pairs if self.checkpoint.is_base else source.pairs
        return _open_tokenizer(source, data.tree, data.parser or source._parser, pairs)

    def load_weights(self, model: SentenceClassifier, prepared: PreparedCorpus) -> None:
        if self.checkpoint.is_base:
            load_encoder(model, self.checkpoint.model)
            start_head(model, prepared)
        elif any(getattr(one.config, "tags_words", False) for one in (model, self.checkpoint.model)):
            load_encoder(model, self.checkpoint.model.base_model)
            if self.checkpoint.task.config_fields()["id2label"] == model.config.id2label:
                copy_what_fits(model.head, self.checkpoint.model.head)
        else:
            load_checkpoint(model, prepared.tokenizer, self.checkpoint)


def start_from(vectors: str | None, training: TrainingArguments, *, keep_rare_words: bool) -> Start:
    """What `--vectors` asks for."""
    if str(vectors).startswith(PIECES):
        return FromPieces(str(vectors).removeprefix(PIECES), training, keep_rare_words)
    return FromBase() if vectors == "base" else FromVectors()


def _open_tokenizer(
    source: QuasiTreeTokenizer, tree: TreeKind | None, parser: str | Parser, pairs: bool
) -> QuasiTreeTokenizer:
    """With the pieces and the language of `source`."""
    return QuasiTreeTokenizer(
        source.get_vocab(), tree=tree, parser=parser, language=source.language, pairs=pairs, open_words=True
    )
