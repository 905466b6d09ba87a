"""`hf_quasitree.load`."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

from ..engine.network import CACHE_BYTES
from ..text.tree import Tree
from .checkpoints import find_checkpoint
from .loaded import LoadedModel
from .with_engine import compiled_model


def load(
    checkpoint: str | Path | None = None,
    *,
    device: str | None = None,
    parser: str | None = None,
    truncation: bool = False,
    cache_bytes: int = CACHE_BYTES,
) -> LoadedModel:
    """A model with `predict`, `predict_proba`, `embed` and `predict_table`, all of which take raw text.

    Args:
        checkpoint: A folder or a Hub repo. None is the packaged sentiment model, and "base" the packaged English base.
        device: By default the compiled engine on the CPU or, for a model that it lacks, a GPU if there is one.
        parser: One to use in place of the checkpoint's.
        truncation: Whether to cut texts that pass the length limits, rather than raise a ValueError.
        cache_bytes: The memory in which the engine keeps words, for each thread that is predicting.
    """
    if not (isinstance(cache_bytes, int) and cache_bytes >= 0):
        raise ValueError(f"cache_bytes is {cache_bytes!r}; it must be a whole number from 0, such as 64_000_000.")
    source = find_checkpoint(checkpoint)
    may_compile = parser is None and str(device or "cpu") == "cpu"
    if may_compile and (compiled := compiled_model(source, truncation, cache_bytes)):
        return _warmed_up(compiled)
    if not (find_spec("torch") and find_spec("transformers")):
        raise ImportError(f"The engine cannot run {source} as it was asked to. Run `pip install torch transformers`.")
    from .with_torch import TorchModel

    return _warmed_up(TorchModel.load(source, parser=parser, device=device, truncation=truncation))


def _warmed_up(model: LoadedModel) -> LoadedModel:
    """Loads the compiled code now: not in a first request, nor in a thread while another one forks."""
    word = Tree.from_heads(["a"], [0], ["root"], noun_chunks=[False])  # A tree needs no parser.
    use = model.predict if model.labels else model.embed
    use([(word,) * (1 + model.pairs)])
    return model
