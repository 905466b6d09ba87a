"""The places where a caller can add its own code to a run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from transformers import PreTrainedModel, TrainerCallback

from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..serving.with_torch import TorchModel
from .new_model import build_model


@dataclass(frozen=True)
class Hooks:
    build: Callable[[Any, QuasiTreeTokenizer], PreTrainedModel] = build_model
    """Makes the untrained model from its config and its tokenizer. Benchmarks train other architectures this way."""
    callbacks: Sequence[TrainerCallback] = ()
    before_saving: Callable[[TorchModel], dict[str, Any]] | None = None
    """Gets the finished model, and may change its config. What it returns joins the results."""


NO_HOOKS = Hooks()
