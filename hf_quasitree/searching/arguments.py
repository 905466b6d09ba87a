"""Checking the texts, ids and scores that an `Index` is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..data.languages import foreign_language

Id = int | str
MIN_SCORE = 0.8
MIN_RERANKED_SCORE = 0.5
_SAMPLED_TEXTS = 300


def as_texts(texts: Any) -> list[str]:
    """The texts as a list of strings. A lone string is one text, and the texts of a mapping are its values."""
    if hasattr(texts, "columns") or hasattr(texts, "column_names"):
        raise TypeError(f'This is a whole {type(texts).__name__}. Give its texts, as in table["text"].')
    if isinstance(texts, str):
        return [texts]
    is_mapping = isinstance(texts, Mapping)
    places_and_texts = texts.items() if is_mapping else enumerate(texts)
    checked = []
    for place, text in places_and_texts:
        if not isinstance(text, str):
            where = f"with the key {place!r:.40}" if is_mapping else f"at index {place}"
            raise ValueError(f"The text {where} is {text!r:.40}, not a string. Drop or fill such rows.")
        checked.append(text)
    return checked


def as_ids(ids: Any) -> list[Id]:
    """The ids as a list of Python's strings and numbers. A lone id is a list of one."""
    if isinstance(ids, Id):
        ids = [ids]
    ids = [one.item() if isinstance(one, np.generic) else one for one in ids]
    if wrong := [one for one in ids if not isinstance(one, Id)]:
        raise ValueError(f"The id {wrong[0]!r:.40} is neither a string nor a whole number. Convert the ids.")
    return ids


def as_min_score(given: float | None, *, has_reranker: bool) -> float:
    """The least score that two texts need to be grouped or matched: the one given, or else the default."""
    if given is None:
        return MIN_RERANKED_SCORE if has_reranker else MIN_SCORE
    if not 0 < given <= 1:
        raise ValueError(f"min_score is {given:g}; it must be above 0 and at most 1, such as {MIN_SCORE}.")
    return given


def other_language(texts: Sequence[str], given: str | None) -> str | None:
    """The texts' language, unless that is English. If none is `given`, it is detected."""
    found = given or foreign_language(texts[:: len(texts) // _SAMPLED_TEXTS + 1])
    return None if found == "en" else found
