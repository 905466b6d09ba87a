"""A model that fits the prepared data, with the weights that it starts from."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from ..data.prepared import Prepared
from ..data.vectors import narrow
from ..models.configuration_base import SentenceModelConfig
from ..models.configuration_mcsm import MCSMConfig
from ..models.configuration_quasitree import QuasiTreeConfig
from ..models.modeling_base import SentencePreTrainedModel
from ..models.modeling_mcsm import MCSMForSequenceClassification
from ..models.modeling_quasitree import QuasiTreeForSequenceClassification, QuasiTreeModel
from ..models.parser_builtin import packaged_checkpoint
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from .distillation import new_tokenizer, quick_base
from .fine_tuning import load_checkpoint, load_encoder
from .linear_fits import some_rows, start_head
from .pieces import count_words
from .recipes import BASE, PIECES, are_pieces
from .settings import Settings
from .teachers import EncoderTeacher

logger = logging.getLogger(__name__)

_FOLLOW_FROM_THE_DATA = {
    *("vocab_size", "vocabulary_id", "word_inputs", "linear_buckets", "tree", "pairs"),
    *("num_labels", "id2label", "label2id", "problem_type"),
}
_QUICK_PIECES = 16_000


def make_config(settings: Settings, **fitted: Any) -> SentenceModelConfig:
    """The recipe's fields, then those that the data decides, then the user's."""
    if taken := settings.overrides.keys() & _FOLLOW_FROM_THE_DATA:
        raise ValueError(
            f"--config_overrides cannot set {min(taken)}, which follows from the data and the other flags."
        )
    config_class = MCSMConfig if settings.model.model == "mcsm" else QuasiTreeConfig
    return config_class(**{**settings.config, **fitted, **settings.overrides})


def fit_config(settings: Settings, prepared: Prepared) -> SentenceModelConfig:
    """The config for this data. The tokenizer is then told to leave out the fields that the model will not read."""
    tokenizer, task = prepared.tokenizer, prepared.task
    fitted = {"vocab_size": len(tokenizer), "vocabulary_id": tokenizer._vocabulary_id, **task.config_fields()}
    wanted = make_config(settings)
    if tokenizer.open_words and not settings.base:
        fitted.update(word_inputs="open", embedding_size=BASE["embedding_size"])
        if teacher := _pieces_teacher(settings, prepared):
            width = teacher.config.hidden_size
            fitted["embedding_size"] = min(width, fitted["embedding_size"])
            fitted.update({"sentence_size": width} if tokenizer.tree else {})
    if tokenizer.tree:
        fitted["phrase_labels"] = "node_labels" in prepared.splits["train"].column_names and not settings.is_old_run
    if task.is_score and not wanted.score_bins:
        scores = prepared.labels("train")
        fitted.update(score_mean=float(scores.mean()), score_deviation=float(scores.std()) or 1.0)
    if prepared.vectors is None:
        fitted["freeze_embeddings"] = False
    else:
        fitted["embedding_size"] = min(wanted.embedding_size, prepared.vectors.shape[1])
    features = {
        "phrase_size": tokenizer.noun_chunks,
        "num_relations": tokenizer.relations,
        "relation_embedding_size": tokenizer.relations,
    }
    for name, available in features.items():
        if getattr(wanted, name, 0) and not available:
            missing = "noun chunks" if name == "phrase_size" else "relations"
            lack = f"The data, parsed by {prepared.facts['trees']}, has no {missing}"
            if name in settings.overrides:
                raise ValueError(
                    f"{lack}, so {name} cannot be {settings.overrides[name]}. Prepare it with --parser spacy or stanza."
                )
            logger.warning(f"{lack}, so the model is configured without that feature: {name}=0.")
            fitted[name] = 0
    config = make_config(settings, **fitted)
    tokenizer.noun_chunks = bool(getattr(config, "phrase_size", 0))
    tokenizer.relations = tokenizer.relations if getattr(config, "uses_relations", False) else []
    return config


def build_model(config: SentenceModelConfig, tokenizer: object = None) -> SentencePreTrainedModel:
    kind = MCSMForSequenceClassification if isinstance(config, MCSMConfig) else QuasiTreeForSequenceClassification
    return kind(config)


def open_tokenizer(settings: Settings) -> Callable[[Iterable[str]], QuasiTreeTokenizer] | None:
    """For a run with open word inputs, what makes its tokenizer from the training texts."""
    data, base = settings.data, settings.base
    if not (base.tokenizer.open_words if base else are_pieces(data.vectors)):
        return None
    if data.distill_parser or data.inference_parser:
        raise ValueError("With open word inputs one parser serves throughout. Name it with --parser alone.")
    config, language = make_config(settings), data.language or "en"

    def make(texts: Iterable[str]) -> QuasiTreeTokenizer:
        if base or data.vectors == "base":
            source = base.tokenizer if base else QuasiTreeTokenizer.from_pretrained(packaged_checkpoint("base"))
        else:
            teacher = _teacher(str(data.vectors), settings)
            source = new_tokenizer(teacher, count_words(texts), language=language, pieces=_QUICK_PIECES)
        tokenizer = QuasiTreeTokenizer(
            source.get_vocab(),
            tree=data.tree,
            parser=data.parser or (source._parser if base else "builtin"),
            language=source.language,
            pairs=source.pairs if base and not base.is_base else config.pairs,
            open_words=True,
        )
        tokenizer.noun_chunks = bool(getattr(config, "phrase_size", 0)) and tokenizer._parser.gives_noun_chunks
        return tokenizer

    return make


def load_weights(model: SentencePreTrainedModel, settings: Settings, prepared: Prepared) -> None:
    """Those of the checkpoint, base or word vectors that the run starts from."""
    base, tokenizer = settings.base, prepared.tokenizer
    if base and base.tokenizer.open_words != tokenizer.open_words:
        raise ValueError(f"{settings.data.data} was prepared for another kind of model. Prepare it with these flags.")
    if base and not base.is_base:
        load_checkpoint(model, tokenizer, base)
    elif tokenizer.open_words:
        source = base.model if base else _find_base(settings, prepared)
        has_its_shape = model.config.model_type == "quasitree" and model.config.pooling == "weighted"
        load_encoder(model, source, only_words=not (base or has_its_shape))
        start_head(model, prepared)
    elif prepared.vectors is not None:
        _load_vectors(model, prepared.vectors)


def _find_base(settings: Settings, prepared: Prepared) -> Any:
    if not (teacher := _pieces_teacher(settings, prepared)):
        return QuasiTreeModel.from_pretrained(packaged_checkpoint("base"))
    tokens, language = prepared.tokenizer.get_vocab(), prepared.tokenizer.language
    tokenizer = QuasiTreeTokenizer(tokens, tree="dependency", parser="chain", language=language, open_words=True)
    logger.info(f"Learning this language's words from {teacher.name}.")
    texts = [text for row in some_rows(prepared.splits["train"])["texts"] for text in row]
    return quick_base(teacher, tokenizer, texts, settings.training)


def _pieces_teacher(settings: Settings, prepared: Prepared) -> EncoderTeacher | None:
    """The encoder that `--vectors pieces:MODEL` names, in this run or in the one that prepared its data."""
    vectors = str(settings.data.vectors if are_pieces(settings.data.vectors) else prepared.facts["vectors"])
    if vectors.startswith(PIECES):
        return _teacher(vectors, settings)
    if vectors != "base":
        raise ValueError(f"{settings.data.data} was prepared for fine-tuning. Repeat its --model_name_or_path.")
    return None


def _teacher(vectors: Any, settings: Settings) -> EncoderTeacher:
    return EncoderTeacher(vectors.removeprefix(PIECES), device=settings.training.device, bf16=settings.training.bf16)


@torch.no_grad()
def _load_vectors(model: SentencePreTrainedModel, found: np.ndarray) -> None:
    """This must come after `post_init`. A narrower table gets the vectors' principal components."""
    table, vectors = model.get_input_embeddings().weight, torch.from_numpy(found)
    if table.shape[1] > vectors.shape[1]:
        raise ValueError(f"embedding_size is {table.shape[1]}, but the vectors are {vectors.shape[1]} wide. Lower it.")
    table.copy_(narrow(vectors, table.shape[1]))
