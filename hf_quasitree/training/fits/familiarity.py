"""What a classifier was trained on, as a few centres among the embeddings, and how near to them its own texts come."""

from __future__ import annotations

from typing import NamedTuple

import datasets
import numpy as np
import torch
from scipy.cluster.vq import kmeans
from sklearn.preprocessing import normalize

from ...data.prepared_corpus import PreparedCorpus
from ...models.modeling_base import SentenceClassifier
from ...serving.with_torch import TorchModel
from ..by_task import coach
from .linear import WORDS_TO_EMBED, arrays, reads_embeddings, some_rows

_CENTRES_A_CLASS, _MOST_CENTRES, _ROWS_A_CENTRE, _FEWEST_ROWS = 4, 512, 5, 3
_MOST_ROWS = 20_000
_LOST_SHARE, _DEVIATIONS = 0.02, 2.05  # The same point of a normal distribution.


class Familiar(NamedTuple):
    """The last two arguments of `Head.calibrate`."""

    start: float
    width: float

    @classmethod
    def guess(cls, centres: int) -> Familiar:
        """For when no text could be held out. Few centres mean broad classes, whose texts lie further from them."""
        return cls(min(0.025 * centres, 0.2), 0.04)

    @classmethod
    def of(cls, nearness: np.ndarray) -> Familiar:
        """From that of held-out texts which are on topic."""
        start = min(np.quantile(nearness, _LOST_SHARE), nearness.mean() - _DEVIATIONS * nearness.std())
        width = max(0.4 * nearness.std(), 0.01)
        return cls(float(min(start, nearness.mean() - 4 * width)), float(width))

    def margins(self, nearness: np.ndarray) -> np.ndarray:
        return (nearness[:, None] - self.start) / self.width


def add_centres(model: SentenceClassifier, prepared: PreparedCorpus) -> None:
    """To a model that suits them. A centre is the mean of at least three texts, and so never one row's vector."""
    task = prepared.task
    if not (
        reads_embeddings(model) and coach(task).nearest_mean_scale and len(prepared.splits["train"]) >= _FEWEST_ROWS
    ):
        return
    rows, labels = arrays(some_rows(prepared.splits["train"], _MOST_ROWS, WORDS_TO_EMBED))
    embeddings = TorchModel(model.eval(), prepared.tokenizer)._compute(rows, embed=True)
    most, centres = np.clip(_MOST_CENTRES // len(task.labels), 1, _CENTRES_A_CLASS), []
    for label in (label for label in np.unique(labels) if task.labels[label] != task.none_label):
        own = embeddings[labels == label]
        guesses = own[np.linspace(0, len(own) - 1, np.clip(len(own) // _ROWS_A_CENTRE, 1, most)).astype(int)]
        groups = (own @ normalize(kmeans(own, guesses, thresh=1e-3)[0]).T).argmax(axis=1)
        centres += [_mean_of_several(own[groups == group], embeddings) for group in np.unique(groups)]
    model.head.centres = torch.from_numpy(normalize(np.array(centres, np.float32))).to(model.device)
    model.config.centres = len(centres)


def nearness(model: SentenceClassifier, prepared: PreparedCorpus, split: datasets.Dataset) -> np.ndarray:
    """Each text's cosine to the nearest centre. Empty if the model has none."""
    if (centres := getattr(model.head, "centres", None)) is None:
        return np.zeros(0)
    embeddings = TorchModel(model.eval(), prepared.tokenizer)._compute(arrays(split)[0], embed=True)
    return (embeddings @ centres.cpu().numpy().T).max(axis=1)


def _mean_of_several(own: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    if len(own) >= _FEWEST_ROWS:
        return own.mean(axis=0)
    distinct = np.unique(embeddings.round(4), axis=0)
    return distinct[np.argsort(-distinct @ own.sum(axis=0))[:_FEWEST_ROWS]].mean(axis=0)
