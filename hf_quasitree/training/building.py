"""A fresh model that fits the prepared data."""

from __future__ import annotations

import logging
from typing import Any

import torch

from ..data.prepared import Prepared
from ..data.vectors import narrow
from ..models.configuration_base import SentenceModelConfig
from ..models.configuration_mcsm import MCSMConfig
from ..models.configuration_quasitree import QuasiTreeConfig
from ..models.modeling_base import SentencePreTrainedModel
from ..models.modeling_mcsm import MCSMForSequenceClassification
from ..models.modeling_quasitree import QuasiTreeForSequenceClassification
from .settings import Settings

logger = logging.getLogger(__name__)


def make_config(settings: Settings, **fitted: Any) -> SentenceModelConfig:
    """The recipe's fields, then those that the data decides, then the user's."""
    if taken := settings.overrides.keys() & {
        "vocab_size",
        "vocabulary_id",
        "tree",
        "pairs",
        "num_labels",
        "id2label",
        "label2id",
    }:
        raise ValueError(
            f"--config_overrides cannot set {min(taken)}, which follows from the data and the other flags."
        )
    config_class = MCSMConfig if settings.model.model == "mcsm" else QuasiTreeConfig
    return config_class(**{**settings.config, **fitted, **settings.overrides})


def fit_config(settings: Settings, prepared: Prepared) -> SentenceModelConfig:
    """The config for this data. The tokenizer is then told to leave out the fields that the model will not read."""
    tokenizer, names = prepared.tokenizer, prepared.facts["label_names"] or ["score"]
    fitted: dict[str, Any] = {
        "vocab_size": len(tokenizer),
        "vocabulary_id": tokenizer._vocabulary_id,
        "id2label": dict(enumerate(names)),
        "label2id": {name: number for number, name in enumerate(names)},
    }
    wanted = make_config(settings)
    if not (prepared.facts["label_names"] or wanted.score_bins):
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
    return (MCSMForSequenceClassification if isinstance(config, MCSMConfig) else QuasiTreeForSequenceClassification)(
        config
    )


@torch.no_grad()
def load_vectors(model: SentencePreTrainedModel, prepared: Prepared) -> None:
    """Copy the vectors in, which must come after `post_init`. A narrower table gets their principal components."""
    if prepared.vectors is None:
        return
    table, vectors = model.get_input_embeddings().weight, torch.from_numpy(prepared.vectors)
    if table.shape[1] > vectors.shape[1]:
        raise ValueError(f"embedding_size is {table.shape[1]}, but the vectors are {vectors.shape[1]} wide. Lower it.")
    table.copy_(narrow(vectors, table.shape[1]))
