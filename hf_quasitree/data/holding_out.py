"""Holding rows out for dev and test: the same share of every class, and no text on two sides."""

from __future__ import annotations

import logging

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

logger = logging.getLogger(__name__)

SHARE = 0.1


def hold_out(text_hashes: np.ndarray, classes: np.ndarray, parts: int) -> np.ndarray:
    """For each row, 0 to train on it, or its part from 1 to `parts`. `text_hashes` is `[rows, texts in a row]`.

    No seed changes the result, so that runs can be compared.
    """
    texts = np.unique(text_hashes, return_inverse=True)[1].reshape(text_hashes.shape)
    links = coo_array((np.ones(len(texts)), (texts[:, 0], texts[:, -1])), shape=(texts.max() + 1,) * 2)
    quotas = np.where((sizes := np.bincount(classes)) > parts, np.maximum(1, (SHARE * sizes).round()), 0)
    assigned = _fill(connected_components(links, directed=False)[1][texts[:, 0]], classes, quotas, parts)
    if len(texts[0]) == 2 and (2 * np.bincount(classes[assigned == parts], minlength=len(quotas)) < quotas).any():
        logger.warning(
            "Too many pairs share texts to keep each text on one side of a split, so only copies of a pair stay "
            "together. The figures may flatter the model. Give --validation_file and --test_file to decide yourself."
        )
        assigned = _fill(np.unique(np.sort(texts), axis=0, return_inverse=True)[1].ravel(), classes, quotas, parts)
    return assigned


def _fill(groups: np.ndarray, classes: np.ndarray, quotas: np.ndarray, parts: int) -> np.ndarray:
    """Whole groups, in a fixed random order, go to the first part that has room for them."""
    assigned, room = np.zeros(len(groups), np.int8), np.tile(quotas, (parts, 1))
    rows, ends = groups.argsort(kind="stable"), np.append(0, np.bincount(groups).cumsum())
    for group in np.random.default_rng(0).permutation(len(ends) - 1):
        members = rows[ends[group] : ends[group + 1]]
        needed = np.bincount(classes[members], minlength=len(quotas))
        if len(fitting := np.flatnonzero((needed <= room).all(1))):
            assigned[members] = fitting[0] + 1
            room[fitting[0]] -= needed
            if not room.any():
                break
    return assigned
