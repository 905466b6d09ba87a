"""Clustering a sample without its stray messages, and placing any message in those clusters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..serving.with_engine import ChainModel
from .clusters import cluster
from .sample import Sample
from .vectors import coherence, means, row_cosines, unit
from .weighed_texts import without_light_endings

STRAY = -1
_CLOSEST_NEIGHBOURS = 3
_SHARE_OF_USUAL = 0.5
"""A message is a stray if its cosine is less than this share of the usual one, which is kept within `_CUT_OFFS`."""
_CUT_OFFS = (0.25, 0.45)
_LEAST_COHERENCE = 0.15
_ROUNDING = 1e-4
_SHRINKAGE = 1e-3
_TEXTS_AT_ONCE = 8192


class Placed(NamedTuple):
    clusters: np.ndarray
    """Each text's cluster, or `STRAY`."""
    scores: np.ndarray
    """Each text's cosine with the centre of the cluster that it fits best."""


class Discriminant(NamedTuple):
    """Linear discriminant analysis: the nearest mean, where directions in which clusters are wide count for less."""

    weight: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, embeddings: np.ndarray, clusters: np.ndarray) -> Discriminant:
        centres = means(embeddings, clusters)
        within = embeddings - centres[clusters]
        covariance = within.T @ within / len(within) + _SHRINKAGE * np.identity(within.shape[1], np.float32)
        weight = np.linalg.solve(covariance, centres.T)
        return cls(weight, -(centres.T * weight).sum(axis=0) / 2)

    def predict(self, embeddings: np.ndarray) -> np.ndarray:
        return (embeddings @ self.weight + self.bias).argmax(axis=1)


class Clusters:
    """Those of a sample: `count` of them, or as many as stand out."""

    def __init__(self, sample: Sample, count: int | None) -> None:
        rows = _rows_to_cluster(sample, count)
        embeddings = sample.embeddings[rows]
        found = cluster(embeddings, sample.vectors[rows], sample.smooth[rows], count)
        self.signatures = sample.signatures
        self.of_sampled_text = {sample.texts[row]: number for row, number in zip(rows, found.tolist(), strict=True)}
        self.discriminant = Discriminant.fit(embeddings, found)
        self.centres = unit(means(embeddings, found))

        scores = row_cosines(embeddings, self.centres[found])
        medians = np.array([np.median(scores[found == number]) for number in range(len(self.centres))])
        self.cut_offs = np.minimum(medians - _ROUNDING, _cut_off(scores))  # So no cluster is left with only strays.
        if not count:
            coherences = np.array([coherence(embeddings[found == number]) for number in range(len(self.centres))])
            self.cut_offs[coherences < _LEAST_COHERENCE] = np.inf

    def place(self, base: ChainModel, texts: Sequence[str]) -> Placed:
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        parts = [self._place_some(base, texts[start : start + _TEXTS_AT_ONCE]) for start in starts]
        return Placed(*map(np.concatenate, zip(*parts, strict=True)))

    def _place_some(self, base: ChainModel, texts: Sequence[str]) -> Placed:
        trimmed = without_light_endings(base, texts)
        embeddings = base.embed(list(map(self.signatures.strip, trimmed)))
        predicted = self.discriminant.predict(embeddings).tolist()
        found = np.array(list(map(self.of_sampled_text.get, texts, predicted)))
        scores = row_cosines(embeddings, self.centres[found])
        return Placed(np.where(scores < self.cut_offs[found], STRAY, found), scores)


def _rows_to_cluster(sample: Sample, count: int | None) -> np.ndarray:
    """Those with close neighbours, if there are enough. The others would fill a cluster, with nothing in common."""
    closest = sample.embeddings[sample.neighbours[:, :_CLOSEST_NEIGHBOURS]]
    closeness = row_cosines(sample.embeddings, closest.mean(axis=1))
    rows = np.flatnonzero(closeness >= _cut_off(closeness))
    are_enough = len(rows) >= 2 and len(np.unique(sample.embeddings[rows, 0])) >= (count or 1)
    return rows if are_enough else np.arange(len(closeness))


def _cut_off(cosines: np.ndarray) -> float:
    return float(np.clip(_SHARE_OF_USUAL * np.median(cosines), *_CUT_OFFS))
