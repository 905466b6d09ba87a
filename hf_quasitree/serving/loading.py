"""`hf_quasitree.load`."""

from __future__ import annotations

import logging
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from ..engine.checkpoint import Checkpoint
from ..engine.network import CACHE_BYTES
from .checkpoints import fetch_file, find_checkpoint
from .engine_support import why_not_compiled
from .loaded import LoadedModel
from .threads import Threads
from .with_engine import compiled_model

logger = logging.getLogger(__name__)


def load(
    checkpoint: str | Path | None = None,
    *,
    device: str | None = None,
    parser: str | None = None,
    truncation: bool = False,
    cache_bytes: int = CACHE_BYTES,
    threads: int | None = None,
) -> LoadedModel:
    """A model with `predict`, `predict_proba`, `embed` and `predict_table`, all of which take raw text.

    Args:
        checkpoint: A folder or a Hub repo. None is the packaged sentiment model, and "base" the packaged base.
        device: By default the compiled engine on the CPU or, for a model that it lacks, torch on any GPU.
        parser: One to use in place of the checkpoint's.
        truncation: Whether to cut texts that pass the length limits, rather than raise a ValueError.
        cache_bytes: The memory in which the engine keeps words.
        threads: How many share a long list. By default OMP_NUM_THREADS or else the usable cores, and in a worker one.
    """
    if not (isinstance(cache_bytes, int) and cache_bytes >= 0):
        raise ValueError(f"cache_bytes is {cache_bytes!r}; it must be a whole number from 0, such as 64_000_000.")
    if not (threads is None or (isinstance(threads, int) and threads > 0)):
        raise ValueError(f"threads is {threads!r}; it must be a whole number from 1, or None for all usable cores.")
    source = find_checkpoint(checkpoint)
    if parser is None and str(device or "cpu") == "cpu":
        with suppress(FileNotFoundError):  # transformers will say which file is missing.
            files = Checkpoint(source, partial(fetch_file, source))
            lacking = why_not_compiled(files)
            if not lacking:
                return _warmed_up(compiled_model(files, truncation, cache_bytes, Threads(threads)))
            _report_fallback(source, lacking)
    if not (find_spec("torch") and find_spec("transformers")):
        raise ImportError(f"The engine cannot run {source} as it was asked to. Run `pip install torch transformers`.")
    import torch

    from .with_torch import TorchModel

    if threads:
        torch.set_num_threads(threads)
    return _warmed_up(TorchModel.load(source, parser=parser, device=device, truncation=truncation))


@cache
def _report_fallback(source: str, lacking: str) -> None:
    """Once in a process, however often the model is loaded."""
    logger.warning(f"{source} runs on torch, which is slower, since the compiled engine does not support {lacking}.")


def _warmed_up(model: LoadedModel) -> LoadedModel:
    model._warm_up()
    return model
