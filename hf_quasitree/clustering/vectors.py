"""Arithmetic on rows of vectors. scikit-learn has it too, but its import takes as long as 100,000 embeddings."""

from __future__ import annotations

import numpy as np

_SHORTEST = 1e-12


def unit(vectors: np.ndarray) -> np.ndarray:
    """At length 1. A vector of zeros stays as it is."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=_SHORTEST)


def row_cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of each unit vector with the other array's in the same row."""
    return np.einsum("ij,ij->i", first, second)


def squared_distances(vectors: np.ndarray) -> np.ndarray:
    """`[vectors, vectors]`."""
    squares = (vectors**2).sum(axis=1)
    distances = -2 * vectors @ vectors.T
    distances += squares
    distances += squares[:, None]
    return distances.clip(min=0, out=distances)


def means(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The mean of each cluster. Those are numbered from 0, and none is empty."""
    return np.array([vectors[clusters == number].mean(axis=0) for number in range(clusters.max() + 1)])


def coherence(vectors: np.ndarray) -> float:
    """The mean cosine of two of the unit vectors, or 0 if there is only one."""
    count = len(vectors)
    of_all_pairs = (vectors.mean(axis=0) ** 2).sum()  # This mean includes each vector with itself.
    return float((count * of_all_pairs - 1) / max(count - 1, 1))


def silhouette(vectors: np.ndarray, clusters: np.ndarray) -> float:
    """How much nearer the unit vectors are to their own cluster than to the next, by cosine distance, from -1 to 1."""
    if not clusters.any():
        return 0.0
    rows = np.arange(len(vectors))
    own_sizes = np.bincount(clusters)[clusters]
    distances = 1 - vectors @ means(vectors, clusters).T  # The mean distance to a cluster's members.
    within = distances[rows, clusters] * own_sizes / (own_sizes - 1).clip(min=1)  # Without the vector itself.
    distances[rows, clusters] = np.inf
    between = distances.min(axis=1)
    leads = (between - within) / np.maximum(between, within).clip(min=_SHORTEST)
    return float(np.where(own_sizes > 1, leads, 0).mean())
