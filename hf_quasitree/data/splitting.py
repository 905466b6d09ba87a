"""Holding rows out for dev and test: the same share of every class, and no text on two sides."""

from __future__ import annotations

import logging
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from zlib import crc32

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

logger = logging.getLogger(__name__)

SHARE = 0.1


def identity(text: str) -> bytes:
    """Eight bytes that copies of a text share, whatever their letter case and spacing."""
    return blake2b("".join(text.lower().split()).encode(errors="replace"), digest_size=8).digest()


def hold_out(identities: np.ndarray, classes: np.ndarray, parts: int) -> np.ndarray:
    """For each row, 0 to train on it, or its part from 1 to `parts`. `identities` is `[rows, texts in a row]`.

    No seed changes the result, so that runs can be compared.
    """
    texts = np.unique(identities, return_inverse=True)[1].reshape(identities.shape)
    links = coo_array((np.ones(len(texts)), (texts[:, 0], texts[:, -1])), shape=(texts.max() + 1,) * 2)
    quotas = np.where((sizes := np.bincount(classes)) > parts, np.maximum(1, (SHARE * sizes).round()), 0).astype(int)
    assigned = _fill(connected_components(links, directed=False)[1][texts[:, 0]], classes, quotas, parts)
    if len(texts[0]) == 2 and (2 * np.bincount(classes[assigned == parts], minlength=len(quotas)) < quotas).any():
        logger.warning(
            "Too many pairs share texts to keep each text on one side of a split, so only copies of a pair stay "
            "together. The figures may flatter the model. Give --validation_file and --test_file to decide yourself."
        )
        assigned = _fill(np.unique(np.sort(texts), axis=0, return_inverse=True)[1].ravel(), classes, quotas, parts)
    return assigned


def hold_out_as_released(rows: Iterable[Sequence[str]], parts: int) -> np.ndarray:
    """How version 0.1 split SST, SICK and Quora. Only for resuming the runs that it began."""
    tenths = np.array([crc32("\t".join(sorted(texts)).encode(errors="replace")) % 10 for texts in rows])
    return np.where(tenths < parts, tenths + 1, 0)


def sample(rows: np.ndarray, size: int) -> np.ndarray:
    """A fixed random subset, since the first rows of a sorted file would all have one label."""
    chosen, draw = rows[:size].copy(), random.Random(0).randrange
    for seen in range(size, len(rows)):
        if (slot := draw(seen + 1)) < size:
            chosen[slot] = rows[seen]
    return chosen


def _fill(groups: np.ndarray, classes: np.ndarray, quotas: np.ndarray, parts: int) -> np.ndarray:
    """Whole groups, in a fixed random order, go to the first part that has room for them."""
    assigned, rooms, left = (
        np.zeros(len(groups), np.int8),
        [quotas.tolist() for _ in range(parts)],
        parts * quotas.sum(),
    )
    rows, ends = groups.argsort(kind="stable"), np.append(0, np.bincount(groups).cumsum())
    for group in np.random.default_rng(0).permutation(len(ends) - 1):
        members = rows[ends[group] : ends[group + 1]]
        needed = Counter(classes[members].tolist()).items()
        for part, room in enumerate(rooms, 1):
            if all(count <= room[number] for number, count in needed):
                assigned[members], left = part, left - len(members)
                for number, count in needed:
                    room[number] -= count
                break
        if not left:
            break
    return assigned
