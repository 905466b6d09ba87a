"""Which class of a pair model means "these two say the same", if any does."""

from __future__ import annotations

import numpy as np

from ..data.labels.cells import label_key
from ..data.prepared_corpus import PreparedCorpus
from ..text.words import spellings
from .linear_path import some_rows

_NAMES = {"duplicate", "duplicates", "is_duplicate", "paraphrase", "same", "similar", "equivalent", "match"}
_CLEAR_GAP, _MOST_LOPSIDED = 0.05, 1.25


def same_label(prepared: PreparedCorpus) -> str | None:
    """Of two classes: the one with such a name or, where both sides are alike in length, with more shared words."""
    task = prepared.task
    if not (prepared.tokenizer.pairs and task.is_binary):
        return None
    if len(named := [name for name in task.labels if label_key(name) in _NAMES]) == 1:
        return named[0]
    rows = some_rows(prepared.splits["train"], 2000)[:]
    pairs, labels = [[set(spellings(text)) for text in pair] for pair in rows["texts"]], np.array(rows["labels"])
    shares = np.array([len(first & second) / len(first | second) for first, second in pairs])
    sizes = np.mean([list(map(len, pair)) for pair in pairs], axis=0)
    if len(set(labels)) < 2 or sizes.max() > _MOST_LOPSIDED * sizes.min():
        return None
    gap = shares[labels == 1].mean() - shares[labels == 0].mean()
    return task.labels[int(gap > 0)] if abs(gap) >= _CLEAR_GAP else None
