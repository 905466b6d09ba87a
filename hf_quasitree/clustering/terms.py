"""Which texts have which words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer

STEM = 5
"""The first letters of a word, which its forms mostly share."""


def term_counts(terms: Sequence[Sequence[str]]) -> tuple[np.ndarray, sparse.csr_matrix]:
    """The distinct terms in sorted order, and `[texts, terms]` with a 1 where a text has a term."""
    binarizer = MultiLabelBinarizer(sparse_output=True)
    has_term = binarizer.fit_transform(terms)
    return binarizer.classes_, sparse.csr_matrix(has_term, dtype=np.float32)
