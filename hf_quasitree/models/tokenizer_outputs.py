"""From encoded rows to the `BatchEncoding` that a caller of the tokenizer asked for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import BatchEncoding

from ..text.padding import NodeRows
from ..text.special_tokens import INNER_ID
from ..text.words import is_blank
from .word_places import WordPlaces


def choose_masks(rows: NodeRows, token_types: bool | None, attention: bool | None, special_tokens: bool) -> None:
    """Add or remove the optional fields, in place. None leaves a field as the reader gave it."""
    fields = rows.fields
    if token_types:
        fields.setdefault("token_type_ids", np.zeros_like(fields["word_positions"]))
    elif token_types is False:
        fields.pop("token_type_ids", None)
    if attention is False:
        del fields["attention_mask"]
    if special_tokens:
        fields["special_tokens_mask"] = (fields["input_ids"] == INNER_ID).astype(np.int64)


def as_encoding(batch: dict[str, Any], return_tensors: str | None, places: Sequence[WordPlaces] = ()) -> BatchEncoding:
    """`batch` holds arrays if tensors are wanted, and otherwise lists."""
    # The constructor would copy the fields one by one, and its conversion to torch would copy their numbers too.
    encoding = BatchEncoding(None, places or None)
    encoding.data = batch
    if not len(batch["input_ids"]):
        return encoding
    if return_tensors == "pt":
        encoding.data = {name: torch.from_numpy(field) for name, field in batch.items()}
        return encoding
    return encoding.convert_to_tensors(return_tensors)


def empty_blank_rows(batch: dict[str, Any], texts: Sequence[Any]) -> None:
    """Take away the full stop that stood in for each text with no words, since SHAP expects "" to give no ids."""
    for number, text in enumerate(texts):
        if isinstance(text, str) and is_blank(text):
            for field in batch.values():
                field[number] = []
