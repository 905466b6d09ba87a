"""Moving each text's vector toward those of its neighbours, which sharpens the groups that clustering then finds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..engine.sparse import Sparse
from .terms import STEM, term_counts, tf_idf
from .vectors import unit

_DIRECTIONS = 96
_WORDS_SHARE = 0.35
"""The part of two texts' likeness that comes from shared words. The rest is the cosine of their vectors."""
_SAME_LANGUAGE = 0.15
"""Texts of one language are more alike by about this much, whatever they say, so it is taken off."""
_MOST_NEIGHBOURS = 12
_MOST_STEPS = 10
_TEXTS_A_NEIGHBOUR = 8
_TEXTS_A_STEP = 60
_OWN_WEIGHT = 1.5
"""More than a neighbour's, so that two texts that are each other's nearest do not become one."""
_BLOCK = 250


def principal_vectors(embeddings: np.ndarray) -> np.ndarray:
    """The embeddings without what they all share, along the directions in which they differ most, at length 1."""
    centred = embeddings - embeddings.mean(axis=0)
    _, directions = np.linalg.eigh(centred.T @ centred)
    return unit(centred @ directions[:, -_DIRECTIONS:])


def nearest_neighbours(vectors: np.ndarray, words: Sequence[Sequence[str]], languages: np.ndarray) -> np.ndarray:
    """`[texts, neighbours]`: the numbers of the other texts that are most like each, the nearest first."""
    count = int(np.clip(len(vectors) // _TEXTS_A_NEIGHBOUR, 1, _MOST_NEIGHBOURS))
    stems = _tf_idf_of_stems(words)
    _, language_numbers = np.unique(languages, return_inverse=True)
    blocks = []
    for start in range(0, len(vectors), _BLOCK):
        rows = slice(start, start + _BLOCK)
        likeness = (1 - _WORDS_SHARE) * vectors[rows] @ vectors.T
        likeness += _WORDS_SHARE * (stems @ stems.dense_rows(start, start + _BLOCK).T).T
        likeness -= np.float32(_SAME_LANGUAGE) * (language_numbers[rows, None] == language_numbers)
        np.fill_diagonal(likeness[:, rows], -np.inf)
        nearest = np.argpartition(-likeness, count - 1)[:, :count]
        order = np.argsort(-np.take_along_axis(likeness, nearest, axis=1), kind="stable")
        blocks.append(np.take_along_axis(nearest, order, axis=1))
    return np.concatenate(blocks)


def smoothed(vectors: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Each vector, averaged several times with its neighbours'. The nth nearest has the weight 1 / n."""
    texts, count = neighbours.shape
    weights = np.tile(1 / np.arange(1, count + 1, dtype=np.float32), texts)
    links = Sparse(np.arange(texts).repeat(count), neighbours.ravel(), weights, (texts, texts))
    links_back = links._replace(rows=links.columns, columns=links.rows)
    for _ in range(min(1 + texts // _TEXTS_A_STEP, _MOST_STEPS)):
        vectors = unit((links @ vectors + links_back @ vectors) / 2 + _OWN_WEIGHT * vectors)
    return vectors


def _tf_idf_of_stems(words: Sequence[Sequence[str]]) -> Sparse:
    """A stem that only one text has joins it to no other, and is left out."""
    stems = [dict.fromkeys(word[:STEM] for word in own) for own in words]
    texts_with = Counter(stem for own in stems for stem in own)
    _, has_stem = term_counts([[stem for stem in own if texts_with[stem] > 1] for own in stems])
    return tf_idf(has_stem)
