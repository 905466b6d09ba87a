"""Small, fast text models for Hugging Face: route messages, pick out their details, find duplicates, filter a corpus.

Importing the package loads neither torch nor transformers. Whenever transformers is imported, before or after, the Auto
classes learn ours, so that our checkpoints load without `trust_remote_code`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

from .messages import explained_imports

if TYPE_CHECKING:
    from .clustering.discovery import topics
    from .configuration.mcsm import MCSMConfig
    from .configuration.quasitree import QuasiTreeConfig
    from .estimator.classifier import QuasiTreeClassifier
    from .evaluation.evaluate_module import TaskMetrics
    from .explaining.explanation import explain
    from .formats.tree_files import read_trees, write_trees
    from .kernels.scan import tree_scan
    from .layers.quasi import QuasiTreeLSTM
    from .loop.trainer import QuasiTreeTrainer
    from .models.modeling_mcsm import MCSMForSequenceClassification, MCSMModel
    from .models.modeling_quasitree import (
        QuasiTreeForSequenceClassification,
        QuasiTreeForTokenClassification,
        QuasiTreeModel,
    )
    from .models.processing_quasitree import QuasiTreeProcessor
    from .models.tokenization_quasitree import QuasiTreeTokenizer
    from .searching.index import Index
    from .serving.loading import load
    from .text.tree import Tree
    from .training.api import train

__all__ = [
    "Index",
    "MCSMConfig",
    "MCSMForSequenceClassification",
    "MCSMModel",
    "QuasiTreeClassifier",
    "QuasiTreeConfig",
    "QuasiTreeForSequenceClassification",
    "QuasiTreeForTokenClassification",
    "QuasiTreeLSTM",
    "QuasiTreeModel",
    "QuasiTreeProcessor",
    "QuasiTreeTokenizer",
    "QuasiTreeTrainer",
    "TaskMetrics",
    "Tree",
    "explain",
    "load",
    "read_trees",
    "topics",
    "train",
    "tree_scan",
    "write_trees",
]

_OLDEST_TRANSFORMERS = (5, 17)
_MODULES = {
    "Index": "searching.index",
    "QuasiTreeFilter": "serving.for_datatrove",  # It needs datatrove, so `import *` leaves it out.
    "MCSMConfig": "configuration.mcsm",
    "MCSMForSequenceClassification": "models.modeling_mcsm",
    "MCSMModel": "models.modeling_mcsm",
    "QuasiTreeClassifier": "estimator.classifier",
    "QuasiTreeConfig": "configuration.quasitree",
    "QuasiTreeForSequenceClassification": "models.modeling_quasitree",
    "QuasiTreeForTokenClassification": "models.modeling_quasitree",
    "QuasiTreeLSTM": "layers.quasi",
    "QuasiTreeModel": "models.modeling_quasitree",
    "QuasiTreeProcessor": "models.processing_quasitree",
    "QuasiTreeTokenizer": "models.tokenization_quasitree",
    "QuasiTreeTrainer": "loop.trainer",
    "TaskMetrics": "evaluation.evaluate_module",
    "Tree": "text.tree",
    "explain": "explaining.explanation",
    "load": "serving.loading",
    "read_trees": "formats.tree_files",
    "topics": "clustering.discovery",
    "train": "training.api",
    "tree_scan": "kernels.scan",
    "write_trees": "formats.tree_files",
}
"""Where each name is. It is imported when first used."""


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        with explained_imports(additions={}):
            return getattr(import_module(f".{_MODULES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _register_auto_classes(transformers: Any) -> None:
    """Our classes cannot be built on an older transformers, and the user's own import of that must still work."""
    release = tuple(map(int, transformers.__version__.split(".")[:2]))
    if find_spec("torch") and release >= _OLDEST_TRANSFORMERS:
        import_module(".models.registration", __name__)


register_post_import_hook(_register_auto_classes, "transformers")
