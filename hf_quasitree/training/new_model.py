"""Making the untrained model, with a config that fits the prepared data."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

from transformers import PreTrainedModel

from ..configuration.base import SentenceModelConfig
from ..configuration.mcsm import MCSMConfig
from ..data.prepared_corpus import PreparedCorpus
from ..models.modeling_mcsm import MCSMForSequenceClassification
from ..models.modeling_quasitree import QuasiTreeForSequenceClassification, QuasiTreeForTokenClassification
from ..planning.plan import Plan

logger = logging.getLogger(__name__)


def config_for_data(plan: Plan, prepared: PreparedCorpus, for_the_weights: Mapping[str, Any]) -> SentenceModelConfig:
    """Builds the model's config from the plan, filling in what depends on the data, such as vocabulary and labels.

    `for_the_weights` holds the config fields that the initial weights require, such as a base's `embedding_size`.
    This also changes `prepared.tokenizer`, so that it leaves out the inputs that the model will not read.
    """
    tokenizer = prepared.tokenizer
    heads = prepared.heads
    wanted = plan.make_config()
    fitted = {"vocab_size": len(tokenizer), "vocabulary_id": tokenizer._vocabulary_id, **heads.config_fields()}
    if heads.text and not wanted.score_bins:
        fitted.update(heads.text.fields_from_labels(prepared.labels("train").text))
    fitted.update(for_the_weights)
    if tokenizer.tree:
        fitted["phrase_labels"] = "node_labels" in prepared.splits["train"].column_names
    if prepared.vectors is None:
        fitted["freeze_embeddings"] = False
    else:
        fitted["embedding_size"] = min(wanted.embedding_size, prepared.vectors.shape[1])
    fitted.update(dict.fromkeys(_features_without_data(plan, wanted, prepared), 0))

    config = plan.make_config(tokenizer.parser, **fitted)
    tokenizer.noun_chunks = bool(getattr(config, "phrase_size", 0))
    if not getattr(config, "uses_relations", False):
        tokenizer.relations = []
    return config


def build_model(config: SentenceModelConfig, tokenizer: object = None) -> PreTrainedModel:
    if isinstance(config, MCSMConfig):
        return MCSMForSequenceClassification(config)
    if config.tags_words:
        return QuasiTreeForTokenClassification(config)
    return QuasiTreeForSequenceClassification(config)


def _features_without_data(plan: Plan, wanted: SentenceModelConfig, prepared: PreparedCorpus) -> list[str]:
    """Returns the names of the config fields to set to 0, because the data lacks their noun chunks or relations.

    It warns of each, and raises `ValueError` if the user set one with `--config_overrides`.
    """
    tokenizer = prepared.tokenizer
    lacking = {}
    if not tokenizer.noun_chunks:
        lacking["phrase_size"] = "noun chunks"
    if not tokenizer.relations:
        lacking["num_relations"] = lacking["relation_embedding_size"] = "relations"
    names = [name for name in lacking if getattr(wanted, name, 0)]
    for name in names:
        problem = f"The data, parsed by {prepared.facts.trees}, has no {lacking[name]}"
        if name in plan.overrides:
            raise ValueError(
                f"{problem}, so {name} cannot be {plan.overrides[name]}. Prepare it with --parser spacy or stanza."
            )
        logger.warning(f"{problem}, so the model is configured without that feature: {name}=0.")
    return names
