"""`hf_quasitree.load`."""

from __future__ import annotations

import multiprocessing
import sys
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch

from .answers import TextModel
from .predictor import Predictor


def load(checkpoint: str | Path | None = None, *, device: str | None = None, truncation: bool = False) -> LoadedModel:
    """A model with `predict`, `predict_proba` and `embed`, all of which take raw text.

    Args:
        checkpoint: A folder or a Hub repo. None is the packaged sentiment model, and "base" the packaged English base.
        device: By default, a GPU if there is one.
        truncation: Whether to cut texts that pass the length limits, rather than raise a ValueError.
    """
    return LoadedModel(Predictor.load(checkpoint, device=device, truncation=truncation))


class LoadedModel(TextModel):
    """Threads may share it, and take turns. It pickles, weights and all, so processes may each have a copy."""

    def __init__(self, predictor: Predictor) -> None:
        self.pairs, self.task = predictor.tokenizer.pairs, predictor.task if predictor.has_head else None
        self._predictor, self._lock = predictor, Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedModel, (self._predictor,)

    def _compute(self, sides: list[list[Any]], embed: bool) -> np.ndarray:
        if _is_worker():  # The workers share the cores, and OpenMP's threads hang in a process that was forked.
            torch.set_num_threads(1)
        with self._lock:  # Parsers are not safe in threads.
            return self._predictor.compute(self._predictor.encode(sides), embed=embed)


def _is_worker() -> bool:
    libraries = (multiprocessing, sys.modules.get("multiprocess"))  # `datasets` uses the second.
    return any(library and library.parent_process() for library in libraries)
