"""Holding rows out for dev and test: the same share of every class, and no text on two sides."""

from __future__ import annotations

import logging
import random
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
import regex
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..text.words import nfkc

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
SHARE = 0.1
_FOLDS = 5
_FEWEST_SCORED = 10
_ENOUGH_SCORED = 400
_TRIMMINGS = regex.compile(r"^(?:(?:re|fwd?|aw):\s*|rt\s)+|https?://\S+|(?<!\w)@\w+|[\s\p{P}\p{Cf}]")


class Fold(NamedTuple):
    """The numbers of the rows to learn from, and of those to be scored."""

    seen: np.ndarray
    unseen: np.ndarray


def identity(text: str) -> bytes:
    """Eight bytes that near copies of a text share: they differ in case, spacing, punctuation, links or "Re:"."""
    plain = nfkc(text).casefold()
    return _digest(_TRIMMINGS.sub("", plain) or plain)


def exact_identity(text: str) -> bytes:
    """Eight bytes that are the same whatever the case and spacing. The papers' data is split by these."""
    return _digest("".join(text.lower().split()))


def are_among(identities: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each row, whether `others` has a near copy of it. Both are `[rows, texts in a row]`."""
    return np.isin(identities.sum(axis=1), others.sum(axis=1))


def _digest(text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=8).digest()


def hold_out(identities: np.ndarray, classes: np.ndarray, parts: int, share: float = SHARE) -> np.ndarray:
    """For each row, 0 to train on it, or its part from 1 to `parts`. `identities` is `[rows, texts in a row]`.

    No seed changes the result, so that runs can be compared.
    """
    texts = np.unique(identities, return_inverse=True)[1].reshape(identities.shape)
    links = coo_array((np.ones(len(texts)), (texts[:, 0], texts[:, -1])), shape=(texts.max() + 1,) * 2)
    quotas = np.where((sizes := np.bincount(classes)) > parts, np.maximum(1, (share * sizes).round()), 0).astype(int)
    assigned = _fill(connected_components(links, directed=False)[1][texts[:, 0]], classes, quotas, parts)
    if len(texts[0]) == 2 and (2 * np.bincount(classes[assigned == parts], minlength=len(quotas)) < quotas).any():
        logger.warning(
            "Too many pairs share texts to keep each text on one side of a split, so only copies of a pair stay "
            "together. The figures may flatter the model. Give --validation_file and --test_file to decide yourself."
        )
        assigned = _fill(np.unique(np.sort(texts), axis=0, return_inverse=True)[1].ravel(), classes, quotas, parts)
    return assigned


def deal_folds(identities: np.ndarray, classes: np.ndarray) -> list[Fold]:
    """As many of up to five folds as it takes to score 400 rows. None if most classes cannot spare a row.

    Each class is dealt evenly, and copies of a text stay together. A class's only text is never left out.
    """
    _, firsts, groups = np.unique(identities, return_index=True, return_inverse=True)
    sizes = np.bincount(own := classes[firsts])
    count = min(_FOLDS, int(np.median(sizes[sizes > 0])))
    order = np.random.default_rng(0).permutation(len(firsts))
    parts = np.argsort(order[np.argsort(own[order], kind="stable")]) % count
    parts = np.where(sizes[own] > 1, parts, -1)[groups]
    if count < 2 or np.count_nonzero(parts >= 0) < _FEWEST_SCORED:
        return []
    wanted = min(count, -(-_ENOUGH_SCORED * count // len(parts)))
    return [Fold(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in range(wanted)]


def sample(items: Iterable[Item], size: int) -> list[Item]:
    """A fixed random subset, since the first rows of a sorted file would all have one label. It holds no more."""
    rest = iter(items)
    draw = random.Random(0).randrange
    chosen = list(islice(rest, size))
    for seen, item in enumerate(rest, size):
        if (slot := draw(seen + 1)) < size:
            chosen[slot] = item
    return chosen


def _fill(groups: np.ndarray, classes: np.ndarray, quotas: np.ndarray, parts: int) -> np.ndarray:
    """Whole groups, in a fixed random order, go to the first part that has room for them."""
    assigned = np.zeros(len(groups), np.int8)
    rooms = [quotas.tolist() for _ in range(parts)]
    left = parts * quotas.sum()
    rows = groups.argsort(kind="stable")
    ends = np.append(0, np.bincount(groups).cumsum())
    for group in np.random.default_rng(0).permutation(len(ends) - 1):
        members = rows[ends[group] : ends[group + 1]]
        needed = Counter(classes[members].tolist()).items()
        for part, room in enumerate(rooms, 1):
            if all(count <= room[number] for number, count in needed):
                assigned[members] = part
                left -= len(members)
                for number, count in needed:
                    room[number] -= count
                break
        if not left:
            break
    return assigned
