"""Whether a model should doubt its answers for a script that its base lacks."""

from __future__ import annotations

from ..data.prepared_corpus import PreparedCorpus
from .rows import some_rows

_SAMPLED_ROWS = 5000
_ENOUGH_TO_LEARN = 0.01


def has_learned_unreadable_texts(prepared: PreparedCorpus) -> bool:
    """Whether so many training texts are in such a script that the model has learned it from their characters."""
    rows = some_rows(prepared.splits["train"], _SAMPLED_ROWS)["texts"]
    is_unreadable = prepared.tokenizer._vocabulary.is_unreadable
    return sum(any(map(is_unreadable, texts)) for texts in rows) >= _ENOUGH_TO_LEARN * len(rows)
