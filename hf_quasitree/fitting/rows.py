"""Taking rows of an encoded split into memory, where the fits work on them."""

from __future__ import annotations

import pickle

import datasets
import numpy as np

from ..loop.batches import ArrayCollator
from ..text.padding import NODE_FIELDS, NodeRows

WORDS_TO_EMBED = 200_000
"""How many words a fit reads if it must run the network on them."""
_MOST_ROWS = 100_000
_MOST_WORDS = 1_000_000
_FEWEST_ROWS = 500


def some_rows(split: datasets.Dataset, limit: int = _MOST_ROWS, words: int = _MOST_WORDS) -> datasets.Dataset:
    """The split or, if it has more rows or more words than these limits, a fixed random subset."""
    total = split.with_format("numpy")["length"][:].sum() if len(split) else 0
    limit = min(limit, max(words * len(split) // max(total, 1), _FEWEST_ROWS))
    if len(split) <= limit:
        return split
    return split.select(np.sort(np.random.default_rng(0).permutation(len(split))[:limit]))


def rows_and_labels(split: datasets.Dataset) -> tuple[NodeRows, np.ndarray]:
    columns = _in_memory(split, ["labels"])
    return columns.rows, columns.by_row["labels"]


def node_rows(split: datasets.Dataset) -> NodeRows:
    return _in_memory(split, []).rows


def _in_memory(split: datasets.Dataset, by_row: list[str]) -> ArrayCollator:
    by_node = [name for name in split.column_names if name in NODE_FIELDS and name != "node_labels"]
    # A copy maps the file anew, so the pages that scattered rows bring into memory leave with it.
    copy = pickle.loads(pickle.dumps(split.select_columns(by_node + by_row)))
    return ArrayCollator(copy.with_format("arrow")[:])
