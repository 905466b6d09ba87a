"""A config and a model that fit the prepared data."""

from __future__ import annotations

import logging
from typing import Any

from ..configuration.base import SentenceModelConfig
from ..configuration.mcsm import MCSMConfig
from ..configuration.quasitree import QuasiTreeConfig
from ..data.prepared_corpus import PreparedCorpus
from ..models.modeling_base import SentencePreTrainedModel
from ..models.modeling_mcsm import MCSMForSequenceClassification
from ..models.modeling_quasitree import QuasiTreeForSequenceClassification, QuasiTreeForTokenClassification
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..planning.plan import Settings
from .by_task import coach
from .start import Texts

logger = logging.getLogger(__name__)

_FOLLOW_FROM_THE_DATA = {
    *("vocab_size", "vocabulary_id", "word_inputs", "linear_buckets", "tree", "pairs"),
    *("num_labels", "id2label", "label2id", "problem_type", "tags_words", "intents", "none_label"),
}


def make_config(settings: Settings, **fitted: Any) -> SentenceModelConfig:
    """The recipe's fields, then those that the data decides, then the user's."""
    if taken := settings.overrides.keys() & _FOLLOW_FROM_THE_DATA:
        raise ValueError(
            f"--config_overrides cannot set {min(taken)}, which follows from the data and the other flags."
        )
    config_class = MCSMConfig if settings.model.model == "mcsm" else QuasiTreeConfig
    return config_class(**{**settings.config, **fitted, **settings.overrides})


def fit_config(settings: Settings, prepared: PreparedCorpus) -> SentenceModelConfig:
    """The config for this data. The tokenizer is then told to leave out the fields that the model will not read."""
    tokenizer, task, wanted = prepared.tokenizer, prepared.task, make_config(settings)
    fitted = {"vocab_size": len(tokenizer), "vocabulary_id": tokenizer._vocabulary_id}
    fitted.update(task.config_fields() if wanted.score_bins else coach(task).config_fields(prepared.labels("train")))
    if settings.start.open_words != tokenizer.open_words:
        raise ValueError(
            f"{settings.data.data} was prepared for another kind of model. Repeat its --model_name_or_path, or "
            "prepare it with these flags."
        )
    fitted.update(settings.start.fields(reads_trees=bool(tokenizer.tree)))
    if tokenizer.tree:
        fitted["phrase_labels"] = "node_labels" in prepared.splits["train"].column_names and settings.run_format > 1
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
    if isinstance(config, MCSMConfig):
        return MCSMForSequenceClassification(config)
    return (QuasiTreeForTokenClassification if config.tags_words else QuasiTreeForSequenceClassification)(config)


def open_tokenizer(settings: Settings, texts: Texts) -> QuasiTreeTokenizer:
    """For a run with open word inputs."""
    config = make_config(settings)
    tokenizer = settings.start.tokenizer(texts, settings.data, pairs=config.pairs)
    tokenizer.noun_chunks = bool(getattr(config, "phrase_size", 0)) and tokenizer._parser.gives_noun_chunks
    return tokenizer
