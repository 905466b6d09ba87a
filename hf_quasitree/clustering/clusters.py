"""From texts' vectors to numbered clusters: Ward's tree, cut where the clusters stand out most, and then k-means."""

from __future__ import annotations

import math

import numpy as np

from .vectors import means, silhouette, unit
from .ward import WardTree

MOST_CHOSEN = 50
"""The most topics that there are unless a count is asked for, since a person must read them."""
_TEXTS_IN_THE_TREE = 2000
_TRIED_COUNTS = 20
_K_MEANS_STEPS = 20
_ONE_SUBJECT = 0.87
"""From this cosine of their mean embeddings, two clusters are about the same thing."""


def cluster(embeddings: np.ndarray, vectors: np.ndarray, smooth: np.ndarray, count: int | None) -> np.ndarray:
    """Each text's cluster, from 0. The texts are in random order, and the arrays have their three kinds of vector."""
    first = slice(_TEXTS_IN_THE_TREE)
    tree = WardTree.of(smooth[first])
    chosen = count or _clearest_count(tree, vectors[first])
    clusters = _k_means(smooth, centres=means(smooth[first], _cut(tree, chosen)))
    return clusters if count else _merged(clusters, embeddings)


def _k_means(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A centre that no vector is nearest to stays where it is."""
    centres = centres.copy()
    for _ in range(_K_MEANS_STEPS):
        nearest = (vectors @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        used, clusters = np.unique(nearest, return_inverse=True)
        centres[used] = means(vectors, clusters)
    return clusters


def _clearest_count(tree: WardTree, vectors: np.ndarray) -> int:
    """The one with the best silhouette. That is measured before smoothing, which makes any cut look clear."""
    most = min(MOST_CHOSEN, math.isqrt(len(vectors)) + 6, len(vectors) // 2)
    counts = np.unique(np.geomspace(1, most, _TRIED_COUNTS).round().astype(int))
    return max(counts.tolist(), key=lambda count: silhouette(vectors, _cut(tree, count)))


def _cut(tree: WardTree, count: int) -> np.ndarray:
    return _from_zero(tree.cut(count))


def _merged(clusters: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Joins the two nearest clusters for as long as they are one subject, in other words or in another language."""
    while True:
        centres = unit(means(embeddings, clusters))
        cosines = np.triu(centres @ centres.T, 1)
        if cosines.max() < _ONE_SUBJECT:
            return clusters
        first, second = np.unravel_index(cosines.argmax(), cosines.shape)
        clusters = _from_zero(np.where(clusters == second, first, clusters))


def _from_zero(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]
