"""Telling off-topic texts: centres among the training texts' embeddings, and how near to them a text must be."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import ndtri
from sklearn.preprocessing import normalize

from ..data.prepared_corpus import PreparedCorpus
from ..data.privacy import FEWEST_TEXTS
from ..data.rare_words import texts_to_learn
from ..serving.with_torch import TorchModel
from ..tasks.task import Task
from ..text.padding import NodeRows
from .head_weights import reads_embeddings
from .rows import WORDS_TO_EMBED, rows_and_labels, some_rows

SHARE_SCORED_DOWN = 0.02
"""Of the on-topic texts, so many lie beyond the boundary of a model that has no none label."""
SHARE_OF_RIGHT_ANSWERS_LOST = 0.017
"""A none label takes the place of so many of the right answers."""

_CENTRES_A_CLASS = 4
_MOST_CENTRES = 512
_MOST_CENTRES_FOR_NONE = 1024
_ROWS_A_CENTRE = 5
_MOST_ROWS = 20_000
_MOST_ROWS_A_CLASS = 1000  # The clustering's time and memory grow with the square of this.


class TopicBoundary(NamedTuple):
    """The cosine to the nearest centre below which a text is off-topic, and the range over which its score falls."""

    start: float
    width: float

    @classmethod
    def guess(cls, centres: int) -> TopicBoundary:
        """For when no text could be held out. Few centres mean broad classes, whose texts lie further from them."""
        return cls(min(0.025 * centres, 0.2), 0.04)

    @classmethod
    def of(cls, nearness: np.ndarray, share: float) -> TopicBoundary:
        """The boundary that leaves out a share of these held-out texts.

        Few texts say little about so low a quantile, so the same quantile of a normal distribution limits it.
        """
        start = min(np.quantile(nearness, share), nearness.mean() + ndtri(share) * nearness.std())
        width = max(0.4 * nearness.std(), 0.01)
        return cls(float(min(start, nearness.mean() - 4 * width)), float(width))

    def margins(self, nearness: np.ndarray) -> np.ndarray:
        return (nearness[:, None] - self.start) / self.width


def add_centres(classifier: TorchModel, prepared: PreparedCorpus) -> None:
    """Does nothing for a model that cannot use them. No centre is the mean of only one or two of the user's texts."""
    task = classifier.task
    if not (task.has_one_class_a_row and reads_embeddings(classifier)):
        return
    train = some_rows(prepared.splits["train"], _MOST_ROWS, WORDS_TO_EMBED)
    rows, labels = rows_and_labels(train)
    embeddings = classifier._embed(rows)
    counts = prepared.text_counter(keep_rare_words=False).count_rows(texts_to_learn(train))[:, 0]
    if np.count_nonzero(counts == 1) < FEWEST_TEXTS:  # Then only the labels' names can make centres.
        counts[counts == 1] = 0
    private = embeddings[counts == 1]
    centres = []
    for label in np.unique(labels[counts > 0]):
        if task.labels[label] == task.none_label:
            continue
        members = np.flatnonzero((labels == label) & (counts > 0))
        for group in _clusters(embeddings, members, _most_centres(task, len(members) / len(labels))):
            centres.append(_centre(embeddings[group], counts[group] == 1, private))
    if centres:
        model = classifier.model
        model.head.centres = torch.from_numpy(normalize(np.array(centres, np.float32))).to(model.device)
        model.config.centres = len(centres)


def nearness(classifier: TorchModel, rows: NodeRows) -> np.ndarray:
    """Each text's cosine to the nearest of the model's centres."""
    return (classifier._embed(rows) @ classifier.model.head.centres.cpu().numpy().T).max(axis=1)


def _most_centres(task: Task, share_of_rows: float) -> int:
    """For one class. Each centre costs time on every text, so only a model that answers with a none label has many."""
    if task.none_label:
        return math.ceil(_MOST_CENTRES_FOR_NONE * share_of_rows)
    return min(max(_MOST_CENTRES // len(task.labels), 1), _CENTRES_A_CLASS)


def _clusters(embeddings: np.ndarray, members: np.ndarray, most: int) -> list[np.ndarray]:
    """Groups the rows with the numbers `members` by Ward's method, which tells off-topic texts better than k-means.

    One or two texts that are unlike all others get no cluster, since its centre would tell too much about them.
    """
    members = members[:: math.ceil(len(members) / _MOST_ROWS_A_CLASS)]
    count = np.clip(len(members) // _ROWS_A_CENTRE, 1, most)
    if count == 1:
        return [members]
    clusters = fcluster(linkage(embeddings[members], "ward"), count, "maxclust")
    return [members[clusters == cluster] for cluster in np.flatnonzero(np.bincount(clusters) >= FEWEST_TEXTS)]


def _centre(group: np.ndarray, is_private: np.ndarray, private: np.ndarray) -> np.ndarray:
    """The mean of some embeddings. One or two private ones give way to the three nearest of all the `private` ones."""
    if 0 < is_private.sum() < FEWEST_TEXTS:
        distances = -(private @ group[is_private].sum(axis=0))
        nearest = private[distances.argpartition(FEWEST_TEXTS - 1)[:FEWEST_TEXTS]]
        group = np.concatenate([group[~is_private], nearest])
    return group.mean(axis=0)
