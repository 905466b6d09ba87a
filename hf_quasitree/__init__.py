"""Fast sentence models for Hugging Face: Quasi-TreeLSTM, Tree-LSTM and TBCNN over syntax trees, and MCSM for pairs.

Importing the package registers its classes with the Auto classes, so its checkpoints load without `trust_remote_code`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoProcessor, AutoTokenizer

from .models.configuration_mcsm import MCSMConfig
from .models.configuration_quasitree import QuasiTreeConfig
from .models.encoder_quasi import QuasiTreeLSTM
from .models.kernel_scan import tree_scan
from .models.modeling_mcsm import MCSMForSequenceClassification, MCSMModel
from .models.modeling_quasitree import QuasiTreeForSequenceClassification, QuasiTreeModel
from .models.processing_quasitree import QuasiTreeProcessor
from .models.text_tree import Tree
from .models.tokenization_quasitree import QuasiTreeTokenizer

if TYPE_CHECKING:
    from .formats.tree_files import read_trees, write_trees
    from .inference.explanation import explain
    from .inference.loading import load
    from .inference.word_products import precomputed_words
    from .training.api import train
    from .training.trainer import QuasiTreeTrainer

__all__ = [
    "MCSMConfig",
    "MCSMForSequenceClassification",
    "MCSMModel",
    "QuasiTreeConfig",
    "QuasiTreeForSequenceClassification",
    "QuasiTreeLSTM",
    "QuasiTreeModel",
    "QuasiTreeProcessor",
    "QuasiTreeTokenizer",
    "QuasiTreeTrainer",
    "Tree",
    "explain",
    "load",
    "precomputed_words",
    "read_trees",
    "train",
    "tree_scan",
    "write_trees",
]

# Imported when first used. Registering the Auto classes needs none of them, and `Trainer` alone takes seconds.
_LATER = {
    "QuasiTreeTrainer": "training.trainer",
    "explain": "inference.explanation",
    "load": "inference.loading",
    "precomputed_words": "inference.word_products",
    "read_trees": "formats.tree_files",
    "train": "training.api",
    "write_trees": "formats.tree_files",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *_LATER})


def __getattr__(name: str) -> Any:
    if name in _LATER:
        return getattr(import_module(f".{_LATER[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _register(config: Any, model: Any, classifier: Any) -> None:
    AutoConfig.register(config.model_type, config, exist_ok=True)
    AutoModel.register(config, model, exist_ok=True)
    AutoModelForSequenceClassification.register(config, classifier, exist_ok=True)
    AutoTokenizer.register(config, QuasiTreeTokenizer, exist_ok=True)
    AutoProcessor.register(config, QuasiTreeProcessor, exist_ok=True)


_register(QuasiTreeConfig, QuasiTreeModel, QuasiTreeForSequenceClassification)
_register(MCSMConfig, MCSMModel, MCSMForSequenceClassification)
