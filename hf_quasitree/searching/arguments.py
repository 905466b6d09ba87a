"""Checking the texts and ids that an `Index` is given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

Id = int | str


def as_texts(texts: Any) -> list[str]:
    """The texts of a mapping are its values."""
    if hasattr(texts, "columns") or hasattr(texts, "column_names"):
        raise TypeError(f'This is a whole {type(texts).__name__}. Give its texts, as in table["text"].')
    if isinstance(texts, str):
        return [texts]
    is_mapping = isinstance(texts, Mapping)
    checked = []
    for place, text in texts.items() if is_mapping else enumerate(texts):
        if not isinstance(text, str):
            where = f"with the key {place!r:.40}" if is_mapping else f"at index {place}"
            raise ValueError(f"The text {where} is {text!r:.40}, not a string. Drop or fill such rows.")
        checked.append(text)
    return checked


def as_ids(ids: Any) -> list[Id]:
    ids = [one.item() if isinstance(one, np.generic) else one for one in ([ids] if isinstance(ids, Id) else ids)]
    if wrong := [one for one in ids if not isinstance(one, Id)]:
        raise ValueError(f"The id {wrong[0]!r:.40} is neither a string nor a whole number. Convert the ids.")
    return ids
