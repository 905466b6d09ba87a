"""Which texts have which words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

STEM = 5
"""The first letters of a word, which its forms mostly share."""


def term_counts(terms: Sequence[Sequence[str]]) -> tuple[np.ndarray, sparse.csr_matrix]:
    """The distinct terms in sorted order, and `[texts, terms]` with a 1 where a text has a term."""
    vocabulary = sorted({term for own in terms for term in own})
    numbers = {term: number for number, term in enumerate(vocabulary)}
    places = [(text, numbers[term]) for text, own in enumerate(terms) for term in set(own)]
    rows, columns = np.array(places, int).reshape(-1, 2).T
    ones = np.ones(len(places), np.float32)
    return np.array(vocabulary, object), sparse.csr_matrix((ones, (rows, columns)), (len(terms), len(vocabulary)))
