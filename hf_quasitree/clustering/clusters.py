"""From texts' vectors to numbered clusters: Ward's tree, cut where the clusters stand out most, and then k-means."""

from __future__ import annotations

import math
import warnings

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import cosine_distances
from sklearn.preprocessing import normalize

MOST_CHOSEN = 50
"""The most topics that there are unless a count is asked for, since a person must read them."""
_TEXTS_IN_THE_TREE = 2000
_TRIED_COUNTS = 20
_ONE_SUBJECT = 0.87
"""From this cosine of their mean embeddings, two clusters are about the same thing."""


def cluster(embeddings: np.ndarray, vectors: np.ndarray, smooth: np.ndarray, count: int | None) -> np.ndarray:
    """Each text's cluster, from 0. The texts are in random order, and the arrays have their three kinds of vector."""
    first = slice(_TEXTS_IN_THE_TREE)
    tree = hierarchy.ward(smooth[first])
    chosen = count or _clearest_count(tree, vectors[first])
    starts = means(smooth[first], _cut(tree, chosen))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # It says that copies of a text share a cluster.
        clusters = _from_zero(KMeans(len(starts), init=starts, n_init=1, random_state=0).fit_predict(smooth))
    return clusters if count else _merged(clusters, embeddings)


def means(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    return np.array([vectors[clusters == number].mean(axis=0) for number in range(clusters.max() + 1)])


def _clearest_count(tree: np.ndarray, vectors: np.ndarray) -> int:
    """The one with the best silhouette. That is measured before smoothing, which makes any cut look clear."""
    most = min(MOST_CHOSEN, math.isqrt(len(vectors)) + 6, len(vectors) // 2)
    distances = cosine_distances(vectors)

    def clearness(count: int) -> float:
        clusters = _cut(tree, count)
        return silhouette_score(distances, clusters, metric="precomputed") if clusters.any() else 0.0

    counts = np.unique(np.geomspace(1, most, _TRIED_COUNTS).round().astype(int))
    return max(counts.tolist(), key=clearness)


def _cut(tree: np.ndarray, count: int) -> np.ndarray:
    return _from_zero(hierarchy.fcluster(tree, count, "maxclust"))


def _merged(clusters: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Joins the clusters that are one subject, in other words or in another language."""
    if not clusters.any():
        return clusters
    tree = hierarchy.linkage(normalize(means(embeddings, clusters)), "average", metric="cosine")
    return _from_zero(hierarchy.fcluster(tree, 1 - _ONE_SUBJECT, "distance"))[clusters]


def _from_zero(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]
