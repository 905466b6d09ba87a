"""Ward's tree of clusters, in which each merge adds as little variance as it can."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .vectors import squared_distances


class WardTree(NamedTuple):
    """Each merge moves one vector's cluster into another's. The arrays have an element for each vector."""

    merged_into: np.ndarray
    costs: np.ndarray
    """Of that merge. The one vector that is left has infinity."""

    @classmethod
    def of(cls, vectors: np.ndarray) -> WardTree:
        """Follows nearest neighbours until two clusters are each other's, and merges those (Murtagh 1983)."""
        distances = squared_distances(vectors.astype(float)).round(12)  # So that copies tie at 0.
        np.fill_diagonal(distances, np.inf)
        sizes = np.ones(len(vectors))
        tree = cls(np.arange(len(vectors)), np.full(len(vectors), np.inf))
        chain: list[int] = []
        for _ in range(len(vectors) - 1):
            chain = chain or [int(np.isinf(tree.costs).argmax())]
            while len(chain) < 2 or distances[chain[-1]].min() < distances[chain[-1], chain[-2]]:
                chain.append(int(distances[chain[-1]].argmin()))
            merged = chain.pop()
            kept = chain.pop()
            tree.merged_into[merged] = kept
            tree.costs[merged] = distances[merged, kept]
            _merge(distances, sizes, merged, kept)
        return tree

    def cut(self, count: int) -> np.ndarray:
        """For each vector, a vector that stands for its cluster. Where merges tie, there are fewer than `count`."""
        vectors = np.arange(len(self.costs))
        if count >= len(vectors):
            return vectors
        parents = np.where(self.costs <= np.sort(self.costs)[-count - 1], self.merged_into, vectors)
        while (parents != parents[parents]).any():
            parents = parents[parents]
        return parents


def _merge(distances: np.ndarray, sizes: np.ndarray, merged: int, kept: int) -> None:
    """Brings both arrays up to date, by the formula of Lance and Williams."""
    to_both = (sizes + sizes[merged]) * distances[merged] + (sizes + sizes[kept]) * distances[kept]
    sizes_with_both = sizes + sizes[merged] + sizes[kept]
    distances[kept] = distances[:, kept] = (to_both - sizes * distances[merged, kept]) / sizes_with_both
    distances[merged] = distances[:, merged] = np.inf
    sizes[kept] += sizes[merged]
