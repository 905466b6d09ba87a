"""Importing this teaches the Auto classes ours."""

from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoProcessor,
    AutoTokenizer,
)

from .modeling_mcsm import MCSMForSequenceClassification, MCSMModel
from .modeling_quasitree import QuasiTreeForSequenceClassification, QuasiTreeForTokenClassification, QuasiTreeModel
from .processing_quasitree import QuasiTreeProcessor
from .tokenization_quasitree import QuasiTreeTokenizer

for model, classifier in (
    (QuasiTreeModel, QuasiTreeForSequenceClassification),
    (MCSMModel, MCSMForSequenceClassification),
):
    config = model.config_class
    AutoConfig.register(config.model_type, config, exist_ok=True)
    AutoModel.register(config, model, exist_ok=True)
    AutoModelForSequenceClassification.register(config, classifier, exist_ok=True)
    AutoTokenizer.register(config, QuasiTreeTokenizer, exist_ok=True)
    AutoProcessor.register(config, QuasiTreeProcessor, exist_ok=True)
AutoModelForTokenClassification.register(QuasiTreeModel.config_class, QuasiTreeForTokenClassification, exist_ok=True)
