"""Which class of a pair model means "these two say the same", if any does."""

from __future__ import annotations

import numpy as np

from ..data.labels.cells import label_key
from ..data.prepared_corpus import PreparedCorpus
from ..text.words import spellings
from .rows import some_rows

_NAMES = {"duplicate", "duplicates", "is_duplicate", "paraphrase", "same", "similar", "equivalent", "match"}
_CLEAR_GAP = 0.05
_MOST_LOPSIDED = 1.25


def same_label(prepared: PreparedCorpus) -> str | None:
    """The class with such a name. Or else, if a pair's texts are alike in length, the one with more shared words."""
    task = prepared.heads.text
    if not (task and task.is_binary and prepared.tokenizer.pairs):
        return None
    named = [name for name in task.labels if label_key(name) in _NAMES]
    if len(named) == 1:
        return named[0]
    rows = some_rows(prepared.splits["train"], 2000)[:]
    labels = np.array(rows["labels"])
    pairs = [[set(spellings(text)) for text in pair] for pair in rows["texts"]]
    shares = np.array([len(first & second) / len(first | second) for first, second in pairs])
    sizes = np.mean([list(map(len, pair)) for pair in pairs], axis=0)
    if len(set(labels)) < 2 or sizes.max() > _MOST_LOPSIDED * sizes.min():
        return None
    gap = shares[labels == 1].mean() - shares[labels == 0].mean()
    return task.labels[int(gap > 0)] if abs(gap) >= _CLEAR_GAP else None
