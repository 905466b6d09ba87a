"""Reading the arguments of a call to the tokenizer: which texts it got, and whether its options can be met."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

NO_PADDING = (False, "do_not_pad")
PADDINGS = (True, False, "longest", "max_length", "do_not_pad")
ONLY_SIDE = {"only_first": 0, "only_second": 1}
TRUNCATIONS = (None, True, False, "longest_first", *ONLY_SIDE, "do_not_truncate")


def sides_of(text: Any, text_pair: Any, *, pairs: bool, is_split: bool) -> tuple[list[list[Any]], bool]:
    """One list of texts, or two for a model of pairs, and whether the caller gave a batch."""
    is_batch = _is_several(text, is_split)
    if not pairs:
        if text_pair is not None:
            raise ValueError("This model reads single texts, but got a pair. Leave out text_pair.")
        texts = list(text) if is_batch else [text]
        return [texts], is_batch
    if text_pair is not None:
        if is_batch != _is_several(text_pair, is_split) or (is_batch and len(text) != len(text_pair)):
            raise ValueError("text and text_pair must both be single texts, or lists of the same length.")
        if is_batch:
            return [list(text), list(text_pair)], True
        return [[text], [text_pair]], False
    is_list_of_pairs = is_batch and all(_is_several(row, is_split) and len(row) == 2 for row in text)
    if is_list_of_pairs:
        return [[first for first, _ in text], [second for _, second in text]], True
    is_one_pair = is_batch and isinstance(text, tuple) and len(text) == 2
    if is_one_pair:
        return [[text[0]], [text[1]]], False
    raise ValueError(
        "This model compares two texts, but got one. Call tokenizer(text, text_pair), or give a pipeline "
        '{"text": ..., "text_pair": ...}.'
    )


def require_list(texts: Collection[Any], *, is_padded: bool) -> None:
    """Refuse several texts that the text-classification pipeline may have passed on as one.

    That pipeline takes anything but a list for one text, asks for torch tensors, and keeps only the first answer.
    A tuple with padding is let through, as by any tokenizer, since that is how a collator calls after `zip(*rows)`.
    """
    if isinstance(texts, list) or (isinstance(texts, tuple) and is_padded):
        return
    raise ValueError(
        f"The tokenizer got {len(texts):,} texts in a {type(texts).__name__}, of which a pipeline would answer only "
        "the first. Give a list with an item for each text or pair, as in classify(list(texts)) or "
        "tokenizer(list(texts)). hf_quasitree.load(checkpoint).predict takes a Series or a data set's column as it is."
    )


def require_one_of(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}.")


def refuse_left(*sides: str | None) -> None:
    if "left" in sides:
        raise ValueError('Padding or truncating on the left would shift the nodes that `parents` counts. Use "right".')


def _is_several(texts: object, is_split: bool) -> bool:
    """Whether `texts` holds texts, as a list, a Series or a data set's column does, and is not itself a text."""
    if isinstance(texts, (str, bytes, Mapping)) or not isinstance(texts, Collection):
        return False
    holds_words = is_split and isinstance(next(iter(texts), None), str)
    return not holds_words
