"""Which texts have which words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..engine.sparse import Sparse

STEM = 5
"""The first letters of a word, which its forms mostly share."""


def term_counts(terms: Sequence[Sequence[str]]) -> tuple[np.ndarray, Sparse]:
    """The distinct terms in sorted order, and `[texts, terms]` with a 1 where a text has a term."""
    vocabulary = sorted({term for own in terms for term in own})
    numbers = {term: number for number, term in enumerate(vocabulary)}
    places = [(text, numbers[term]) for text, own in enumerate(terms) for term in dict.fromkeys(own)]
    rows, columns = np.array(places, np.int64).reshape(-1, 2).T.copy()
    ones = np.ones(len(places), np.float32)
    return np.array(vocabulary, object), Sparse(rows, columns, ones, (len(terms), len(vocabulary)))


def tf_idf(has_term: Sparse) -> Sparse:
    """From the matrix of `term_counts`, unit vectors in which a rare term weighs more."""
    texts = has_term.shape[0]
    rarity = 1 + np.log((1 + texts) / (1 + has_term.column_counts(np.arange(texts))))
    weights = rarity[has_term.columns]
    lengths = np.sqrt(np.bincount(has_term.rows, weights**2))
    return has_term._replace(values=(weights / lengths[has_term.rows]).astype(np.float32))
