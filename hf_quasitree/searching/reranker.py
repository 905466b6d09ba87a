"""A pair model that corrects the retriever's scores."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..serving.loading import load
from ..serving.text_model import TextModel
from .model_files import ModelFiles

SHORTLIST = 10


class Reranker:
    """Scores pairs as `sigmoid(a * the retriever's score + b * the model's log-odds + c)`.

    The weights a, b and c are the field `reranking` of the model's config.
    """

    def __init__(self, checkpoint: str | Path) -> None:
        self.files = ModelFiles(checkpoint)
        self.weights = self.files.read_json("config.json").get("reranking")
        if not self.weights:
            raise ValueError(f"{checkpoint} is no reranker. Make one with `hf-quasitree train reranker PAIRS`.")
        self.model = load(self.files.source, truncation=True)

    def scores(self, pairs: Sequence[tuple[str, str]], retrieved: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-evidence(self.model, pairs, retrieved) @ self.weights))


def evidence(model: TextModel, pairs: Sequence[tuple[str, str]], retrieved: np.ndarray) -> np.ndarray:
    """`[pairs, 3]`: what `reranking` weighs, which is the retriever's score, the model's log-odds, and 1."""
    log_odds = model.task.log_odds(model._outputs(pairs).logits, 1)
    return np.column_stack([retrieved, log_odds.clip(-12, 12), np.ones(len(pairs))])
